"""Text that quotes a result again."""

import pytest

KERNELS = "Time (%),Total Time (ns),Instances,Name\n"
BLUR, SHARPEN = "75.0,900,3,blur_image(float *)\n", "25.0,300,1,sharpen()\n"
CALLS = "Time (%),Total Time (ns),Num Calls,Name\n100.0,50,1,cudaMalloc\n"
SIZES = "Total (MB),Count,Avg (MB),Operation\n4.5,1,4.5,[CUDA memcpy HtoD]\n"
FASTER = KERNELS + "100.0,200,3,blur_image(float *)\n"
TRACE = "Start (ns),Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Strm,Name\n"
EVENTS = [f"{start},100,1,1,1,32,1,1,7,k()\n" for start in (1000, 2000, 3000)]


def write_up(*excerpts):
    return "".join(f"As we can see:\n\n```\n{excerpt}```\n\n" for excerpt in excerpts)


def analyze(hotwarp, text, *args):
    return hotwarp.json("analyze", "-", *args, stdin=text.encode())


def totals(report):
    return sum(kernel["launches"] for kernel in report["kernels"]), report["time"]["kernel_ns"]


WHOLE = f"{CALLS}\n{KERNELS}{BLUR}{SHARPEN}\n{SIZES}"


@pytest.mark.parametrize(
    "excerpts",
    [
        [WHOLE, WHOLE],
        [WHOLE, CALLS],
        [WHOLE, SIZES],
        [WHOLE, KERNELS + BLUR, KERNELS + SHARPEN],
        [WHOLE, KERNELS + "75.0,900,3,blur_image(...\n"],
        [KERNELS + BLUR, WHOLE],
        [KERNELS + BLUR, "Collecting data...\n" + WHOLE],
        [KERNELS + BLUR + SHARPEN, KERNELS + BLUR, CALLS, SIZES],
    ],
    ids=["whole", "a table", "sizes", "rows", "cut name", "excerpt first", "whole log last", "between tables"],
)
def test_a_table_quoted_again_changes_nothing(hotwarp, excerpts):
    assert analyze(hotwarp, write_up(*excerpts)) == analyze(hotwarp, WHOLE)


def test_runs_stay_apart_around_a_quotation(hotwarp):
    text = write_up(WHOLE, f"{CALLS}\n{FASTER}\n{SIZES}", KERNELS + BLUR)
    last = analyze(hotwarp, text)
    assert (totals(last), len(last["api_calls"]), len(last["transfers"])) == ((3, 200), 1, 1)
    assert "holds 2 runs" in last["warnings"][0]
    assert totals(analyze(hotwarp, text, "--run", 1)) == (4, 1200)


@pytest.mark.parametrize("order", [1, -1])
def test_rows_of_a_trace_quoted_again(hotwarp, order):
    excerpts = [TRACE + "".join(EVENTS), TRACE + EVENTS[1]]
    assert analyze(hotwarp, write_up(*excerpts[::order])) == analyze(hotwarp, excerpts[0])


def launch(name, us, heading=True):
    top = f"  {name}() (8, 1, 1)x(64, 1, 1), Context 1, Stream 7\n" if heading else ""
    ruler = "    ---------------------- ---- -----\n"
    return f"{top}    Section: S\n{ruler}    gpu__time_duration.sum   us  {us:4}\n{ruler}\n"


def rows(pid, *results):
    header = '"ID","Process ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
    return header + "".join(f'"{id}","{pid}","k()","Duration","us","{us}"\n' for id, us in results)


OUTPUT = "[41] app@127.0.0.1\n" + launch("a", 5) + launch("a", 5) + launch("b", 7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (OUTPUT, (3, 17000)),
        (write_up(OUTPUT, OUTPUT), (3, 17000)),
        (write_up(OUTPUT, launch("a", 5), launch("b", 7)), (3, 17000)),
        (write_up(OUTPUT, launch("a", 5, heading=False)), (3, 17000)),
        (write_up(OUTPUT, launch("a", 5, heading=False).replace("Section: S", "")), (3, 17000)),
        (write_up(launch("a", 5, heading=False), OUTPUT), (3, 17000)),
        (f"{OUTPUT}Look at the first again:\n{launch('a', 5)}", (3, 17000)),
        (write_up(OUTPUT, launch("a", 4)), (4, 21000)),
        (write_up(OUTPUT, launch("c", 5)), (4, 22000)),
        (write_up(OUTPUT, OUTPUT.replace("41", "42")), (6, 34000)),
        (write_up(rows(1, (0, 5), (1, 5)), rows(1, (1, 5))), (2, 10000)),
        (write_up(rows(1, (0, 5)), rows(1, (1, 5)), rows(2, (0, 5))), (3, 15000)),
        (rows(1, (0, 5), (1, 6)) + rows(1, (0, 5), (1, 7)), (4, 23000)),
    ],
    ids=range(13),
)
def test_quoted_launches_count_once_and_repeated_ones_each_time(hotwarp, text, expected):
    report = analyze(hotwarp, text)
    assert totals(report) == expected
    assert all(kernel["name"] in ("a", "b", "c", "k") for kernel in report["kernels"])


def test_any_section_of_a_real_output_can_be_quoted(hotwarp, data):
    text = (data / "heat-slow.txt").read_text()
    sections = ["    Section: " + part.split("\n\n")[0] + "\n" for part in text.split("    Section: ")[1:8]]
    for section in sections:
        report = analyze(hotwarp, write_up(text, section))
        assert report["kernels"] == analyze(hotwarp, text)["kernels"]
        assert [notice["severity"] for notice in report["notices"]] in ([], ["info"])

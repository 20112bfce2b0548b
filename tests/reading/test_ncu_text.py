"""Nsight Compute's CSV and console text."""

import csv
import gzip
import io
import re

import pytest

DURATION = "gpu__time_duration.sum"
SM = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
DETAILS = '"ID","Process ID","Kernel Name","Block Size","Grid Size","CC","Metric Name","Metric Unit","Metric Value"\n'


def read(hotwarp, text, *args):
    return hotwarp.json("metrics", "-", *args, stdin=text if isinstance(text, bytes) else text.encode())


def values(hotwarp, text, *args):
    return [row["values"] for row in read(hotwarp, text, *args)["rows"]]


def details(*rows):
    return DETAILS + "".join(f'"0","7","k(int)","(32, 1, 1)","(8, 1, 1)","9.0","{a}","{b}","{c}"\n' for a, b, c in rows)


@pytest.mark.parametrize(("export", "least"), [("details.csv", 70), ("txt", 70), ("raw.csv", 1500)])
def test_every_export_of_a_report_gives_its_figures(hotwarp, data, export, least):
    report = hotwarp.json("metrics", data / "heat-slow.ncu-repz")
    text = hotwarp.json("metrics", data / f"heat-slow.{export}")
    assert text["warnings"] == []
    for ours, truth in zip(text["rows"], report["rows"], strict=True):
        for fact in ("kernel", "grid", "block", "stage"):
            assert ours[fact] == truth[fact]
        numbers = {
            name: value for name, value in ours["values"].items() if "__" in name and isinstance(value, (int, float))
        }
        assert len(numbers) >= least
        assert numbers == pytest.approx({name: truth["values"][name] or 0 for name in numbers}, rel=0.01, abs=0.051)


@pytest.mark.parametrize("export", ["details.csv", "txt"])
def test_counters_are_recovered_from_the_advice(hotwarp, data, export):
    names = ["memory_l2_theoretical_sectors_global", "memory_l2_theoretical_sectors_global_ideal"]
    names += ["smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.ratio"]
    names += ["smsp__average_warps_issue_stalled_mio_throttle_per_issue_active.ratio"]
    ours, truth = (
        hotwarp.json("metrics", data / f"heat-slow.{suffix}", "--kernel", "diffuse", "--metric", *names)["rows"][0]
        for suffix in (export, "ncu-repz")
    )
    assert ours["values"] == pytest.approx(truth["values"], abs=0.051)


def test_the_raw_page_describes_the_device(hotwarp, data):
    ours, truth = (hotwarp.json("analyze", data / f"heat-slow.{suffix}") for suffix in ("raw.csv", "ncu-repz"))
    assert ours["environment"]["devices"] == truth["environment"]["devices"]


def resave(text, delimiter, spell):
    """As a spreadsheet saves it: full rows, quotes only where needed, and numbers without trailing zeros."""
    rows = list(csv.reader(io.StringIO(text)))
    out = io.StringIO()
    for row in rows:
        cells = [spell(float(cell)) if re.fullmatch(r"\d+(\.\d+)?", cell) else cell for cell in row]
        csv.writer(out, delimiter=delimiter).writerow(cells + [""] * (len(rows[0]) - len(row)))
    return out.getvalue()


def plain(number):
    return f"{number:f}".rstrip("0").rstrip(".")


SAVED_FORMS = {
    "crlf and bom": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big endian": lambda text: text.encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "padded gzip": lambda text: gzip.compress(text.encode()) + bytes(512),
    "program output": lambda text: f'loss, "step" 1,5\n\x1b[32mok\x1b[0m\n{text}done in 1,234 ms\n'.encode(),
    "spreadsheet": lambda text: resave(text, ",", plain).encode(),
    "german spreadsheet": lambda text: resave(text, ";", lambda n: plain(n).replace(".", ",")).encode("cp1252"),
    "tabs": lambda text: resave(text, "\t", plain).encode("utf-16"),
}


@pytest.mark.parametrize("export", ["details.csv", "raw.csv"])
@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_csv_reads_the_same_however_it_was_saved(hotwarp, data, export, form):
    text = (data / f"heat-slow.{export}").read_text()
    assert read(hotwarp, SAVED_FORMS[form](text)) == read(hotwarp, text)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(" +", " ", text),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: "## Results\n```\n" + re.sub("(?m)^", "> ", text) + "\n```\nThe Duration was 5 ms.\n",
        lambda text: re.sub(r"(?m)(\d)\.(\d\d)$", r"\1,\2", text),
    ],
    ids=["collapsed", "double-spaced", "quoted", "decimal commas"],
)
def test_console_text_reads_the_same_however_it_was_pasted(hotwarp, data, change):
    text = (data / "heat-slow.txt").read_text()
    assert values(hotwarp, change(text)) == values(hotwarp, text)


@pytest.mark.parametrize(
    "spelling", ["12,837,852.30", "12.837.852,30", "12 837 852,30", "12\u202f837\u202f852,30", "1,28,37,852.30"]
)
def test_any_locale(hotwarp, spelling):
    text = details(("SM Active Cycles", "cycle", spelling))
    assert values(hotwarp, text)[0]["sm__cycles_active.avg"] == 12837852.3


def test_an_integer_beside_a_c_double_is_grouped(hotwarp):
    text = (
        f'"ID","Kernel Name","{DURATION}","sm__cycles_active.avg"\n"","","us","cycle"\n"0","k","628.032000","4.096"\n'
    )
    assert values(hotwarp, text) == [{DURATION: 628032, "sm__cycles_active.avg": 4096}]


def test_a_doubtful_mark_is_settled_by_a_later_number(hotwarp):
    text = details(("Duration", "us", "1,234"), ("Compute (SM) Throughput", "%", "41,5"))
    assert values(hotwarp, text)[0][DURATION] == 1234


def test_a_mark_that_stays_doubtful_is_never_guessed(hotwarp):
    text = details(("Duration", "us", "1.234"))
    message = hotwarp("metrics", "-", stdin=text.encode(), status=2).stderr
    assert "line 2" in message and "1.234" in message and "--decimal" in message
    assert values(hotwarp, text, "--decimal", "point")[0][DURATION] == 1234
    assert values(hotwarp, text, "--decimal", "comma")[0][DURATION] == 1234000


def test_absent_values_are_null_and_bad_rows_are_counted(hotwarp):
    text = details(("Duration", "us", "nan"), ("L2 Hit Rate", "%", "12..5"), ("SM [%]", "%", "3.5"))
    result = read(hotwarp, text + '"1","7","k(int)","(32, 1, 1)","(8, 1, 1)","9.0","Duration","us","12')
    assert [row["values"].get(DURATION) for row in result["rows"]] == [None]
    assert result["rows"][0]["values"][SM] == 3.5
    assert "Skipped 2 rows that could not be read, the first on line 3" in result["warnings"][0]


def test_two_files_joined_keep_their_launches_apart(hotwarp):
    text = details(("Duration", "us", "5"), (DURATION, "us", "5")) + details(("Duration", "ms", "7"))
    assert [row[DURATION] for row in values(hotwarp, text)] == [5e3, 7e6]


def test_the_console_of_2019(hotwarp):
    text = """[51] stencil@127.0.0.1
  blur(float*), 2019-Oct-02 11:00:03, Context 1, Stream 7
    Section: GPU Speed Of Light
    ------------------------------ --------------- ----------
    Memory Frequency                 cycle/usecond     850,00
    SOL FB                                       %      61,25
    Elapsed Cycles                           cycle  2 400 118
    Duration                               msecond       1,92
    SM [%]                                       %       7,50
    ------------------------------ --------------- ----------
    Section: Launch Statistics
    ------------------------------ --------------- ----------
    Block Size                                            256
    Grid Size                                           4 096
    ------------------------------ --------------- ----------
  blur(float*), 2019-Oct-02 11:00:04, Context 1, Stream 7
    Section: Command line profiler metrics
    ------------------------------ --------------- ----------
    gpu__time_duration                     usecond      80,50
    sm__sol_pct                                  %       9,00
"""
    first, second = read(hotwarp, text)["rows"]
    assert (first["kernel"], first["grid"], first["block"]) == ("blur", [4096, 1, 1], [256, 1, 1])
    assert first["values"]["dram__cycles_elapsed.avg.per_second"] == 850e6
    assert first["values"]["gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"] == 61.25
    assert first["values"]["gpc__cycles_elapsed.max"] == 2400118
    assert [(row["values"][DURATION], row["values"][SM]) for row in (first, second)] == [(1.92e6, 7.5), (80500, 9)]


@pytest.mark.parametrize(
    "heading",
    [
        "  blur(float *) (8, 1, 1)x(64, 1, 1), Device 0, CC 8.6, Invocations 10",
        "  Device 0, CC 8.6\n    blur(float *) (8, 1, 1)x(64, 1, 1), Invocations 10",
        "  blur(float *), Block Size 64, Grid Size 8, Device 0, 10 invocations ",
    ],
)
def test_a_summary_counts_every_invocation(hotwarp, heading):
    text = f"""{heading}
    Section: GPU Speed Of Light Throughput
    Metric Name Metric Unit  Minimum  Maximum  Average
    ----------- ----------- -------- -------- --------
    Duration        usecond 1 001,00 1 300,00 1 200,50
"""
    kernel = hotwarp.json("analyze", "-", stdin=text.encode())["kernels"][0]
    assert (kernel["name"], kernel["launches"], kernel["total_duration_ns"]) == ("blur", 10, 12005000)
    assert read(hotwarp, text)["rows"][0]["grid"] == [8, 1, 1]


def test_sections_without_a_heading_are_separate_launches(hotwarp):
    section = "Section: GPU Speed Of Light Throughput\n---- ---- ----\nDuration  us  {}\n---- ---- ----\n"
    text = section.format(5) + "\nAfter tiling:\n\n" + section.format(3)
    assert [row[DURATION] for row in values(hotwarp, text)] == [5000, 3000]


def test_a_table_of_ones_own_adds_nothing(hotwarp):
    text = "k (1, 1, 1)x(1, 1, 1), Context 1, Stream 7\nSection: S\nDuration us 5\n\nSo:\n"
    text += "| Metric | Before |\n|---|---|\n| Achieved Occupancy | 50 |\n"
    assert set(values(hotwarp, text)[0]) == {DURATION, "launch__grid_size", "launch__block_size"}


def test_a_value_cut_in_the_middle_is_not_used(hotwarp, data):
    text = (data / "heat-slow.txt").read_text()
    cut = text[: text.index("\n", text.index("Duration")) - 4]
    result = read(hotwarp, cut)
    assert DURATION not in result["rows"][0]["values"]
    assert "Skipped 1 row" in result["warnings"][0]


@pytest.mark.parametrize(
    "text",
    [
        'ID,0,1\nFunction Name,a,b\nGrid Size,"16,384,    2,    1","  1,  1,  1"\n'
        'Block Size [block],"32, 1, 1","32, 1, 1"\n'
        f"{DURATION} [us],7.5,2\ninst_executed [inst],90 {{3}},4 {{2}}\n",
        "ID,Function Name,Duration [us],Grid Size,Block Size [block],inst_executed [inst]\n"
        '0,a,7.5,"16384, 2, 1","32, 1, 1",90 {3}\n1,b,2,"1, 1, 1","32, 1, 1",4 {2}\n',
    ],
    ids=["transposed", "summary page"],
)
def test_exports_of_the_gui(hotwarp, text):
    rows = read(hotwarp, text.encode("utf-8-sig"))["rows"]
    assert [(row["kernel"], row["grid"], row["values"][DURATION], row["values"]["inst_executed"]) for row in rows] == [
        ("a", [16384, 2, 1], 7500, 90),
        ("b", [1, 1, 1], 2000, 4),
    ]


def test_an_error_beside_results_is_a_warning_and_alone_is_the_cause(hotwarp):
    error = "==ERROR== ERR_NVGPUCTRPERM - The user does not have permission\n"
    assert "ERR_NVGPUCTRPERM" in read(hotwarp, error + details(("Duration", "us", "5")))["warnings"][0]
    assert "NVreg_RestrictProfilingToAdminUsers" in hotwarp("analyze", "-", stdin=error.encode(), status=2).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Dear diary,\ntoday the kernel was slow.\n", "found no profile"),
        (b"\xe9t\xe9  Name\n", "found no profile"),
        (DETAILS.encode(), "no rows"),
        (bytes(range(256)) * 8, "binary"),
        (b'{\n "rows": []\n}\n', "JSON"),
        (b"x" * 17_000_000, "bytes in one line"),
        (b"ID" + b",0" * 200_000, "columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_profile_is_refused_with_its_cause(hotwarp, content, cause):
    assert cause in hotwarp("analyze", "-", stdin=content, status=2).stderr

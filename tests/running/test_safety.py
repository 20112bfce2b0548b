"""No command costs the user a file or a finished result."""

import json
import os
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_profile import HEAT, Machine
from test_run import ONCE, make_tree


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def with_full_disk(hotwarp, most_bytes, *args):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    done = subprocess.run([hotwarp.binary, *map(str, args)], cwd=hotwarp.folder, preexec_fn=limit, capture_output=True)
    assert done.returncode == 2 and b"cannot write" in done.stderr


@pytest.fixture
def slow(data):
    return data / "heat-slow.sqlite"


@pytest.mark.parametrize(
    "name",
    ["report.md", "report.json", "report.html", "kernels.csv", "stages.svg", "comparison.md", "waterfall.svg"],
)
@pytest.mark.parametrize("is_edit", [False, True])
def test_a_report_replaces_no_file_of_the_users(hotwarp, slow, data, tmp_path, name, is_edit):
    is_comparison = name.startswith(("comparison", "waterfall"))
    command = ["compare", slow, data / "heat-fixed.sqlite"] if is_comparison else ["analyze", slow]
    if is_edit:
        hotwarp(*command, "--output", ".")
    with (tmp_path / name).open("a") as file:
        file.write("**My notes**\n")
    before = contents(tmp_path)
    assert name in hotwarp(*command, "--output", ".", status=2).stderr
    assert contents(tmp_path) == before


def test_an_input_is_never_replaced_by_any_name(hotwarp, slow, data, tmp_path):
    shutil.copy(data / "heat-slow.raw.csv", tmp_path / "kernels.csv")
    assert "is an input" in hotwarp("analyze", "kernels.csv", "--output", ".", status=2).stderr
    assert "kernels.csv" in hotwarp("analyze", ".", "--output", ".", status=2).stderr
    hotwarp("export", slow, "--output", "t.json")
    (tmp_path / "link.json").symlink_to("t.json")
    assert "is an input" in hotwarp("export", "t.json", "--output", "link.json", status=2).stderr


def test_a_refusal_comes_before_the_work(hotwarp, tmp_path):
    for name, command in (("report.md", "analyze"), ("comparison.md", "compare"), ("t.json", "export")):
        (tmp_path / name).write_text("mine")
        said = hotwarp(command, "absent", "--output", name if command == "export" else ".", status=2).stderr
        assert name in said and "absent" not in said


def test_our_reports_are_replaced_and_stale_charts_go(hotwarp, slow, data, tmp_path):
    hotwarp("analyze", slow, data / "heat-slow.ncu-repz", "--output", "out")
    hotwarp("compare", slow, data / "heat-fixed.sqlite", slow, "--output", "out")
    shutil.copy(tmp_path / "out/roofline.svg", tmp_path / "out/roofline-before.svg")
    for folder in ("out", "fresh"):
        hotwarp("compare", slow, data / "heat-fixed.sqlite", "--output", folder)
        hotwarp("analyze", slow, "--output", folder)
    again = contents(tmp_path / "out")
    assert again.pop("roofline-before.svg") and again == contents(tmp_path / "fresh")


def test_a_report_that_the_list_does_not_name_is_the_users(hotwarp, slow, tmp_path):
    hotwarp("analyze", slow, "--output", ".")
    (tmp_path / ".hotwarp-files").unlink()
    before = contents(tmp_path)
    assert "is in the way" in hotwarp("analyze", slow, "--output", ".", status=2).stderr
    assert contents(tmp_path) == before


def test_a_folder_reads_the_same_after_every_output(hotwarp, slow, data, tmp_path):
    shutil.copy(data / "heat-slow.raw.csv", tmp_path)
    before = hotwarp.json("analyze", ".")
    hotwarp("analyze", ".", "--output", ".")
    hotwarp("compare", ".", ".", "--output", ".")
    hotwarp("export", slow, "--output", "trace.json.gz")
    assert hotwarp.json("analyze", ".", "--output", ".") == before


def test_reports_written_at_once_leave_one_whole(hotwarp, slow, data):
    inputs = [slow, data / "heat-fixed.sqlite"] * 3
    with ThreadPoolExecutor(len(inputs)) as pool:
        list(pool.map(lambda path: hotwarp("analyze", path, "--output", "out"), inputs))
    hotwarp("analyze", slow, "--output", "out")


def test_export_and_reduce_replace_only_their_own_kind(hotwarp, slow, data, tmp_path):
    hotwarp("analyze", slow, "--output", ".")
    shutil.copy(data / "mlp.json.gz", tmp_path)
    (tmp_path / "heat-slow.summary.json").write_text("mine")
    before = contents(tmp_path)
    for name in ("mlp.json.gz", "report.json"):
        assert "not an export" in hotwarp("export", slow, "--output", name, status=2).stderr
    assert "not a summary" in hotwarp("reduce", slow, status=2).stderr
    hotwarp("--version", env={"HOTWARP_OUTCOME_FILE": "report.json"})
    assert contents(tmp_path) == before
    for _ in range(2):
        hotwarp("export", slow, "--output", "t.json.gz")
        hotwarp("reduce", slow, "--output", "summaries")


def test_a_failed_write_keeps_the_old_files_and_leaves_nothing(hotwarp, slow, data, tmp_path):
    run = "run", *ONCE, "--overwrite", "--against", "true", "--output", "result", "--", "true"
    hotwarp(*run)
    hotwarp("analyze", slow, "--output", ".")
    hotwarp("export", slow, "--output", "t.json")
    before = contents(tmp_path)
    with_full_disk(hotwarp, len(before["report.html"]) // 2, "analyze", data / "heat-fixed.sqlite", "--output", ".")
    for name in ("t.json", "new.json"):
        with_full_disk(hotwarp, 1000, "export", slow, "--output", name)
    for most_bytes in (500, len(before["result/report/comparison.json"]) - 200):
        with_full_disk(hotwarp, most_bytes, *run)
    assert contents(tmp_path) == before


def test_streams_and_links_are_written_through(hotwarp, slow, tmp_path):
    trace = hotwarp("export", slow).stdout
    assert hotwarp("export", slow, "--output", "/dev/stdout").stdout == trace
    with (tmp_path / "log").open("a") as log:
        print("first", file=log, flush=True)
        subprocess.run([hotwarp.binary, "export", slow, "--output", "/dev/stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "first\n" + trace
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit((tmp_path / "pipe").read_text)
        hotwarp("export", slow, "--output", "pipe")
    assert read.result() == trace and (tmp_path / "pipe").is_fifo()
    (tmp_path / "link").symlink_to("real.json")
    hotwarp("export", slow, "--range", "probe", "--output", "link")
    (tmp_path / "real.json").chmod(0o600)
    hotwarp("export", slow, "--output", "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real.json").read_text() == trace
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "place"),
    [("log.txt", "q"), ("report", "q"), ("report/report.md", "q"), ("benchmark.json", "q/result-1"),
     ("hotwarp.json", "q/result-1")],
)  # fmt: skip
def test_a_programs_own_files_cost_no_result(hotwarp, tmp_path, name, place):
    program = f"mkdir -p $(dirname q/{name}); echo mine > q/{name}"
    assert f"Results are in {place}\n" in hotwarp("run", *ONCE, "--output", "q", "--", "sh", "-c", program).stderr
    assert hotwarp.json("analyze", place)["time"]["basis"] == "wall"
    hotwarp("run", *ONCE, "--output", place, "--overwrite", "--", "true")
    assert (tmp_path / "q" / name).read_text() == "mine\n"


def test_overwrite_spares_an_edited_report(hotwarp, tmp_path):
    hotwarp("run", *ONCE, "--output", "out", "--against", "true", "--", "true")
    with (tmp_path / "out/report/report.md").open("a") as report:
        report.write("My notes\n")
    for _ in range(2):
        hotwarp("run", *ONCE, "--output", "out", "--overwrite", "--", "true")
    assert (tmp_path / "out/report/report.md").read_text().endswith("My notes\n")
    assert not (tmp_path / "out/baseline").exists()


def test_a_misspelt_gate_keeps_the_measurements(hotwarp):
    hotwarp("run", *ONCE, "--output", "out", "--against", "true", "--gate-metric", "tim", "--", "true", status=2)
    assert hotwarp.json("compare", "out/baseline", "out")["end_to_end"]["interleaved"]


def test_metadata_output_replaces_only_an_earlier_copy(hotwarp, tmp_path):
    make_tree(tmp_path, metadataOutput="mesh.obj")
    assert "metadataOutput" in hotwarp("run", "solve", *ONCE, status=2).stderr
    assert not (tmp_path / "work/log").exists()
    make_tree(tmp_path, metadataOutput="work/log")
    assert "is not written" in hotwarp("run", "solve", *ONCE).stderr
    assert (tmp_path / "work/log").read_text().startswith("work")


def test_only_a_whole_capture_replaces_a_profile(hotwarp, tmp_path):
    machine, out = Machine(hotwarp), tmp_path / "out"
    replace = "--output", "out", "--overwrite"
    machine.run(HEAT, *replace)
    before = contents(out)
    machine.run("sys.exit(1)", *replace, status=4)
    assert contents(out) == before
    assert "hotwarp analyze out/new-1" in machine.run(HEAT + "sys.exit(1)", *replace, status=4).stderr
    assert "kept in out/new-2" in machine.run(HEAT, *replace, "--range", "stop", status=2).stderr
    assert before.items() <= contents(out).items() and hotwarp.json("analyze", "out/new-1")["kernels"]
    assert machine.profile(HEAT.replace("range(8)", "range(3)"), *replace)["kernels"][0]["launches"] == 6
    assert not (out / "new-3").exists() and "new-3" not in (out / "hotwarp.json").read_text()


def test_a_profiled_programs_own_files_are_left_alone(hotwarp, tmp_path):
    machine, names = Machine(hotwarp), ["report.md", "kernels.csv", "timeline.log", "other"]
    source = HEAT + f"for name in {names}: open('out/' + name, 'w').write('mine')"
    for _ in range(2):
        analysis = machine.profile(source, "--output", "out", "--overwrite", "--timeline-only")
        assert [(tmp_path / "out" / name).read_text() for name in names] == ["mine"] * 4
        assert json.loads((tmp_path / "out/report.json").read_text()) == analysis == hotwarp.json("analyze", "out")

"""Loss that a reader can see in its file."""

import json
import sqlite3
import struct
import subprocess

import pytest
from exports import MS, PAGEABLE, UP, US, Program
from traces import event, launch, write_trace

HEADER = '"ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
RESULT = HEADER + '"0","a()","Duration","us","5"\n'


def losses(report):
    return [notice["text"] for notice in report["notices"] if notice["severity"] == "data_loss"]


def analyze(hotwarp, content):
    return hotwarp.json("analyze", "-", stdin=content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("text", "pid", "severity"),
    [
        ("Not all CUDA events might have been collected.", 1, "data_loss"),
        ("CUPTI dropped 7445 records. Some CUPTI events might be missing.", 1, "data_loss"),
        (
            "Number of incomplete CUPTI events dropped: 173. Incomplete events appear when tracing stops.",
            0,
            "data_loss",
        ),
        ("CUDA injection initialization failed.", 2, "data_loss"),
        ("Number of incomplete CUPTI events dropped: 1.", 1, "warning"),
        ("Not all NVTX events might have been collected.", 1, "warning"),
        ("Not all CUDA events might have been collected.", 2, None),
        ("CUDA profiling might have not been started correctly.", 2, None),
        ("No NVTX events collected. Does the process use NVTX?", 1, None),
        ("Number of incomplete CUPTI events dropped: 0.", 1, None),
        ("Number of CUPTI events produced: \t194, CUPTI buffers: 50.", 1, None),
        ("45 CudaDeviceKernel [79] events were discarded because they were outside the report's time range.", 1, None),
        ("CUDA device 0: Unified Memory trace is not supported by the current driver version.", 1, None),
        ("12 CPU IP samples were lost.", 1, None),
        ("Not all OS runtime libraries events might have been collected.", 1, None),
    ],
)
def test_what_nsys_says_of_its_capture(hotwarp, export, tmp_path, text, pid, severity):
    for at in range(0, 20_000_000, 10_000):
        export.launch("k", at, at + 5000, at + 14_000)
    export.range("all", 0, 21_000_000)
    export.add("DIAGNOSTIC_EVENT", severity=1, text=text, globalPid=1 << 48 | pid << 24)
    notices = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))["notices"]
    assert [notice["severity"] for notice in notices if text in notice["text"]] == ([severity] if severity else [])
    assert severity or "nsys" not in str([notice["text"].split(": ", 1)[-1] for notice in notices])


def test_nvprofs_database_is_refused_by_name(hotwarp, tmp_path):
    database = sqlite3.connect(tmp_path / "run.nvvp")
    database.executescript(
        "CREATE TABLE StringTable (_id_, value); CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (cbid, start, end);"
        "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (211, 5, 9)"
    )
    database.close()
    assert "nvprof --import-profile" in hotwarp("analyze", "run.nvvp", status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        RESULT + '"1","b()","Duration","us","nan"\n',
        RESULT + '"1","b()","L2 Hit Rate","%","5"\n',
        "".join(
            f"  {name}() (1, 1, 1)x(32, 1, 1), Context 1, Stream 7\n    Section: S\n    Duration  us  {value}\n"
            for name, value in (("a", "5"), ("b", "(!) nan"))
        ),
    ],
    ids=["nan", "absent", "console"],
)
def test_a_launch_without_a_duration_among_timed_ones(hotwarp, text):
    assert ["no duration for 1 of its 2 launches" in loss for loss in losses(analyze(hotwarp, text))] == [True]


def test_a_report_with_a_duration_that_is_not_a_number(hotwarp, data):
    report = subprocess.run(["zstd", "-dc", data / "heat-slow.ncu-repz"], capture_output=True, check=True).stdout
    damaged = report.replace(struct.pack("<d", 62304), struct.pack("<d", float("nan")))
    assert losses(analyze(hotwarp, report)) == []
    assert "no duration for 1 of its 3 launches" in losses(analyze(hotwarp, damaged))[0]


def test_counters_without_any_duration_have_lost_nothing(hotwarp):
    assert losses(analyze(hotwarp, HEADER + '"0","a()","L2 Hit Rate","%","5"\n')) == []


@pytest.mark.parametrize(
    ("text", "is_loss"),
    [
        ("==ERROR== LaunchFailed\n" + RESULT, True),
        (RESULT + '==ERROR== Failed to profile "b" in process 7\n', True),
        ("==ERROR== The application returned an error code (2).\n" + RESULT, False),
        ('==ERROR== Failed to profile "a" in process 7\n==PROF== Connected to process 8 (app)\n' + RESULT, False),
    ],
    ids=["failed", "after the results", "exit code", "an earlier attempt"],
)
def test_errors_of_ncu(hotwarp, text, is_loss):
    report = analyze(hotwarp, text)
    assert len(report["notices"]) == 1
    assert ["at least 1 launch" in loss for loss in losses(report)] == [True] * is_loss


@pytest.mark.parametrize(("category", "is_loss"), [("kernel", True), ("python_function", False), ("cpu_op", False)])
def test_an_unreadable_event_is_loss_unless_it_only_names_code(hotwarp, category, is_loss):
    text = json.dumps({"traceEvents": [event(category, "BAD", 0, 9, stream=7), *launch("k", 10, 5, 1)]})
    report = analyze(hotwarp, text.replace("BAD", 'say "x"'))
    assert "Skipped 1 event" in report["warnings"][0]
    assert bool(losses(report)) == is_loss


def test_waits_for_untraced_work_are_counted_within_the_range(hotwarp, tmp_path):
    events = [event("user_annotation", "part", 2999, 12_000)]
    for i in range(1, 11):
        events += [
            event("cuda_runtime", "cudaGraphLaunch", 3000 * i, 10, correlation=2 * i),
            event("kernel", "first_turn", 3000 * i + 15, 50, correlation=2 * i, stream=7),
            event("cuda_runtime", "cudaStreamSynchronize", 3000 * i + 11, 2980, correlation=2 * i + 1),
        ]
    (loss,) = losses(hotwarp.json("analyze", write_trace(tmp_path / "t.json", events), "--range", "part"))
    assert "11.7 ms, in 4 waits" in loss


@pytest.mark.parametrize("has_copies", [False, True])
def test_launches_with_no_kernel_at_all_are_lost_data(hotwarp, has_copies):
    program = Program()
    if has_copies:
        program.copy(4096, UP, PAGEABLE)
    for _ in range(20):
        program.call("cudaLaunchKernel")
    [notice] = [
        notice
        for notice in hotwarp.json("analyze", program.export.save(hotwarp.folder / "t.sqlite"))["notices"]
        if notice["severity"] == "data_loss"
    ]
    assert notice["text"].startswith("20 launches ran nothing")


def test_a_summary_that_lists_launches_and_no_kernel_is_lost_data(hotwarp):
    (hotwarp.folder / "stats.csv").write_text(
        "Time (%),Total Time (ns),Num Calls,Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),Name\n"
        "100.0,500000,100,5000.0,5000.0,5000,5000,0.0,cudaLaunchKernel\n"
    )
    notices = hotwarp.json("analyze", "stats.csv")["notices"]
    assert any(one["severity"] == "data_loss" and "100 launches but no kernel" in one["text"] for one in notices)


def test_a_dependent_launch_does_not_own_its_wait(hotwarp):
    program = Program()
    for start in range(MS, 21 * MS, MS):
        program.export.launch("producer", start, start + 10 * US, start + 610 * US)
        program.export.launch("consumer", start + 6 * US, start + 100 * US, start + 810 * US)
    report = hotwarp.json("analyze", program.export.save(hotwarp.folder / "t.sqlite"))
    assert {kernel["name"]: kernel["median_ns"] for kernel in report["kernels"]} == {
        "producer": 600 * US,
        "consumer": 200 * US,
    }
    assert report["time"]["kernel_ns"] == report["time"]["gpu_busy_ns"]

"""Jobs of many ranks: made-up ones whose answers are known, real captures, and summaries under real MPI."""

import gzip
import json
import os
import pty
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

MS = 1_000_000
STEPS = 4
SCHEMA = """
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT UNIQUE);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, deviceId, streamId, demangledName);
CREATE TABLE NVTX_EVENTS (start, end, globalTid, eventType, text);
CREATE TABLE MPI_COLLECTIVES_EVENTS (start, end, globalTid, textId);
"""


class Rank:
    """Writes an export, with times in milliseconds. Each rank's clock starts somewhere else."""

    def __init__(self, path, number):
        path.parent.mkdir(exist_ok=True)
        self.db = sqlite3.connect(path)
        self.db.executescript(SCHEMA)
        self.owner, self.origin, self.correlation = (100 + number) << 24, 1000 * number, 0

    def name(self, text):
        self.db.execute("INSERT OR IGNORE INTO StringIds (value) VALUES (?)", [text])
        return self.db.execute("SELECT id FROM StringIds WHERE value = ?", [text]).fetchone()[0]

    def add(self, table, start, end, *rest):
        row = (round((self.origin + start) * MS), round((self.origin + end) * MS), self.owner, *rest)
        self.db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)

    def stage(self, name, start, end):
        self.add("NVTX_EVENTS", start, end, 59, name)

    def kernel(self, name, start, end, stream=7, device=0):
        self.correlation += 1
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start, start + 0.001, self.correlation, self.name("cudaLaunchKernel"))
        self.add("CUPTI_ACTIVITY_KIND_KERNEL", start, end, self.correlation, device, stream, self.name(name))

    def close(self):
        self.db.commit()
        self.db.close()


def write_job(folder, loads, solves, exchange="nccl", steps=None):
    """Each step loads on the host, solves on the GPU, and all-reduces until 2 ms after the last rank joins."""
    step_ms = max(load + solve for load, solve in zip(loads, solves)) + 2
    for number, (load, solve) in enumerate(zip(loads, solves)):
        rank = Rank(folder / f"rank{number}.sqlite", number)
        for step in range(steps[number] if steps else STEPS):
            start, end = step * step_ms, (step + 1) * step_ms
            ready = start + load + solve
            rank.stage(f"step {step}", start, end if exchange else ready)
            rank.stage("load", start, start + load)
            rank.stage("solve", start + load, ready)
            rank.kernel("relax", start + load, ready)
            if exchange == "nccl":
                rank.stage("exchange", ready, end)
                rank.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm *)", ready, end, stream=8)
            elif exchange == "mpi":
                rank.add("MPI_COLLECTIVES_EVENTS", ready, end, rank.name("MPI_Allreduce"))
        rank.close()
    return folder


@pytest.fixture
def job(tmp_path):
    return write_job(tmp_path / "job", loads=[1, 1, 1, 1], solves=[10, 10, 15, 10])


def without(report, *fields):
    """Also leaves out each finding's command, which names the inputs."""
    findings = [{**finding, "validation": None} for finding in report["findings"]]
    return {name: value for name, value in {**report, "findings": findings}.items() if name not in fields}


@pytest.mark.parametrize("exchange", ["nccl", "mpi"])
def test_the_rank_with_a_slow_kernel_is_the_straggler_and_those_that_wait_are_not(hotwarp, tmp_path, exchange):
    report = hotwarp.json("analyze", write_job(tmp_path / "job", [1, 1, 1, 1], [10, 10, 15, 10], exchange))
    straggler = report["straggler"]
    assert (straggler["rank"], straggler["stage"], straggler["matters"]) == (2, "step/solve", True)
    assert straggler["lag_ns"] == straggler["saving_ns"] == straggler["extra_gpu_ns"] == STEPS * 5 * MS
    assert straggler["extra_idle_ns"] == 0
    assert {rank["time"]["span_ns"] for rank in report["ranks"]} == {STEPS * 18 * MS}
    assert [rank["time"]["communication"]["exposed_ns"] / MS / STEPS for rank in report["ranks"]] == [7, 7, 2, 7]
    assert report["slowest_rank_index"] == 2
    assert report["time"] == report["ranks"][2]["time"]
    assert not any("nccl" in (finding["kernel"] or "") for finding in report["findings"])


@pytest.mark.parametrize("exchange", ["nccl", "mpi"])
def test_a_slow_host_is_found_in_its_stage(hotwarp, tmp_path, exchange):
    straggler = hotwarp.json("analyze", write_job(tmp_path / "job", [1, 7, 1], [10, 10, 10], exchange))["straggler"]
    assert (straggler["rank"], straggler["stage"]) == (1, "step/load")
    assert (straggler["extra_idle_ns"], straggler["extra_gpu_ns"]) == (STEPS * 6 * MS, 0)


def test_tables_sum_all_ranks(hotwarp, job):
    report = hotwarp.json("analyze", job)
    relax = next(kernel for kernel in report["kernels"] if kernel["name"] == "relax")
    assert (relax["launches"], relax["total_duration_ns"]) == (4 * STEPS, STEPS * 45 * MS)
    step = next(stage for stage in report["stages"] if stage["path"] == report["step"])
    assert (step["name"], step["calls"], step["communication_ns"]) == ("step", 4 * STEPS, STEPS * 23 * MS)
    assert step["idle_ns"] == 4 * STEPS * MS


def test_one_screen_names_the_straggler_and_the_communication(hotwarp, job):
    text = " ".join(hotwarp("analyze", job).stdout.split())
    assert "rank 2 is 20 ms (28%) behind the median over the run, mostly in `step/solve`, with 20 ms more GPU" in text
    assert "exposed 2 ms a step (11%)" in text and "over all ranks, 11% to 39% exposed" in text


def test_a_job_is_judged_by_the_steady_steps_of_all_its_ranks(hotwarp, tmp_path):
    for job, steps in [("long", 100), ("short", 20)]:
        for number in range(2):
            rank, start = Rank(tmp_path / f"{job}/rank{number}.sqlite", number), 0
            for step, length in enumerate([40] * (1 + number) + [10] * (steps - number)):
                rank.stage(f"step {step}", start, start + length)
                rank.kernel("relax", start, start + length)
                start += length
            rank.close()
    text = " ".join(hotwarp("analyze", "short").stdout.split())
    assert "10 ms a step" in text and "Kernel, per step Launches Total Share Median relax 2 20 ms" in text
    (gate,) = hotwarp.json("compare", "long", "short", "--gate", 5, "--gate-kernel", "relax")["gates"]
    assert (gate["verdict"], gate["baseline"], gate["candidate"]) == ("unchanged", 20e6, 20e6)


def test_a_balanced_job_has_no_straggler(hotwarp, tmp_path):
    assert hotwarp.json("analyze", write_job(tmp_path / "even", [1, 1], [10, 10]))["straggler"] is None
    assert not hotwarp.json("analyze", write_job(tmp_path / "near", [1, 1], [10, 10.1]))["straggler"]["matters"]


def test_mending_one_of_two_slow_ranks_saves_little(hotwarp, tmp_path):
    straggler = hotwarp.json("analyze", write_job(tmp_path / "job", [1] * 5, [10, 15, 10, 16, 10]))["straggler"]
    assert (straggler["rank"], straggler["lag_ns"], straggler["saving_ns"]) == (3, STEPS * 6 * MS, STEPS * MS)


def test_a_rank_that_was_traced_for_longer_is_not_blamed(hotwarp, tmp_path):
    report = hotwarp.json("analyze", write_job(tmp_path / "job", [1, 1, 1], [10, 10, 10], steps=[4, 6, 4]))
    assert report["straggler"] is None
    assert any("different parts of the job" in warning for warning in report["warnings"])


def test_nor_is_one_whose_steps_no_range_marks(hotwarp, tmp_path):
    job = write_job(tmp_path / "job", [1, 1, 1], [10, 10, 10], steps=[40, 60, 40])
    for path in job.iterdir():
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("DELETE FROM NVTX_EVENTS")
    report = hotwarp.json("analyze", job)
    assert report["straggler"] is None and "different parts of the job" in " ".join(report["warnings"])


def test_communication_is_hidden_only_by_compute_on_its_own_device(hotwarp, tmp_path):
    rank = Rank(tmp_path / "trace.sqlite", 0)
    rank.kernel("relax", 0, 10)
    rank.kernel("ncclKernel_AllGather", 6, 13, stream=8)
    rank.kernel("ncclKernel_SendRecv", 7, 15, stream=9)
    rank.kernel("ncclKernel_AllGather", 2, 5, device=1)
    rank.close()
    devices = hotwarp.json("analyze", "trace.sqlite")["time"]["devices"]
    assert devices[0]["communication"] == {"total_ns": 9 * MS, "exposed_ns": 5 * MS, "hidden_ns": 4 * MS}
    assert devices[1]["communication"] == {"total_ns": 3 * MS, "exposed_ns": 3 * MS, "hidden_ns": 0}


def test_the_report_does_not_depend_on_the_threads(hotwarp, tmp_path):
    job = write_job(tmp_path / "job", [1] * 24, [10 + number * 7 % 5 for number in range(24)])
    one, many = (hotwarp.json("analyze", job, "--jobs", jobs) for jobs in (1, 7))
    assert one == many
    assert [rank["rank"] for rank in one["ranks"]] == list(range(24))


def test_a_damaged_rank_is_named(hotwarp, job):
    for name in ("rank1.sqlite", "rank3.sqlite"):
        (job / name).write_bytes((job / name).read_bytes()[:5000])
    assert "rank1.sqlite: this SQLite file is damaged" in hotwarp("analyze", job, "--jobs", 4, status=2).stderr


def test_a_range_that_no_rank_has_is_an_error_and_one_that_some_lack_a_warning(hotwarp, job, data):
    error = hotwarp("analyze", job, "--range", "solv", status=2).stderr
    assert "no range is called 'solv'" in error and "solve" in error
    report = hotwarp.json("analyze", job, data / "heat-slow.sqlite", "--range", "exchange")
    assert len(report["ranks"]) == 4
    assert "Left out 1 process without the range 'exchange'." in report["warnings"]


def test_progress_shows_on_a_terminal_only(hotwarp, job):
    assert hotwarp("analyze", job).stderr == ""
    screen, terminal = pty.openpty()
    command = [hotwarp.binary, "analyze", job, "--jobs", "1"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env={"TERM": "xterm"}, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"[1/4] Reading" in shown.read(4096)


def test_real_mpi_ranks_reduce_to_the_same_report(hotwarp, job, tmp_path):
    launcher = shutil.which("mpiexec.mpich") or "mpiexec"
    command = [launcher, "-n", "4", hotwarp.binary, "reduce", job / "rank{rank}.sqlite", "--output", "summaries"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    assert sorted(os.listdir(tmp_path / "summaries")) == [f"rank{number}.summary.json" for number in range(4)]
    merged, direct = hotwarp.json("analyze", "summaries"), hotwarp.json("analyze", job)
    assert without(merged, "inputs") == without(direct, "inputs")
    assert merged["straggler"]["rank"] == 2


@pytest.mark.parametrize(
    "files",
    [["heat-slow.sqlite", "heat-slow.ncu-repz"], ["graph.sqlite"], ["faults/pageable_upload.sqlite.zst"]],
    ids=lambda files: files[0],
)
@pytest.mark.parametrize("scope", [[], ["--range", "run"]], ids=["whole", "range"])
def test_a_real_capture_and_its_summary_give_the_same_report(hotwarp, data, files, scope):
    trace, *counters = (data / name for name in files)
    summary = hotwarp("reduce", trace, *counters, *scope).stdout.strip()
    merged, direct = hotwarp.json("analyze", summary, *counters), hotwarp.json("analyze", trace, *counters, *scope)
    assert without(merged, "inputs") == without(direct, "inputs")


def test_ranks_that_give_their_traces_one_name_do_not_overwrite_each_other(hotwarp, data):
    for rank in "01":
        hotwarp("reduce", data / "heat-slow.sqlite", "--output", "out", env={"SLURM_PROCID": rank})
    assert [rank["rank"] for rank in hotwarp.json("analyze", "out")["ranks"]] == [0, 1]


def test_a_trace_beside_its_summary_counts_once(hotwarp, job):
    direct = hotwarp.json("analyze", job)
    hotwarp("reduce", job, "--output", job)
    assert without(hotwarp.json("analyze", job), "inputs", "warnings", "notices") == without(
        direct, "inputs", "warnings", "notices"
    )


def test_summaries_made_with_other_choices_are_refused_or_noted(hotwarp, data):
    summary = hotwarp("reduce", data / "heat-slow.sqlite", "--range", "run").stdout.strip()
    assert "covers the range 'run'" in hotwarp("analyze", summary, "--range", "step", status=2).stderr
    assert "covers the whole run" in hotwarp("analyze", summary, data / "heat-fixed.sqlite", status=2).stderr
    warnings = hotwarp.json("analyze", summary, data / "heat-slow.ncu-repz")["warnings"]
    assert any("without the counters" in warning for warning in warnings)
    assert any("--kernel" in warning for warning in hotwarp.json("analyze", summary, "--kernel", "diff")["warnings"])


def test_reduce_says_what_it_lacks(hotwarp, data):
    assert "no launcher has given" in hotwarp("reduce", "trace-{rank}.sqlite", status=2).stderr
    assert "no timeline to reduce" in hotwarp("reduce", data / "heat-slow.ncu-repz", status=2).stderr


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace("summary/1", "summary/2"), "Use a newer hotwarp"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace('"pid": 100', '"pid": "x"'), "`pid` is not valid"),
        (lambda text: text.replace('"path_names"', '"names"'), "`path_names` is not valid"),
    ],
)
def test_a_damaged_or_newer_summary_is_refused(hotwarp, job, tmp_path, damage, message):
    path = tmp_path / hotwarp("reduce", job / "rank0.sqlite").stdout.strip()
    path.write_text(damage(path.read_text()))
    error = hotwarp("analyze", path, status=2).stderr
    assert message in error and path.name in error


def test_a_summary_is_checked_in_the_steps_that_are_not_judged(hotwarp, data, tmp_path):
    path = tmp_path / hotwarp("reduce", data / "heat-slow.sqlite").stdout.strip()
    summary = json.loads(path.read_text())
    steps = summary["processes"][0]["steady_state"]
    steps["is_judged"] = False
    steps["tables"]["kernels"][0]["shapes"] = []
    path.write_text(json.dumps(summary))
    assert "`shapes` is not valid" in hotwarp("analyze", path, status=2).stderr


def test_a_summary_may_be_packed_or_have_new_fields(hotwarp, job, tmp_path):
    path = tmp_path / hotwarp("reduce", job / "rank0.sqlite").stdout.strip()
    (tmp_path / "packed.gz").write_bytes(gzip.compress(json.dumps({**json.loads(path.read_text()), "x": 1}).encode()))
    assert without(hotwarp.json("analyze", "packed.gz"), "inputs") == without(hotwarp.json("analyze", path), "inputs")


@pytest.mark.parametrize("stride", [1, 2**45])
def test_a_table_of_many_batches_is_read_whole_whatever_its_row_ids(hotwarp, tmp_path, stride):
    rows = 30_000
    with closing(sqlite3.connect(tmp_path / "large.sqlite")) as db, db:
        db.executescript(SCHEMA + "INSERT INTO StringIds VALUES (1, 'relax');")
        columns = "rowid, start, end, globalPid, correlationId, deviceId, streamId, demangledName"
        db.executemany(
            f"INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL ({columns}) VALUES (?, ?, ?, 1 << 24, 0, 0, 7, 1)",
            (((row - 99) * stride, (row + 1) * MS, (row + 1) * MS + row) for row in range(rows)),
        )
    (kernel,) = hotwarp.json("analyze", "large.sqlite", "--jobs", 3)["kernels"]
    assert (kernel["launches"], kernel["total_duration_ns"]) == (rows, sum(range(rows)))

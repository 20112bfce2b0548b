"""Causes and savings, against fixes that were timed on a GPU and against timelines worked out by hand."""

import csv
import shlex
from pathlib import Path

import pytest
from exports import MIGRATE_DOWN, MIGRATE_UP, MS, PINNED, US, Program
from hwtrace import Trace

ROOT = Path(__file__).parents[2]
with (ROOT / "examples/faults/truth.tsv").open() as file:
    TRUTH = {row["name"]: row for row in csv.DictReader(file, delimiter="\t")}
PROGRAMS = sorted(path.name.split(".")[0] for path in (ROOT / "tests/data/faults").glob("*.sqlite.zst"))
# Counters cannot show the first, and the others' fixes fall short of what is advised.
UNSEEN, OVERPROMISED = "smooth_depth", {"dense_layer", "serial_round_trip"}


def check(name, findings, whole_ns):
    truth = TRUTH[name]
    predicted = (findings[0]["saving_ns"] or 0) / whole_ns if findings else 0
    assert (findings[0]["cause"] if predicted >= 0.1 else "none") == truth["cause"], name
    if name not in OVERPROMISED:
        assert predicted == pytest.approx(1 - int(truth["fixed_ns"]) / int(truth["slow_ns"]), abs=0.12), name


def test_each_kernel_fault_is_named_and_priced(hotwarp, data):
    report = hotwarp.json("analyze", data / "faults.ncu-repz", "--min-share", "0")
    assert len(report["kernels"]) == 16
    for kernel in report["kernels"]:
        findings = [finding for finding in report["findings"] if finding["kernel"] == kernel["name"]]
        if kernel["name"] != UNSEEN:
            check(kernel["name"], findings, kernel["total_duration_ns"])
    for finding in report["findings"]:
        assert all(finding[part] for part in ("evidence", "action", "why", "risks", "validation"))
        assert finding["saving_low_ns"] <= finding["saving_ns"] <= finding["saving_high_ns"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_fault_is_named_and_priced(hotwarp, data, name):
    report = hotwarp.json("analyze", data / "faults" / f"{name}.sqlite.zst", "--range", "run")
    check(name, report["findings"], ((report["steady_state"] or {}).get("time") or report["time"])["span_ns"])
    left = report["time"]["span_ns"]
    for step in report["plan"]:
        assert 0 <= step["remaining_ns"] == left - step["saving_ns"] <= left
        left = step["remaining_ns"]


def test_time_comes_from_the_timeline_and_causes_from_the_counters(hotwarp, data):
    report = hotwarp.json("analyze", data / "heat-slow.sqlite", data / "heat-slow.ncu-repz", "--range", "run")
    (finding,) = report["findings"]
    assert (finding["cause"], finding["stage"], finding["basis"]) == (
        "uncoalesced",
        "run/step/solve/diffusion",
        "predicted",
    )
    assert finding["source"]["line"] in (22, 23) and finding["source"]["text"]
    assert finding["saving_low_ns"] <= 7594093 - 1873539 <= finding["saving_high_ns"]
    reasons = {item["kernel"]: item for item in report["set_aside"]}
    assert reasons["read_probes"]["cause"] == "small_grid"
    assert "less data" in reasons["add_sources"]["reason"]
    assert report["next_command"] is None


@pytest.mark.parametrize(("counters", "cause"), [([], "unknown"), (["heat-basic.ncu-rep"], "uncoalesced")])
def test_without_enough_counters_it_prints_the_capture_to_make(hotwarp, data, counters, cause):
    report = hotwarp.json("analyze", data / "heat-slow.sqlite", *(data / name for name in counters), "--range", "run")
    first = report["findings"][0]
    assert (first["kernel"], first["cause"], first["basis"]) == ("diffuse", cause, "hypothesis")
    assert not first["saving_low_ns"]
    assert "::regex:^(diffuse|add_sources)$:2" in shlex.split(report["next_command"])


def test_counters_from_elsewhere_are_doubted(hotwarp, export, data, tmp_path):
    export.launch("diffuse(float*)", 0, 10 * US, 440 * US, blocks=65536)
    report = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"), data / "heat-slow.ncu-repz")
    assert "different GPUs" in report["warnings"][0]
    assert (report["findings"][0]["cause"], report["findings"][0]["basis"]) == ("uncoalesced", "hypothesis")
    unrelated = hotwarp.json("analyze", data / "heat-slow.sqlite", data / "faults.ncu-repz")
    assert any("were not used" in warning for warning in unrelated["warnings"])


def test_a_kernel_off_the_critical_path_is_set_aside(hotwarp, export, tmp_path):
    for step in range(10):
        start = step * 10 * MS
        export.launch("hidden", start, start + 10 * US, start + 3 * MS)
        export.range("decode", start + 10 * US, start + 10 * MS)
    report = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))
    (finding,) = report["findings"]
    assert (report["bound"], finding["cause"], finding["stage"]) == ("host", "host_bound", "decode")
    assert finding["saving_per_step_ns"] == pytest.approx(10 * MS - 3 * MS, rel=0.04)  # The kernels remain.
    assert report["set_aside"][0]["kernel"] == "hidden"


def test_idle_time_that_a_wait_causes_is_not_the_hosts_too(hotwarp, export, tmp_path):
    for step in range(50):
        start = step * 2 * MS
        export.launch("k", start, start + 10 * US, start + 1100 * US)
        export.call("cudaDeviceSynchronize", start + 5 * US, start + 1102 * US)
    findings = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))["findings"]
    assert [finding["cause"] for finding in findings] == ["synchronization", "unknown"]
    assert findings[0]["saving_ns"] == pytest.approx(49 * 910 * US, rel=0.02)


def test_a_value_that_is_read_back_may_be_needed_so_its_wait_is_not_simply_dropped(hotwarp):
    trace = Trace()
    for _ in range(50):
        trace.launch("dot", 10 * US, 8 * US)
        trace.copy(8, 2 * US, is_upload=False)
        trace.work(5 * US)
    findings = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))["findings"]
    (waits,) = (finding for finding in findings if finding["cause"] == "synchronization")
    assert "keep it on the GPU and pass its address" in waits["action"]


@pytest.mark.parametrize("uploads", [False, True])
def test_a_sync_is_not_blamed_if_a_blocking_upload_would_wait_in_its_place(hotwarp, uploads):
    trace = Trace()
    for _ in range(50):
        trace.launch("relax", 20 * US, 30 * US)
        trace.wait()
        for _ in range(uploads):
            trace.copy(8, 2 * US, is_upload=True)
    findings = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))["findings"]
    assert any(finding["cause"] == "synchronization" for finding in findings) != uploads


def test_a_flag_that_is_read_and_cleared_is_one_wait(hotwarp):
    trace = Trace()
    for _ in range(50):
        trace.launch("check", 20 * US, 30 * US)
        trace.wait()
        trace.copy(4, 2 * US, is_upload=False)
        trace.copy(4, 2 * US, is_upload=True)
    findings = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))["findings"]
    (waits,) = (finding for finding in findings if finding["cause"] == "synchronization")
    assert "1 time a step" in waits["summary"]


def test_copies_that_already_overlap_are_no_finding(hotwarp, export, tmp_path):
    for chunk in range(10):
        at, start, stream = chunk * 10 * US, 100 * US + chunk * MS, chunk % 2
        export.copy(
            start, start + MS, export.call("cudaMemcpyAsync", at, at + 4 * US), 50 * 10**6, memory=PINNED, stream=stream
        )
        export.launch("k", at + 5 * US, start + MS, start + 2 * MS, stream=stream)
    findings = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))["findings"]
    assert [finding["cause"] for finding in findings] == ["unknown"]


@pytest.mark.parametrize(("asked_for", "cause"), [(False, "unified_memory"), (True, "unknown")])
def test_faults_during_a_kernel_call_for_a_prefetch(hotwarp, export, tmp_path, asked_for, cause):
    export.launch("k", 0, 10 * US, 10 * MS)
    for page in range(900):
        start = 20 * US + page * 10 * US
        export.copy(start, start + 4 * US, 0, 16384, kind=MIGRATE_UP, migrationCause=1 if asked_for else 2)
    assert hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))["findings"][0]["cause"] == cause


def test_a_library_kernel_gets_advice_for_its_caller_only(hotwarp, export, tmp_path):
    export.launch("sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize128x128x8_ffma_cublas", 0, 10 * US, 10 * MS)
    export.launch("void at::native::reduce_kernel<512, 1>(int)", 5 * US, 10 * MS, 20 * MS)
    report = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))
    (finding,) = report["findings"]
    assert (finding["cause"], finding["kernel"]) == ("tensor_cores_unused", None)
    assert "torch.set_float32_matmul_precision" in finding["action"]
    assert "PyTorch" in report["set_aside"][0]["reason"]


SOURCE = """__global__ void scale(float* x);
void run() { scale<<<1, 1>>>(nullptr); }
template <int N>
__global__ void __launch_bounds__(256)
scale(float* x) {
}
void Solver::do_step(int frame) {
  parallel_for(n, [] __device__(int i) {});
}
"""


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("void sim::scale<4>(float*)", 5),
        ("Solver_do_step_k2_kernel(int)", 7),
        ("Solver::do_step", 7),
        ("void parallel_for<sim::Solver::do_step(int)::[lambda(int) (instance 1)]>(T1)", 7),
    ],
)
def test_source_finds_a_kernels_definition(hotwarp, export, tmp_path, name, line):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "solver.cu").write_text(SOURCE)
    export.launch(name, 0, 10 * US, MS)
    source = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"), "--source", "src")["findings"][0]["source"]
    assert (source["file"], source["line"]) == ("src/solver.cu", line)


def test_a_details_page_cannot_rule_out_atomics_so_it_asks_for_more(hotwarp, data):
    findings = hotwarp.json("analyze", data / "heat-slow.details.csv")["findings"]
    assert [finding["cause"] for finding in findings] == ["uncoalesced", "unknown"]


def test_a_growing_pool_is_not_allocation_in_a_loop(hotwarp, export, tmp_path):
    for step in range(16):
        start = step * 10 * MS
        export.launch("k", start, start + 10 * US, start + 20 * US)
        if step < 4:
            export.call("cudaFree", start + 30 * US, start + 32 * US)
        export.call("cudaMalloc", start + 40 * US, start + 10 * MS)
    (finding,) = hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))["findings"]
    assert finding["cause"] == "unknown" and "the host is in CUDA calls for 149 ms" in finding["summary"]


def test_a_kernel_counts_although_the_host_stops_the_profiler_without_waiting_for_it(hotwarp):
    trace = Trace()
    for _ in range(3):
        trace.start_profiler()
        trace.launch("serial", 10 * US, 5000 * US)
        trace.stop_profiler()
        trace.now += 20_000 * US
    finding = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"), "--whole-run")["findings"][0]
    assert finding["cause"] == "small_grid" and finding["saving_pct"] > 95


@pytest.mark.parametrize("use", ["managed memory", "MPI_Sendrecv", None])
def test_a_wait_stays_if_its_results_are_used_without_a_copy(hotwarp, tmp_path, use):
    program = Program()
    for _ in range(50):
        program.launch("relax", 100 * US)
        program.wait()
        program.work(5 * US)
        if use == "managed memory":
            program.export.copy(program.host, program.host + 4 * US, 0, 4096, kind=MIGRATE_DOWN, migrationCause=2)
        program.work(40 * US, use if use == "MPI_Sendrecv" else None)
    findings = hotwarp.json("analyze", program.export.save(tmp_path / "trace.sqlite"))["findings"]
    assert any(finding["cause"] == "synchronization" for finding in findings) == (use is None)


@pytest.mark.parametrize("allocator", ["cudaMalloc", "cudaMallocHost", "cudaMallocManaged"])
def test_a_buffer_that_the_host_touches_is_not_sent_to_the_device_s_pool(hotwarp, tmp_path, allocator):
    program = Program()
    for _ in range(50):
        program.call(allocator, cost=900 * US)
        program.launch("relax", 100 * US)
        program.call("cudaFreeHost" if allocator == "cudaMallocHost" else "cudaFree", program.gpu, 400 * US)
    finding = hotwarp.json("analyze", program.export.save(tmp_path / "trace.sqlite"))["findings"][0]
    assert finding["cause"] == "allocation"
    assert ("pinned or managed" in finding["action"]) == (allocator != "cudaMalloc")


def check_that_the_run_gains_all_that_diffuse_does(hotwarp, export, data):
    counters = data / "heat-slow.ncu-repz"
    alone = hotwarp.json("analyze", counters, "--kernel", "diffuse")
    share = alone["findings"][0]["saving_ns"] / alone["kernels"][0]["total_duration_ns"]
    report = hotwarp.json("analyze", export.save(hotwarp.folder / "trace.sqlite"), counters, "--whole-run")
    assert report["findings"][0]["saving_ns"] == pytest.approx(share * report["time"]["gpu_busy_ns"], rel=0.05)


@pytest.mark.parametrize(
    ("launched", "run", "overlap"),
    [("11111111", "11111111", 0), ("12121212", "12121212", 20 * US), ("11112222", "12121212", 0)],
)
def test_kernels_that_fill_the_gpu_take_turns_whatever_their_streams(hotwarp, export, data, launched, run, overlap):
    turn = 430 * US - overlap
    for step in range(10):
        at = step * (8 * turn + 50 * US)
        starts = {one: [at + 10 * US + i * turn for i in range(8) if run[i] == one] for one in "12"}
        for i, stream in enumerate(launched):
            start = starts[stream].pop(0)
            export.launch("diffuse(float*)", at + i * 5 * US, start, start + 430 * US, blocks=65536, stream=int(stream))
        export.call("cudaDeviceSynchronize", at + 40 * US, at + 12 * US + 8 * turn + overlap)
    check_that_the_run_gains_all_that_diffuse_does(hotwarp, export, data)


def test_a_wait_for_the_default_stream_is_held_by_the_other_streams(hotwarp, export, data):
    for step in range(10):
        at = step * 470 * US
        export.launch("clear", at, at + 6 * US, at + 8 * US)
        export.launch("diffuse(float*)", at + 5 * US, at + 15 * US, at + 445 * US, blocks=65536, stream=1)
        wait = export.call("cudaStreamSynchronize", at + 10 * US, at + 450 * US)
        export.work("SYNCHRONIZATION", at + 10 * US, at + 450 * US, wait)
    check_that_the_run_gains_all_that_diffuse_does(hotwarp, export, data)


def test_threads_that_start_together_after_a_kernel_were_waiting_for_it(hotwarp, export, data):
    for i in range(100):
        start = 10 * US + i * 431 * US
        export.launch("diffuse(float*)", i * 5 * US, start, start + 430 * US, blocks=65536)
    export.call("cudaDeviceSynchronize", 500 * US, 43115 * US)
    for thread in 2, 3:
        at = 43200 * US + thread * US
        export.launch("tidy", at, at + 10 * US, at + 20 * US, tid=thread, stream=thread)
    check_that_the_run_gains_all_that_diffuse_does(hotwarp, export, data)


def test_a_host_that_never_waits_is_the_bound_though_the_gpu_is_mostly_busy(hotwarp, export, tmp_path):
    for step in range(20):
        export.launch("train", step * MS, step * MS + 10 * US, step * MS + 610 * US)
    assert hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"))["bound"] == "host"

"""A trace of jax.profiler, and made-up ones in its form."""

import gzip
import json

import pytest
from test_schemas import check

HOST, GPU, STREAM, MODULES = 701, 1, 13, 3735928563
DETAILS = "regs:64 static_shared:16 dynamic_shared:1024 grid:264,2,1 block:128,1,1 occ_pct:50"
UPLOAD = "kind_src:pageable kind_dst:device size:4096 dest:0 async:1"


def trace(steps=10, has_gpu=True):
    def name(what, pid, text, **more):
        return {"ph": "M", "pid": pid, **more, "name": f"{what}_name", "args": {"name": text}}

    def span(pid, tid, text, start, duration, **arguments):
        events.append(
            {"ph": "X", "pid": pid, "tid": tid, "ts": start, "dur": duration, "name": text, "args": arguments}
        )

    events = [name("process", GPU, "/device:GPU:0"), name("thread", GPU, "Stream #13(Compute)", tid=STREAM)]
    events += [name("thread", GPU, "XLA Modules", tid=MODULES), name("process", HOST, "/host:CPU")]
    for step in range(steps):
        now, ids = 1000 * step, [str(3 * step + number) for number in (1, 2, 3)]
        span(HOST, 9, "train", now, 990, step_num=str(step))
        span(HOST, 9, "$api.py:12 wrapper", now + 1, 80)
        span(HOST, 9, "PjitFunction(update)", now + 2, 70)
        span(HOST, 9, "PjitFunction(update)", now + 3, 68)
        if has_gpu:
            span(HOST, 9, "MemcpyH2D", now + 5, 5, correlation_id=ids[0], memcpy_details=UPLOAD)
            span(HOST, 9, "gemm_fusion_dot_1", now + 20, 5, correlation_id=ids[1])
            span(HOST, 9, "cuGraphLaunch (CudaGraph:7)", now + 40, 10, correlation_id=ids[2])
            span(GPU, STREAM, "MemcpyH2D", now + 12, 2, correlation_id=ids[0], memcpy_details=UPLOAD)
            span(GPU, STREAM, "gemm_fusion_dot_1", now + 30, 800.5, correlation_id=ids[1], kernel_details=DETAILS)
            span(GPU, STREAM, "loop_add_fusion", now + 840, 100, correlation_id=ids[2], kernel_details=DETAILS)
            span(GPU, MODULES, "jit_update(1)", now + 30, 910)
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": [*events, {}]}).encode()


@pytest.mark.parametrize("given", ["run/host.trace.json.gz", "run"])
def test_kernels_copies_calls_and_steps(hotwarp, given):
    folder = hotwarp.folder / "run"
    folder.mkdir()
    for name in ("host.trace.json.gz", "perfetto_trace.json.gz"):
        (folder / name).write_bytes(gzip.compress(trace()))
    (folder / "host.xplane.pb").write_bytes(b"\n\x85\x01\x12\t/host:CPU\0")
    analysis = check(hotwarp.json("analyze", given), "analysis")
    product, addition = analysis["kernels"]
    assert (product["launches"], product["total_duration_ns"], addition["launches"]) == (10, 8_005_000, 10)
    shape = product["shapes"][0]
    assert (shape["grid"], shape["block"], shape["shared_bytes_per_block"]) == ([264, 2, 1], [128, 1, 1], 1040)
    assert product["library"] == "TensorFlow or XLA" and product["stage"] == "train/update"
    (upload,) = analysis["transfers"]
    assert (upload["direction"], upload["memory"], upload["bytes"]) == ("host_to_device", "pageable", 40960)
    assert {call["name"] for call in analysis["api_calls"]} == {"cuMemcpyAsync", "cuLaunchKernel", "cuGraphLaunch"}
    assert (analysis["steady_state"]["name"], analysis["steady_state"]["median_ns"]) == ("train", 1_000_000)


def test_a_trace_that_is_cut_short_says_so(hotwarp):
    (hotwarp.folder / "cut.json").write_bytes(trace()[:-2000])
    assert "cut_short" in [notice["kind"] for notice in hotwarp.json("analyze", "cut.json")["notices"]]


def test_a_trace_of_the_cpu_alone_is_refused_with_its_cause(hotwarp):
    (hotwarp.folder / "cpu.json").write_bytes(trace(has_gpu=False))
    assert "jax.profiler holds no work on a GPU" in hotwarp("analyze", "cpu.json", status=2).stderr


def test_the_newest_run_in_the_folder_that_the_profiler_was_given(hotwarp, data):
    for name, content in {
        "2026_09_30_23_59_59": gzip.compress(trace()),
        "2026_10_01_08_00_00": (data / "mlp_jax.trace.json.gz").read_bytes(),
    }.items():
        (run := hotwarp.folder / "logs/plugins/profile" / name).mkdir(parents=True)
        (run / "host.trace.json.gz").write_bytes(content)
    analysis = hotwarp.json("analyze", "logs", "--whole-run")
    assert [kernel["launches"] for kernel in analysis["kernels"]] == [6] * 11
    assert sum(kernel["total_duration_ns"] for kernel in analysis["kernels"]) == 756_396
    upload, download = analysis["transfers"]
    assert (upload["memory"], upload["bytes"], download["bytes"]) == ("pinned", 6 * 8388608, 6 * 4)

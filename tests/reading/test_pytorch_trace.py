"""Traces of torch.profiler."""

import gzip
import json

import pytest


@pytest.fixture
def trace(data):
    return gzip.decompress((data / "mlp.json.gz").read_bytes())


def totals(report):
    return sum(kernel["launches"] for kernel in report["kernels"]), report["time"]["kernel_ns"]


def event(category, name, start, duration, **args):
    on_host = "stream" not in args
    tid = "77" if on_host else f"stream {args['stream']}"
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 5 * on_host,
        "tid": tid,
        "ts": start,
        "dur": duration,
        "args": args,
    }


def document(*events, **facts):
    return json.dumps({"schemaVersion": 1, **facts, "traceEvents": events}).encode()


def test_a_real_trace(hotwarp, data):
    report = hotwarp.json("analyze", data / "mlp.json.gz")
    assert totals(report) == (57, 1455856)
    assert {(row["direction"], row["memory"]): (row["count"], row["total_ns"]) for row in report["transfers"]} == {
        ("host_to_device", "pageable"): (3, 5532848),
        ("device_to_device", "device"): (3, 3488),
        ("fill", "device"): (9, 6816),
    }
    stages = {stage["path"]: stage for stage in report["stages"]}
    assert (stages["step"]["calls"], stages["step"]["host_ns"]) == (3, 33094296)
    assert not any("aten::" in path for path in stages)
    assert "aten::addmm" in json.dumps(report["kernels"])
    assert report["environment"]["gpu"] == "NVIDIA H100 80GB HBM3"


def test_layout_and_encoding_do_not_matter(hotwarp, trace):
    clean = hotwarp.json("analyze", "-", stdin=trace)
    for saved in (trace.decode().encode("utf-16"), b"\xef\xbb\xbf" + trace, trace.replace(b"\n", b"")):
        assert hotwarp.json("analyze", "-", stdin=saved) == clean


def test_the_categories_of_2021_and_the_innermost_operator(hotwarp):
    start = 1_600_000_000_000_000
    text = document(
        event("Operator", "ProfilerStep#4", start, 100),
        event("Operator", "aten::linear", start + 1, 50),
        event("Operator", "aten::t", start + 2, 1),
        event("Operator", "aten::mm", start + 5, 20),
        event("Runtime", "cudaLaunchKernel", start + 10, 5, correlation=9),
        event("Kernel", "gemm", start + 20, 30, correlation=9, stream=7, device=0),
        event("cuda_sync", "Stream Sync", start + 60, 5, correlation=10, stream=7, device=0),
    )
    report = hotwarp.json("analyze", "-", stdin=text)
    assert totals(report) == (1, 30000)
    assert [(stage["name"], stage["gpu_ns"]) for stage in report["stages"]] == [("ProfilerStep", 30000)]
    assert "aten::mm" in json.dumps(report["kernels"]) and "aten::linear" not in json.dumps(report["kernels"])


def test_nanoseconds_survive_a_time_since_1970(hotwarp):
    text = document(event("kernel", "a", 111, 0.001, stream=7), event("kernel", "b", 222, 0.001, stream=7))
    text = text.replace(b"111", b"1700000000000000.001").replace(b"222", b"1700000000000000.008")
    assert hotwarp.json("analyze", "-", stdin=text)["time"]["span_ns"] == 8


def test_ranks_come_from_the_trace(hotwarp, tmp_path):
    for rank in (3, 4):
        text = document(event("kernel", "k", 1, rank, stream=7), distributedInfo={"rank": rank})
        (tmp_path / f"{rank}.json").write_bytes(text)
    assert sorted(rank["rank"] for rank in hotwarp.json("analyze", "3.json", "4.json")["ranks"]) == [3, 4]


@pytest.mark.parametrize("pack", [bytes, lambda text: gzip.compress(text)[:-9]], ids=["plain", "gzip"])
def test_a_trace_cut_short_gives_its_whole_events(hotwarp, trace, pack):
    cut = trace[: trace.rindex(b'"cat": "kernel"') + 30]
    report = hotwarp.json("analyze", "-", stdin=pack(cut))
    assert totals(report)[0] == 56
    assert "cut short" in report["warnings"][0]


def test_a_damaged_event_costs_only_itself(hotwarp):
    text = document(
        event("cpu_op", "BAD", 1, 1),
        event("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 2, 1, stream=7, bytes=8, bandwidth="INF"),
        event("kernel", "k", 3, 4, stream=7),
    )
    report = hotwarp.json("analyze", "-", stdin=text.replace(b"BAD", b'C:\\Users "x"').replace(b'"INF"', b"inf"))
    assert (totals(report), report["transfers"][0]["bytes"]) == ((1, 4000), 8)
    assert "Skipped 1 event" in report["warnings"][0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (document(event("cpu_op", "aten::mm", 1, 1)), "ProfilerActivity.CUDA"),
        (b'{"traceEvents": [' + b"[" * 100_000, "nested"),
        (b'{"traceEvents": [{"name": "' + b"x" * 20_000_000, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(hotwarp, text, cause):
    assert cause in hotwarp("analyze", "-", stdin=text, status=2).stderr


def launches(kernels, gap=0):
    """Each of (name, duration) in turn, inside an operator of PyTorch's."""
    events, at = [], 0
    for number, (name, duration) in enumerate(kernels, 1):
        events += [
            event("cpu_op", "aten::add", at, 9),
            event("cuda_runtime", "cudaLaunchKernel", at + 1, 5, correlation=number),
            event("kernel", name, at + 6, duration, correlation=number, stream=7),
        ]
        at += duration + gap
    return events


def first_finding(hotwarp, *events):
    return hotwarp.json("analyze", "-", stdin=document(*events))["findings"][0]


ADD = "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>>()"


@pytest.mark.parametrize(("kernel", "has_buckets"), [("AllReduce_Sum_f32_RING_LL", True), ("SendRecv", False)])
def test_only_collectives_get_advice_on_buckets(hotwarp, kernel, has_buckets):
    finding = first_finding(hotwarp, *launches([(ADD, 1000), (f"ncclDevKernel_{kernel}", 1000)] * 8))
    assert finding["cause"] == "exposed_communication" and ("DDP buckets" in finding["action"]) == has_buckets


def test_one_kernel_of_voltas_rules_out_tf32_on_an_unnamed_gpu(hotwarp):
    kernels = [("void implicit_convolve_sgemm<float, float, 128>()", 2000), ("volta_sgemm_128x64_nn", 100)]
    assert first_finding(hotwarp, *launches(kernels * 8))["fix"]["name"] == "float16"


def test_the_compilers_passes_are_one_cost_and_not_the_users_code(hotwarp):
    ranges = [("_compile.compile_inner", 0, 900_000), ("codegen", 1000, 290_000), ("load", 301_000, 290_000)]
    marks = [event("user_annotation", f"{name} (dynamo_timed)", start, length) for name, start, length in ranges]
    report = hotwarp.json("analyze", "-", stdin=document(*marks, *launches([(ADD, 10)] * 4, gap=299_000)))
    assert [finding["fix"]["name"] for finding in report["findings"]] == ["profile_after_compiling"]


def test_what_holds_the_peak_of_memory_is_on_one_gpu(hotwarp):
    def allocation(device, size):
        args = {"Total Allocated": size, "Bytes": size, "Addr": size, "Device Id": device, "Device Type": 1}
        return event("cpu_instant_event", "[memory]", 2 + device, 0) | {"ph": "i", "args": args}

    events = event("python_function", "train.py(3): step", 0, 50), allocation(0, 2000), allocation(1, 5000)
    memory = hotwarp.json("analyze", "-", stdin=document(*events, *launches([(ADD, 10)])))["memory"]
    assert memory["peak_bytes"] == sum(line["bytes"] for line in memory["lines"]) == 5000


def test_a_profile_from_proton_is_named(hotwarp):
    tree = [{"children": [], "frame": {"name": "ROOT", "type": "function"}, "metrics": {"time (ns)": 1}}, {"CUDA": {}}]
    assert "Proton" in hotwarp("analyze", "-", stdin=json.dumps(tree, indent=1).encode(), status=2).stderr

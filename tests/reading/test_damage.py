"""Captures that lost data say so first, support no finding that the loss could have caused, and pass no gate."""

import pytest
from traces import event, write_trace

STEPS, KERNELS = 10, 4


def busy_program(change=lambda step, kernel: [kernel]):
    """Each step queues four kernels that keep the GPU busy, and waits. `change` gives what is left of each kernel."""
    events = []
    for step in range(STEPS):
        start = 10_000_000 + 1000 * step
        for i in range(KERNELS):
            number = 10 * step + i + 1
            events.append(event("cuda_runtime", "cudaLaunchKernel", start + 8 * i, 5, correlation=number))
            events += change(step, event("kernel", "work", start + 10 + 245 * i, 244, correlation=number, stream=7))
        events.append(event("cuda_runtime", "cudaDeviceSynchronize", start + 40, 955, correlation=10 * step + 9))
    return events


def losses(report):
    return [notice for notice in report["notices"] if notice["severity"] == "data_loss"]


DAMAGES = {
    "dropped": (lambda step, kernel: [kernel] * (step % 2 == 0), "20 launches ran nothing"),
    "dropped at the end": (lambda step, kernel: [kernel] * (step < 5), "20 launches ran nothing"),
    "zero": (lambda step, kernel: [kernel | {"ts": 0, "dur": 0} if step > 4 else kernel], "20 GPU operations had no"),
    "overlong": (
        lambda step, kernel: [kernel | {"dur": 900_000} if kernel["args"]["correlation"] == 22 else kernel],
        "1 GPU operation seemed to outlast",
    ),
    "outlasts its wait": (
        lambda step, kernel: [kernel | {"dur": 900_000} if kernel["args"]["correlation"] == 94 else kernel],
        "1 GPU operation seemed to outlast",
    ),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_lost_work_is_counted_first_and_blames_nothing(hotwarp, tmp_path, damage):
    change, said = DAMAGES[damage]
    whole = write_trace(tmp_path / "whole.json", busy_program())
    damaged = write_trace(tmp_path / "damaged.json", busy_program(change))
    assert losses(hotwarp.json("analyze", whole)) == []

    report = hotwarp.json("analyze", damaged)
    (loss,) = losses(report)
    assert loss["text"].startswith(said) and loss["file"] == str(damaged)
    assert [finding["cause"] for finding in report["findings"] if not finding["kernel"]] == []
    assert report["time"]["span_ns"] == pytest.approx(10_000_000, rel=0.01)
    assert hotwarp("analyze", damaged).stdout.splitlines()[1].startswith("Incomplete capture: " + said)
    for sides in ((whole, damaged), (damaged, whole)):
        assert hotwarp.json("compare", *sides, "--gate", 5, status=3)["verdict"] == "inconclusive"


def test_a_small_loss_leaves_a_large_finding(hotwarp, tmp_path):
    events = []
    for i in range(1, 2000):
        events.append(event("cuda_runtime", "cudaLaunchKernel", 10 * i, 8, correlation=i))
        events += [event("kernel", "tiny", 10 * i + 7, 1, correlation=i, stream=7)] * (i != 700)
    report = hotwarp.json("analyze", write_trace(tmp_path / "t.json", events))
    assert len(losses(report)) == 1 and report["findings"][0]["cause"] == "launch_overhead"


def test_launches_into_a_graph_or_past_the_end_are_no_loss(hotwarp, tmp_path):
    names = ["cudaStreamBeginCapture", "cudaLaunchKernel", "cudaLaunchKernel", "cudaStreamEndCapture"]
    captured = [event("cuda_runtime", name, 9_999_000 + 10 * i, 5, correlation=500 + i) for i, name in enumerate(names)]
    queued = [event("cuda_runtime", "cudaLaunchKernel", 10_010_000, 5, correlation=600)]
    assert losses(hotwarp.json("analyze", write_trace(tmp_path / "t.json", captured + busy_program() + queued))) == []


def test_waits_for_work_that_is_not_traced_are_not_needless(hotwarp, tmp_path):
    events = []
    for i in range(1, 11):
        events += [
            event("cuda_runtime", "cudaGraphLaunch", 3000 * i, 10, correlation=2 * i),
            event("kernel", "first_turn", 3000 * i + 15, 50, correlation=2 * i, stream=7),
            event("cuda_runtime", "cudaStreamSynchronize", 3000 * i + 11, 2980, correlation=2 * i + 1),
        ]
    report = hotwarp.json("analyze", write_trace(tmp_path / "t.json", events))
    assert [loss["kind"] for loss in losses(report)] == ["hidden_work"]
    assert report["findings"] == []
    assert "Nothing worth fixing" not in hotwarp("analyze", "t.json").stdout


def test_totals_without_the_kernels_of_graphs_say_how_to_get_them(hotwarp):
    tables = """** CUDA API Summary (cuda_api_sum):
Time (%),Total Time (ns),Num Calls,Name
98.0,490000000,500,cudaDeviceSynchronize
2.0,10000000,500,cudaGraphLaunch

** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):
Time (%),Total Time (ns),Instances,Name
100.0,2000000,500,sample(float *)
"""
    (loss,) = losses(hotwarp.json("analyze", "-", stdin=tables.encode()))
    assert "500 graph launches" in loss["text"] and "--cuda-graph-trace=node" in loss["text"]


def test_an_open_range_ends_with_the_program_and_passes_no_gate(hotwarp, export, tmp_path):
    export.range("run", 0, None)
    export.launch("work", 1000, 10_000, 1_000_000)
    export.add("PROFILER_OVERHEAD", start=5_000_000, end=9_000_000, globalTid=1 << 24 | 1, nameId=export.string("x"))
    path = export.save(tmp_path / "open.sqlite")
    report = hotwarp.json("analyze", path)
    assert report["stages"][0]["host_ns"] == 1_000_000
    assert "1 range never ended (`run`)" in report["warnings"][0]
    hotwarp("compare", path, path, "--range", "run", "--gate", 5, status=3)


def test_a_loss_in_any_rank_is_told_also_from_summaries(hotwarp, tmp_path):
    slow = [*busy_program(), event("cuda_runtime", "cudaDeviceSynchronize", 10_012_000, 5, correlation=999)]
    write_trace(tmp_path / "rank0.json", slow)
    write_trace(tmp_path / "rank1.json", busy_program(DAMAGES["dropped"][0]))
    hotwarp("reduce", "rank0.json", "rank1.json", "--output", "summaries")
    for inputs in (["rank0.json", "rank1.json"], ["summaries"]):
        assert [loss["file"] for loss in losses(hotwarp.json("analyze", *inputs))] == ["rank1.json"]

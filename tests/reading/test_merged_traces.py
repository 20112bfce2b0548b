"""PyTorch traces as other tools and machines write them: merged ranks, ROCm, and the fields of 2021."""

import json

import pytest
from traces import event, launch

DEVICES = [{"id": 0, "name": "NVIDIA A100", "computeMajor": 8, "computeMinor": 0}]


def analyze(hotwarp, events, **facts):
    return hotwarp.json("analyze", "-", stdin=json.dumps({**facts, "traceEvents": events}).encode())


def rank_events(rank, host, row, device=None, first_id=1, **args):
    """Rank 0's kernels take 100 us and rank 1's 200, under an annotation that the other does not have."""
    events = [event("user_annotation", ("load", "store")[rank], 0, 3000)]
    for step in range(3):
        events += launch("k", 1000 * step + rank, 100 * (rank + 1), first_id + step)
    for one in events:
        one["pid"] = row if one["cat"] == "kernel" else host
        one["args"].update(args)
        if one["cat"] == "kernel":
            one["args"]["device"] = rank if device is None else device
    return events


def name(pid, text):
    return {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": text}}


MERGES = {
    "labels": lambda r: rank_events(r, f"[TP{r:02}] {50 + r}", f"[TP{r:02}] {r}"),
    "labels of two axes": lambda r: rank_events(r, f"[TP00-PP{r:02}] 50", f"[TP00-PP{r:02}] 0", 0),
    "suffixes": lambda r: rank_events(r, f"50_rank{r}", f"0_rank{r}", 0),
    "arguments": lambda r: [
        {**one, "args": {**one["args"], "rank": r}} for one in rank_events(r, 1000 * r + 50, 1000 * r, 0)
    ],
    "names": lambda r: [name(90 - r, f"Rank {r} CPU"), name(r, f"Rank {r} GPU"), *rank_events(r, 90 - r, r)],
    "one pid a rank": lambda r: rank_events(r, r, r),
}
UNMARKED = {
    "joined": lambda r: rank_events(r, 90 - r, r),
    "one visible device": lambda r: rank_events(r, 90 - r, 0, 0),
    "offsets": lambda r: rank_events(r, 1000 * r + 50, 1000 * r, 0),
}


def by_time(events):
    return sorted(events, key=lambda one: one.get("ts", 0))


def check_work(report):
    assert {stage["name"]: stage["gpu_ns"] for stage in report["stages"]} == {"load": 300_000, "store": 600_000}
    assert report["environment"]["gpu"] == "NVIDIA A100"


@pytest.mark.parametrize("order", [list, by_time])
@pytest.mark.parametrize("merge", MERGES.values(), ids=MERGES)
def test_marked_ranks(hotwarp, merge, order):
    report = analyze(hotwarp, order(merge(1) + merge(0)), deviceProperties=DEVICES, distributedInfo={"rank": 1})
    check_work(report)
    assert [(rank["rank"], rank["time"]["gpu_busy_ns"]) for rank in report["ranks"]] == [(0, 300_000), (1, 600_000)]
    assert "merges" not in str(report["warnings"])


@pytest.mark.parametrize("merge", UNMARKED.values(), ids=UNMARKED)
def test_unmarked_traces_one_after_another(hotwarp, merge):
    report = analyze(hotwarp, merge(0) + merge(1), deviceProperties=DEVICES, distributedInfo={"rank": 1})
    check_work(report)
    assert [rank["rank"] for rank in report["ranks"]] == [None, None]
    assert "merges" not in str(report["warnings"])


def test_unmarked_and_sorted_traces_go_by_correlation_ids_or_say_that_they_guess(hotwarp):
    for second_id, is_guess in ((100, False), (1, True)):
        events = by_time(rank_events(0, 50, 0) + rank_events(1, 51, 1, first_id=second_id))
        report = analyze(hotwarp, events, deviceProperties=DEVICES)
        check_work(report)
        assert ("which process ran 6 GPU events" in str(report["warnings"])) == is_guess


def test_a_merge_of_kernels_alone(hotwarp):
    events = [one for rank in (0, 1) for one in MERGES["labels"](rank) if one["cat"] == "kernel"]
    assert [(rank["rank"], rank["time"]["gpu_busy_ns"]) for rank in analyze(hotwarp, events)["ranks"]] == [
        (0, 300_000),
        (1, 600_000),
    ]


def test_a_process_that_never_calls_cuda_is_no_rank(hotwarp):
    report = analyze(hotwarp, [*rank_events(0, 50, 0), {**event("cpu_op", "aten::stack", 5, 5), "pid": 51}])
    assert (report["time"]["kernel_ns"], len(report["ranks"]) < 2) == (300_000, True)


@pytest.mark.parametrize(
    ("category", "copy"), [("gpu_memcpy", "Memcpy HtoD (Host -> Device)"), ("kernel", "CopyHostToDevice")]
)
def test_rocm(hotwarp, category, copy):
    def call(function, start, **args):
        return {**event("cuda_runtime", function, start, 5), "args": {"stream": "0x0", **args}}

    events = [
        call("hipMemcpyWithStream", 0, correlation=1, size="2560", kind="1"),
        call("hipLaunchKernel", 10, correlation=2, grid=[8, 1, 1], block=[256, 1, 1]),
        call("hipExtModuleLaunchKernel", 20, correlation=3, grid=[512, 1, 1], block=[256, 1, 1]),
        event(category, copy, 1, 3, correlation=1, device=2, stream=0),
        event("kernel", "scale", 15, 40, correlation=2, device=2, stream=0),
        event("kernel", "gemm", 25, 30, correlation=3, device=2, stream=1),
        event("kernel", "Marker", 55, 9, correlation=4, device=2, stream=0),
    ]
    report = analyze(hotwarp, events, deviceProperties=[{**DEVICES[0], "name": "AMD Instinct MI250"}])
    assert [(row["direction"], row["bytes"]) for row in report["transfers"]] == [("host_to_device", 2560)]
    assert {row["name"]: row["shapes"][0]["grid"] for row in report["kernels"]} == {"scale": [8, 1, 1], "gemm": None}
    assert len(report["api_calls"]) == 3
    device = report["environment"]["devices"][0]
    assert (device["name"], device["compute_capability"]) == ("AMD Instinct MI250", None)


def test_the_devices_of_2021(hotwarp):
    facts = [{"id": 0, "name": "Tesla V100", "major": 7, "minor": 0, "multiProcessorCount": 80}]
    device = analyze(hotwarp, launch("k", 0, 5, 1), computeProperties=facts)["environment"]["devices"][0]
    assert (device["name"], device["compute_capability"], device["sm_count"]) == ("Tesla V100", "7.0", 80)

"""Where the time goes, on timelines small enough to work out by hand."""

import pytest
from exports import MS, US


@pytest.fixture
def analyze(hotwarp, export, tmp_path):
    return lambda *args: hotwarp.json("analyze", export.save(tmp_path / "trace.sqlite"), *args)


def stages(report, field):
    return {stage["path"]: stage[field] for stage in report["stages"]}


def test_busy_time_is_a_union_and_kernel_time_a_sum(export, analyze):
    export.kernel("a", 0, 10 * MS, stream=1)
    export.kernel("b", 5 * MS, 15 * MS, stream=2, device=1)
    export.kernel("a", 19 * MS, 20 * MS, stream=1)
    time = analyze()["time"]
    assert (time["span_ns"], time["gpu_busy_ns"], time["idle_ns"], time["kernel_ns"]) == (
        20 * MS,
        16 * MS,
        4 * MS,
        21 * MS,
    )
    assert [device["gpu_busy_ns"] for device in time["devices"]] == [11 * MS, 10 * MS]
    assert time["api_ns"] is None


def test_start_up_and_tear_down_stand_apart(export, analyze):
    export.call("cudaMalloc_v3020", 0, 300 * MS)
    export.launch("k", 300 * MS, 301 * MS, 310 * MS)
    export.call("cudaDeviceSynchronize_v3020", 301 * MS, 310 * MS)
    export.call("cudaFree_v3020", 310 * MS, 330 * MS)
    report = analyze()
    assert (report["time"]["span_ns"], report["time"]["startup_ns"], report["time"]["sync_ns"]) == (
        10 * MS,
        320 * MS,
        9 * MS,
    )
    assert (report["api_calls"][0]["name"], report["api_calls"][0]["total_ns"]) == ("cudaMalloc", 300 * MS)


def test_a_nested_driver_call_counts_once_and_still_owns_its_work(export, analyze):
    export.range("stage", 0, 20 * US)
    export.call("cudaLaunchKernel_v7000", 0, 10 * US)
    export.kernel("k", 12 * US, 50 * US, export.call("cuLaunchKernel", 2 * US, 8 * US))
    report = analyze()
    assert (report["time"]["api_ns"], stages(report, "gpu_ns")) == (10 * US, {"stage": 38 * US})


def test_work_belongs_to_the_range_that_launched_it(export, analyze):
    export.range("first", 0, 10 * US)
    export.launch("k", 0, 20 * US, 120 * US)
    export.range("second", 10 * US, 200 * US)
    assert stages(analyze(), "gpu_ns") == {"first": 100 * US, "second": 0}


def test_a_range_spans_its_instances_and_their_work(export, analyze):
    export.range("first", 0, 10 * US)
    export.launch("kept", 0, 20 * US, 120 * US)
    export.launch("dropped", 50 * US, 120 * US, 500 * US)
    report = analyze("--range", "first")
    assert (report["time"]["span_ns"], [kernel["name"] for kernel in report["kernels"]]) == (110 * US, ["kept"])


@pytest.mark.parametrize(("other_open", "expected"), [(False, 30 * US), (True, 0)])
def test_a_thread_without_ranges_borrows_the_only_open_stack(export, analyze, other_open, expected):
    export.range("backward", 0, 100 * US)
    if other_open:
        export.range("loader", 0, 100 * US, tid=3)
    export.launch("k", 10 * US, 20 * US, 50 * US, tid=2)
    report = analyze()
    assert stages(report, "gpu_ns")["backward"] == stages(report, "inferred_gpu_ns")["backward"] == expected


def test_correlation_ids_repeat_across_processes(export, analyze):
    for pid, name in [(1, "quick"), (2, "slow")]:
        export.range(name, 0, 10 * US, pid=pid)
        export.launch("k", 0, 10 * US, 10 * US + pid * MS, pid=pid)
    report = analyze()
    assert stages(report, "gpu_ns") == {"quick": MS, "slow": 2 * MS}
    assert (report["time"]["kernel_ns"], report["kernels"][0]["total_duration_ns"]) == (2 * MS, 3 * MS)


def test_numbered_steps_are_one_stage_with_a_spread(export, analyze):
    start = 0
    for number, length in enumerate([10, 11, 10, 40, 9, 10]):
        export.range(f"step {number}", start, start + length * MS)
        export.launch("k", start, start + 10 * US, start + MS)
        start += length * MS
    (step,) = analyze()["stages"]
    assert (step["name"], step["calls"], step["median_ns"]) == ("step", 6, 10 * MS)
    assert step["spread"]["outliers"] == [{"call": 4, "host_ns": 40 * MS}]


def test_one_step_can_be_asked_for_by_number(export, analyze):
    for number in range(3):
        export.range(f"step {number}", number * MS, (number + 1) * MS)
        export.launch(f"k{number}", number * MS, number * MS + 10 * US, number * MS + 50 * US)
    assert [kernel["name"] for kernel in analyze("--range", "step 1")["kernels"]] == ["k1"]


def test_children_past_the_cap_fold_into_other(export, analyze):
    for number in range(60):
        export.range(f"layer {number}", number * MS, (number + 1) * MS)
        export.launch("k", number * MS, number * MS + 10 * US, number * MS + 20 * US)
    report = analyze()
    assert (len(report["stages"]), stages(report, "calls")["(other)"]) == (51, 10)
    assert sum(stages(report, "gpu_ns").values()) == 600 * US


def test_a_range_left_open_lasts_to_the_end(export, analyze):
    export.range("main", 0, None)
    export.launch("k", 0, 10 * US, MS)
    assert stages(analyze(), "host_ns") == {"main": MS}


def test_unknown_ranges_and_kernels_get_suggestions(hotwarp, data):
    assert "diffusion" in hotwarp("analyze", data / "heat-slow.sqlite", "--range", "difusion", status=2).stderr
    assert "diffuse" in hotwarp("analyze", data / "heat-slow.sqlite", "--kernel", "difuse", status=2).stderr
    assert "regular expression" in hotwarp("analyze", data / "heat-slow.sqlite", "--kernel", "(", status=2).stderr


def test_an_operator_that_waits_is_not_the_step(export, analyze):
    for number in range(5):
        export.range(f"aten::to, op_id = {number}", number * MS, number * MS + 900 * US)
        export.launch("k", number * MS, number * MS + 10 * US, number * MS + 50 * US)
    assert analyze()["step"] is None


@pytest.mark.parametrize(("marked", "borrowed"), [(2, 58), (30, 0)])
def test_a_stray_range_does_not_stop_a_thread_from_borrowing(export, analyze, marked, borrowed):
    export.range("backward", 0, 60 * MS)
    export.range("own", 0, marked * MS, tid=2)
    for number in range(60):
        export.launch("k", number * MS, number * MS + 10 * US, number * MS + 11 * US, tid=2)
    assert stages(analyze(), "gpu_ns") == {"backward": borrowed * US, "own": marked * US}

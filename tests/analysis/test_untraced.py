"""The step as it is without the tracer, from made-up traces with a pause."""

import pytest
from hwtrace import DETACH, Trace
from machine import warned

LAYERS = ["embed", *["norm", "attend", "mix"] * 8, "loss"]


def run(path, traced_ns, untraced_ns, gpu_ns=2000, waits=True, marked=False, pause=(20, 30), other=None, steps=50):
    """The pause begins and ends in mid-step."""
    trace = Trace()
    for step in range(steps):
        if marked:
            trace.push("step")
        for place, kernel in enumerate(LAYERS):
            if (step, place) == (pause[0], 7):
                trace.detach()
            if (step, place) == (pause[1], 19):
                trace.attach()
            name = kernel if trace.is_attached else other or kernel
            trace.launch(name, traced_ns if trace.is_attached else untraced_ns, gpu_ns)
        if waits:
            trace.wait()
        if marked:
            trace.pop()
    return trace.save(path)


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("untraced_ns", [7000, 9000])
def test_the_timed_steps_give_the_untraced_step_and_the_pause_is_no_event(hotwarp, tmp_path, marked, untraced_ns):
    pulsing_ns = untraced_ns + (10_000 - untraced_ns) * 15 // 100
    analysis = hotwarp.json("analyze", run(tmp_path / "t.hwtrace", 10_000, pulsing_ns, marked=marked))
    steps, time = analysis["steady_state"], analysis["time"]
    assert steps["untraced_median_ns"] == pytest.approx(len(LAYERS) * untraced_ns + 3000, rel=0.01)
    assert (time["untraced_basis"], steps["untraced_steps"], steps["steps"]) == ("detached", 9, 39)
    assert (steps["one_offs"], steps["other_kinds"], analysis["warnings"]) == ([], [], [])
    assert time["paused_ns"] == pytest.approx(2e9, rel=0.01) and time["span_ns"] + time["startup_ns"] < 11e6
    # A graph leaves the GPU's own time, one launch and the wait, of the untraced step.
    finding, smallness = analysis["findings"]
    assert (smallness["cause"], smallness["saving_pct"]) == ("small_problem", None)
    assert finding["saving_pct"] == pytest.approx(100 * (1 - 67_000 / steps["untraced_median_ns"]), abs=2)


def test_the_first_line_gives_the_step_the_busy_share_and_the_bound_of_one_untraced_run(hotwarp, tmp_path):
    trace = run(tmp_path / "t.hwtrace", 20_000, 11_500, gpu_ns=8000)
    steps = hotwarp.json("analyze", trace)["steady_state"]
    busy_pct = 100 * len(LAYERS) * 8000 / steps["untraced_median_ns"]
    headline = hotwarp("analyze", trace, env={"COLUMNS": "300"}).stdout.splitlines()[0]
    assert busy_pct > 70 and headline.endswith(f"GPU busy {busy_pct:.0f}% · bound by kernels")


def test_a_host_that_runs_ahead_says_nothing_of_the_step(hotwarp, tmp_path):
    analysis = hotwarp.json("analyze", run(tmp_path / "t.hwtrace", 10_000, 7000, gpu_ns=50_000, waits=False))
    assert analysis["steady_state"]["untraced_median_ns"] == pytest.approx(len(LAYERS) * 50_000, rel=0.01)
    assert analysis["time"]["untraced_basis"] == "estimated"


@pytest.mark.parametrize(
    ("frame", "waited_ms"),
    [("_MultiProcessingDataLoaderIter._next_data", 1), ("Queue.get", 20)],
    ids=["loader", "queue"],
)
def test_steps_from_a_queue_that_filled_in_the_pause_are_not_the_untraced_step(hotwarp, tmp_path, frame, waited_ms):
    trace = Trace()
    for step in range(40):
        if step == 30:
            trace.detach()
        if trace.is_attached:
            trace.at(("/work/main.py", "<module>", 1), ("/x/site-packages/feed.py", frame, 9)).work(waited_ms * 10**6)
        for line, kernel in enumerate(LAYERS):
            trace.at(("/work/main.py", "<module>", 2 + line)).launch(kernel, 100_000, 2000)
        trace.wait()
    analysis = hotwarp.json("analyze", trace.save(tmp_path / "t.hwtrace"))
    assert analysis["time"]["untraced_basis"] == "estimated"
    assert analysis["steady_state"]["untraced_median_ns"] > waited_ms * 10**6 + len(LAYERS) * 50_000


@pytest.mark.parametrize("waits", [False, True])
def test_a_graph_that_is_under_way_as_the_tracer_leaves_is_left_out(hotwarp, tmp_path, waits):
    trace = Trace()
    for step in range(41):
        trace.launch("decode", 10_000, 400_000 if step < 40 else 2 * 10**9, call="cudaGraphLaunch")
        trace.gpu_free = min(trace.gpu_free, trace.now + 400_000)
        if waits or step < 40:
            trace.wait()
    trace.record(DETACH, trace.now)
    analysis = hotwarp.json("analyze", trace.save(tmp_path / "t.hwtrace"))
    assert (analysis["time"]["kernel_ns"], analysis["warnings"]) == (40 * 400_000, [])
    assert analysis["steady_state"]["mean_ns"] == pytest.approx(411_000, rel=0.01)


def test_other_work_in_the_pause_is_not_taken_for_steps(hotwarp, tmp_path):
    path = run(tmp_path / "t.hwtrace", 10_000, 2000, other="embed")
    assert hotwarp.json("analyze", path)["steady_state"]["untraced_steps"] == 0
    assert "estimated from the tracer's usual cost" in hotwarp("analyze", path, "--detail").stdout


def test_windows_of_any_length_compare_by_their_steps(hotwarp, tmp_path):
    before = run(tmp_path / "before.hwtrace", 20_000, 18_000, pause=(20, 99), steps=30)
    after = run(tmp_path / "after.hwtrace", 10_000, 9000, pause=(41, 99), steps=50)
    comparison = hotwarp.json("compare", before, after)
    assert comparison["verdict"] == "improved"
    assert comparison["end_to_end"]["delta_pct"] == pytest.approx(-50, abs=1)


def test_windows_without_steps_do_not_compare(hotwarp, tmp_path):
    for name, gpu_ns in ("before", 9_000_000), ("after", 3_000_000):
        trace = Trace()
        trace.attach()
        trace.launch("solve", 10_000, gpu_ns)
        trace.wait()
        trace.save(tmp_path / f"{name}.hwtrace")
    comparison = hotwarp.json("compare", "before.hwtrace", "after.hwtrace")
    assert comparison["verdict"] == "inconclusive" and "Only a part" in comparison["reasons"][0]


@pytest.mark.parametrize(("gpu_ns", "is_flagged"), [(360_000, True), (3_800_000, False), (240_000, False)])
def test_a_kernel_that_tracing_lengthens_is_flagged(hotwarp, tmp_path, gpu_ns, is_flagged):
    trace = Trace()
    for _ in range(10):
        trace.launch("scale", 10_000, gpu_ns, blocks=393_216)
    trace.wait()
    analysis = hotwarp.json("analyze", trace.save(tmp_path / "t.hwtrace"))
    assert warned(analysis, "is about 8.8% of `scale`") == warned(analysis, "lengthens") == is_flagged

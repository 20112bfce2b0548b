"""hotwarp.profile, its timers and its statistics."""

import itertools
import json
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import hotwarp as hw
import pytest
from hotwarp import Timer, profile

ODD = "_a|b $x^$ <i>*"


class Solver:
    """Takes its time from a made-up clock, so that every figure is exact."""

    now_ns = 0

    def __init__(self, iteration_ms=2):
        self.frame, self.iteration_ms = 0, iteration_ms

    def spend(self, milliseconds):
        Solver.now_ns += milliseconds * 1_000_000

    def advance(self):
        self.frame += 1
        with Timer("assemble"):
            self.spend(1)
        with Timer("solve"):
            for _ in range(3):
                self.iterate()
        if self.frame % 2 == 0:
            with Timer(ODD):
                self.iterate()

    @Timer("iterate")
    def iterate(self):
        hw.count("iterations")
        self.spend(self.iteration_ms)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    monkeypatch.setattr(time, "perf_counter_ns", lambda: Solver.now_ns)


def test_session_times_only_the_profiled_frames():
    world = Solver()
    with profile.session(world, name="heat", output_dir="out") as s:
        s.advance(50)
        s.profile(10)
    assert world.frame == 60
    assert s.result["summary"] == "heat: 10 frames in 80 ms, 8 ms a frame"
    assert (s.result["wall_time"], s.result["steps"]) == (0.08, [("advance", 50), ("profile", 10)])
    analysis = hw.analyze("out/heat")
    assert analysis.time["span_ns"] == 80_000_000 and analysis.environment["settings"]["warmup_frames"] == "50"
    assert analysis.environment["settings"]["count.iterations"] == "3.5"
    stages = {stage["path"]: (stage["calls"], stage["host_ns"]) for stage in analysis.stages}
    assert stages["frame/solve/iterate"] == (30, 60_000_000) and stages[f"frame/{ODD}"] == (5, 10_000_000)
    assert "solve" in Path("out/heat/report/report.md").read_text()


def test_a_world_is_a_callable_or_advances():
    counter = itertools.count()
    assert profile.run(counter.__next__)["num_frames"] == next(counter) == 10
    calls = []
    both = type("World", (), {"advance": lambda _: calls.append("a"), "retrieve": lambda _: calls.append("r")})
    profile.run(both(), 1, warmup=1)
    assert calls == list("arar") and not list(Path().iterdir())
    for wrong in (3, None, Solver):
        with pytest.raises(TypeError, match="a world is"):
            profile.run(wrong)


def test_bad_plans_are_refused_before_any_frame():
    world = Solver()
    Path("taken/scene").mkdir(parents=True)
    Path("taken/scene/hotwarp.json").touch()
    for error, options in [
        (ValueError, {"num_frames": 0}),
        (ValueError, {"num_frames": -1}),
        (TypeError, {"num_frames": 2.5}),
        (ValueError, {"name": "../up", "output_dir": "out"}),
        (hw.HotwarpError, {"output_dir": "taken"}),
    ]:
        with pytest.raises(error):
            profile.run(world, **options)
    assert world.frame == 0


def test_a_failed_frame_leaves_no_result_and_no_open_scope():
    with pytest.raises(ZeroDivisionError), profile.session(Timer("divide")(lambda: 1 / 0), output_dir="out") as s:
        s.profile(1)
    with pytest.raises(RuntimeError, match="has a result once"):
        s.result  # noqa: B018
    assert not list(Path("out/scene").iterdir())
    assert profile.run(Solver(), 1)["stats"].names == ["frame", "assemble", "solve", "iterate"]


def test_threads_and_recursion():
    @Timer("descend")
    def descend(depth):
        Solver().spend(1)
        return depth and descend(depth - 1)

    def step():
        with Timer("main"):
            thread = threading.Thread(target=descend, args=[99])
            thread.start()
            thread.join()

    stats = profile.run(step, 1, output_dir="out")["stats"]
    assert stats.get_values("frame/descend") == stats.get_values("descend") == ([0], [0.1])
    assert max(map(len, hw.analyze("out/scene").stages["path_names"])) == 63


def test_results_load_and_compare():
    before = profile.run(Solver(), name="before", output_dir="out")
    assert profile.load_result("out")["timer_frames"] == before["timer_frames"]
    after = profile.run(Solver(1), 20, name="after", output_dir="out")
    loaded = profile.load_result("out/after")
    assert (loaded["summary"], loaded["stats"].num_frames) == (after["summary"], 20)
    with pytest.raises(hw.HotwarpError, match="several results"):
        profile.load_result("out")
    text = profile.compare("out/before", Path("out/after"), output_dir="diff")
    assert text.verdict == "improved" and Path("diff/comparison.md").read_text().startswith(text) and ".svg" not in text
    assert text.comparison.end_to_end["delta_ns"] == -3_500_000  # Per frame.
    assert profile.compare(loaded, profile.run(Solver())).verdict == "regressed"
    assert profile.compare(*(profile.run(Solver(), workload=size) for size in "ab")).verdict == "inconclusive"


def test_a_result_outlives_its_folder():
    before, after = (profile.run(Solver(ms), output_dir="out") for ms in (2, 1))
    text = profile.compare(before, after)
    assert text.verdict == "improved" and text.startswith("## after against before")


def test_load_result_reads_other_writers_and_names_damage():
    with pytest.raises(FileNotFoundError, match=r"no benchmark\.json"):
        profile.load_result(".")
    file = Path("benchmark.json")
    file.write_text('{"name": "cloth", "num_frames": 2, "wall_time": 1.5}', encoding="utf-16")
    assert profile.load_result(".")["wall_time"] == 1.5
    for text, message in (('{"schema_version": 2}', "newer hotwarp"), ('{"name', "damaged"), ("[]", "damaged")):
        file.write_text(text)
        with pytest.raises(hw.HotwarpError, match=message):
            profile.load_result(".")


def test_stats_by_name_path_and_counter():
    stats = profile.run(Solver(), 2)["stats"]
    assert stats.get_values("iterate") == ([0, 1], [0.006, 0.008])
    assert stats.get_values("frame/solve/iterate", "count") == ([0, 1], [3, 3])
    assert stats.get_values("iterations", "count") == ([0, 1], [3, 4])
    assert stats.to_markdown(["solve", ODD]).splitlines() == [
        r"| Frame | solve | \_a\|b \$x^\$ \<i\>\* |",
        "| ---: | ---: | ---: |",
        "| 0 | 6 ms | - |",
        "| 1 | 6 ms | 2 ms |",
    ]
    with pytest.raises(KeyError, match=r"the stages are .*assemble"):
        stats.to_markdown("solv")
    with pytest.raises(ValueError, match="metric"):
        stats.plot("solve", metric="time")


def test_charts():
    stats = profile.run(Solver(), 2)["stats"]
    axes = stats.plot(["iterate", ODD], metric="duration", output_path="charts/time.png").axes[0]
    assert list(axes.lines[0].get_ydata()) == [6, 8] and axes.get_ylabel() == "Time (ms)"
    assert [label.get_text() for label in axes.get_legend().get_texts()] == ["iterate", ODD]
    assert [bar.get_height() for bar in stats.plot("iterate", "count", "bar").axes[0].patches] == [3, 4]
    assert "assemble" in stats.profiler_heatmap("charts/sun.svg").svg == Path("charts/sun.svg").read_text()
    with pytest.raises(ValueError, match="SVG"):
        stats.profiler_heatmap("sun.png")
    with pytest.raises(hw.HotwarpError, match=r"systems\.json"):
        stats.system_dependency_graph(".")
    systems = [{"name": "Solver", "strong_deps": ["Mesh"]}, {"name": "Mesh", "strong_deps": []}]
    Path("systems.json").write_text(json.dumps({"sim_systems": systems}))
    assert "Mesh" in stats.system_dependency_graph(".").svg


def test_timers_reach_hotwarp_run(hotwarp):
    Path("loop.py").write_text(
        textwrap.dedent("""
        import hotwarp
        for step in range(5):
            with hotwarp.Frame(warm_up=step < 2), hotwarp.Timer("solve"):
                hotwarp.count("iterations", 7)
        """)
    )
    hotwarp("run", "--repeat", 1, "--warmup", 0, "--output", "out", "--", sys.executable, "loop.py")
    stats = profile.load_result("out")["stats"]
    assert stats.get_values("frame/solve", "count") == ([0, 1, 2], [1, 1, 1])
    assert stats.get_values("iterations", "count")[1] == [7, 7, 7]


def test_frames_wait_for_the_gpu_in_use():
    source = Path(__file__).parents[1] / "fakes" / "driver.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.1", source], check=True)
    script = """
        import ctypes, json
        from hotwarp import Timer, profile
        from hotwarp.profile._handover import _capture

        step = Timer("work")(lambda: print("work", flush=True))
        profile.run(step, 1, name="cpu", output_dir=".")
        driver = ctypes.CDLL("./libcuda.so.1")
        profile.run(step, 1, name="gpu", output_dir=".")
        profile.run(step, 1, sync_timers=True)
        _capture(step, 1)
        profile.run(lambda: setattr(ctypes.c_int.in_dll(driver, "fake_status"), "value", 700))
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True)
    device, stream = "wait for device 1", "wait for stream 0"
    assert done.stdout.splitlines() == [
        "work",
        *[device, "work", device],
        *[device, stream, "work", stream, device],
        *[device, "start on device 1", "work", device, "stop on device 1"],
        *[device, device],
    ]
    assert "CUDA error 700" in done.stderr
    assert hw.analyze("cpu").environment["gpu"] is None
    on_gpu = hw.analyze("gpu")
    assert (on_gpu.environment["gpu"], on_gpu.environment["cuda"]) == ("Made-up GPU 1", "12.4")
    assert "frame/(waiting for the GPU)" in on_gpu.stages["path"]


def test_a_timer_warns_that_it_misses_the_work_of_a_generator_or_a_coroutine():
    def batches():
        yield

    async def serve():
        pass

    for function in batches, serve:
        with pytest.warns(UserWarning, match="times only the call"):
            Timer("load")(function)

"""The timer header, as a user's project gets it from the installed package."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timer")
    for arguments in (
        ["-S", ROOT / "include", "-B", "package"],
        ["--install", "package", "--prefix", folder / "prefix"],
        ["-S", ROOT / "tests/timer", "-B", "user", f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}"],
        ["--build", "user"],
    ):
        done = subprocess.run(["cmake", *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return folder / "user/program"


def run(program, what, **variables):
    environment = {**os.environ, **{f"HOTWARP_TIMER_{name.upper()}": str(value) for name, value in variables.items()}}
    return subprocess.run([program, what], env=environment, capture_output=True, text=True, check=True)


def analyse(hotwarp, program, what):
    run(program, what, output=hotwarp.folder / what)
    return hotwarp.json("analyze", what)


def calls(analysis):
    return {stage["path"]: stage["calls"] for stage in analysis["stages"]}


def test_scopes_nest_across_libraries_and_leave_out_the_warm_up(hotwarp, program):
    analysis = analyse(hotwarp, program, "frames")
    assert calls(analysis) == {
        "frame": 3,
        "frame/solve": 3,
        "frame/solve/sleep": 3,
        "frame/solve/library": 3,
        "frame/solve/library/callback": 3,
    }
    assert analysis["environment"]["settings"]["warmup_frames"] == "2"
    assert analysis["environment"]["settings"]["count.iterations"] == "1"


def test_run_writes_a_tree_for_each_frame_in_seconds(hotwarp, program):
    record = hotwarp.json("run", "--repeat", 2, "--output", "result", "--", program, "frames")
    frames = json.loads((hotwarp.folder / "result/timer_frames.json").read_text())
    solves = [frame["children"][0]["children"][0] for frame in frames]
    assert [[child["name"] for child in solve["children"]] for solve in solves] == [
        ["sleep"],
        ["library", "sleep"],
        ["library", "sleep"],
    ]
    assert solves[2]["parent"] == "/GlobalTimer/frame"
    assert frames[2]["counters"] == {"iterations": 2}
    assert all(0.0099 < solve["duration"] < 9 for solve in solves)  # It sleeps for 10 ms.
    assert record["num_frames"] == 3
    assert "solve" in (hotwarp.folder / "result/report/report.md").read_text()


def test_a_gated_stage_is_sampled_in_every_process(hotwarp, program):
    options = "--repeat", 3, "--gate", 1e6, "--gate-stage", "sleep", "--against", f"{program} frames"
    (gate,) = hotwarp.json("run", *options, "--", program, "frames")["gates"]
    assert (gate["noise"], gate["baseline_samples"], gate["candidate_samples"]) == ("measured", 3, 3)
    assert gate["candidate"] > 9.9e6


def test_no_event_of_any_thread_is_lost(hotwarp, program):
    assert calls(analyse(hotwarp, program, "threads")) == {"frame": 1, "frame/pool": 1, "frame/worker": 80000}


def test_a_fork_repeats_nothing(hotwarp, program):
    assert calls(analyse(hotwarp, program, "forks")) == {"parent": 1, "child": 1}


def test_an_unfinished_frame_is_left_out(hotwarp, program):
    analysis = analyse(hotwarp, program, "exits")
    assert calls(analysis) == {"frame": 1}
    assert any("never ended" in warning for warning in analysis["warnings"])


def test_deep_recursion_is_folded(hotwarp, program):
    assert 1 < len(analyse(hotwarp, program, "recurses")["stages"]) <= 64


def test_waits_only_when_asked_and_never_in_a_capture(program, tmp_path):
    assert run(program, "waits").stdout == ""
    assert run(program, "waits", output=tmp_path / "events").stdout == ""
    waits = run(program, "waits", output=tmp_path / "events", mode="sync").stdout.splitlines()
    assert waits == ["wait 0"] * 2 + ["wait 7"] * 4


def test_throughput_runs_keep_timers_off(hotwarp, program):
    hotwarp("run", "--repeat", 2, "--warmup", 1, "--in-place", "--check", "wc -l >> waits", "--", program, "waits")
    assert (hotwarp.folder / "waits").read_text().split() == ["0", "0", "0", "6"]


def test_an_unwritable_file_does_not_stop_the_program(program, tmp_path):
    assert "timers are off" in run(program, "frames", output=tmp_path / "missing/events").stderr


def test_damaged_events(hotwarp, program):
    run(program, "threads", output=hotwarp.folder / "events")
    events = (hotwarp.folder / "events").read_bytes()
    assert "newer hotwarp" in hotwarp("analyze", "-", stdin=events[:8] + b"\2" + events[9:], status=2).stderr
    assert "damaged" in hotwarp("analyze", "-", stdin=events + b"x" * 100, status=2).stderr
    assert "cut short" in hotwarp("analyze", "-", stdin=events + events[:80]).stdout

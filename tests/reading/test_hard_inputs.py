"""Inputs that strain memory, and names that would drive a terminal."""

import json
import random
import re
import resource
import statistics
import subprocess

from test_manners import on_terminal

CODES = "\x1b]0;title\x07\x1b[2J\r\b\x9b"


def within_memory(hotwarp, megabytes, *args):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    return subprocess.run([hotwarp.binary, *args], cwd=hotwarp.folder, preexec_fn=limit, capture_output=True, text=True)


def write_frames(path, frames):
    nodes = [[{"name": name, "duration": ns / 1e9, "children": []} for name, ns in frame.items()] for frame in frames]
    path.write_text(json.dumps([{"name": "GlobalTimer", "children": stages} for stages in nodes]))


def test_a_name_for_each_frame_takes_little_memory(hotwarp, tmp_path):
    names = (str(number).translate(str.maketrans("0123456789", "ghijklmnop")) for number in range(12_000))
    write_frames(tmp_path / "frames.json", [{name: 1000} for name in names])
    done = within_memory(hotwarp, 400, "analyze", "--format", "json", "frames.json")
    assert json.loads(done.stdout)["time"]["span_ns"] == 12_000_000


def test_a_frame_without_a_stage_counts_as_zero(hotwarp, tmp_path):
    dice, shares = random.Random(1), {"rare": 0.02, "tenth": 0.1, "some": 0.3, "most": 0.8, "all": 1}
    frames = [{name: dice.randrange(1, 10**6) for name in shares if dice.random() < shares[name]} for _ in range(301)]
    write_frames(tmp_path / "frames.json", frames)
    stages = {stage["name"]: stage for stage in hotwarp.json("analyze", "frames.json")["stages"]}
    for name in shares:
        series = [frame.get(name, 0) for frame in frames]
        assert (stages[name]["host_ns"], stages[name]["median_ns"]) == (sum(series), statistics.median(series))
        spread = stages[name]["spread"]
        assert (spread["min_ns"], spread["p90_ns"]) == (min(series), sorted(series)[270])
        assert all(series[outlier["call"] - 1] == outlier["host_ns"] for outlier in spread["outliers"])
    assert stages["rare"]["spread"]["outliers"]


def test_a_decompressor_without_memory_says_so(hotwarp, tmp_path):
    """One stored block, in a frame that asks for a window of 128 MB."""
    (tmp_path / "frames.zst").write_bytes(b"\x28\xb5\x2f\xfd\x00\x88\x11\x00\x00[]")
    assert "out of memory" in within_memory(hotwarp, 64, "analyze", "frames.zst").stderr


def test_sqlite_without_memory_says_so(hotwarp, export, tmp_path):
    export.launch("k" * 60_000_000, 0, 10, 20)
    export.save(tmp_path / "trace.sqlite")
    assert "out of memory" in within_memory(hotwarp, 48, "analyze", "trace.sqlite").stderr


def test_no_control_code_reaches_a_message(hotwarp, export, tmp_path):
    export.range("step" + CODES, 0, 100)
    export.launch("kernel" + CODES, 0, 10, 20)
    trace = export.save(tmp_path / f"trace{CODES}.sqlite")
    for arguments in ([trace, "--range", "other"], [trace, "--kernel", "other"], ["求解" + CODES], ["--" + CODES]):
        said = hotwarp("analyze", *arguments, status=2).stderr
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", said)
    assert "求解" in hotwarp("analyze", "求解", status=2).stderr
    progress = on_terminal(["sh", "-c", '"$@" 2>&1 >/dev/null', "sh", hotwarp.binary, "analyze", trace], 400)
    assert "title" in progress and not re.search("[\x00-\x1f\x7f-\x9f]", progress.replace("\r\x1b[K", ""))

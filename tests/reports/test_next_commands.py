"""The commands that a report suggests run as they are printed."""

import json
import os
import random
import subprocess

from machine import HEAT, Machine
from test_run import ONCE
from test_secrets import result_folder


def calls_of(command):
    """The words that a shell gives each call of hotwarp."""
    script = "hotwarp() { printf '%s\\0' \"$@\" END; }; " + command
    return [call.split(b"\0")[:-1] for call in subprocess.check_output(["bash", "-c", script]).split(b"END\0")[:-1]]


def test_the_next_result_gets_a_free_name(hotwarp, tmp_path):
    for name, following in ("before", b"after"), ("after", b"change-2"), ("change-2", b"change-3"):
        result_folder(tmp_path / name, ["train"])
        profile, compare = calls_of(hotwarp.json("analyze", name)["findings"][0]["validation"])
        assert profile[profile.index(b"--output") + 1] == following
        assert compare == [b"compare", name.encode(), following]


def test_a_trace_outside_its_result_folder_is_compared_alone(hotwarp, data):
    trace = data / "workloads/wide_mlp.hwtrace.zst"
    profile, compare = calls_of(hotwarp.json("analyze", trace)["findings"][0]["validation"])
    assert b"--like" not in profile and compare == [b"compare", bytes(trace), b"after"]


def test_a_finding_about_the_whole_run_is_checked_on_the_whole_run(hotwarp, tmp_path):
    result_folder(tmp_path / "before", ["train"])
    profile, compare = calls_of(hotwarp.json("analyze", "before", "--whole-run")["findings"][0]["validation"])
    assert b"--whole-run" in profile and compare == [b"compare", b"before", b"after", b"--whole-run"]


def test_any_arguments_come_back_as_the_same_bytes(hotwarp, tmp_path):
    pieces = [b"\n", b"\t", b"\xff", b"\xc3", "é".encode(), b"\xc2\x85", b"'", b'"', b"\\", b"$x", b"`", b"  ", b"7"]
    choose = random.Random(1).choices
    words = [b"".join(choose(pieces, k=length % 6)) for length in range(60)]
    machine = Machine(hotwarp)
    program = [*machine.program(HEAT), *map(os.fsdecode, words)]
    hotwarp("profile", "--no-accesses", "--min-share", 0, "--output", "out", "--", *program, env=machine.env)
    command = hotwarp.json("analyze", "out", "--min-share", 0)["findings"][0]["validation"]
    assert calls_of(command)[0][-len(words) :] == words
    for name in ("text", "md"):
        assert command in hotwarp("analyze", "out", "--min-share", 0, "--detail", "--format", name).stdout
    assert len(json.loads((tmp_path / "out/hotwarp.json").read_text())["environment"]["program"]) == len(program)


def test_a_benchmarks_arguments_keep_their_bytes(hotwarp):
    hotwarp("run", *ONCE, "--output", "out", "--", "true", os.fsdecode(b"caf\xe9\n"))
    assert r"true $'caf\351\n'" in hotwarp("analyze", "out", "--detail").stdout


def test_two_results_compare(hotwarp):
    """Only the kernels' times are judged, since the made-up GPU sets those, and the machine's load the rest."""
    machine = Machine(hotwarp)
    machine.run(HEAT, "--min-share", 0, "--output", "before")
    machine.run(HEAT.replace("10_000_000", "1_000_000"), "--output", "after", "--like", "before")
    assert machine.ncu("--metrics")[0] == machine.ncu("--metrics")[1]
    comparison = hotwarp.json("compare", "--whole-run", "before", "after", status=None)
    assert [fact for fact in comparison["parity"] if fact["status"] == "differs"] == []
    assert (comparison["kernels"][0]["name"], comparison["kernels"][0]["delta_ns"]) == ("diffuse", -144_000_000)

"""`hotwarp list` and `run`. No test depends on a time: verdicts rest on figures that the programs print."""

import hashlib
import json
import os
import subprocess

import pytest


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def make_tree(root, rate=100, **changes):
    script(root / "bin/solve", f'echo "$(basename "$PWD") $* $MODE ${{DEBUG-unset}}" >> log; echo "rate: {rate} GB/s"')
    (root / "work").mkdir(exist_ok=True)
    (root / "mesh.obj").write_text("v 0 0 0")
    entry = {
        "name": "solve",
        "description": "A solver",
        "entrypoint": "bin/solve",
        "workingDirectory": "work",
        "arguments": ["--frames={frames}"],
        "defaultFrames": 20,
        "quickFrames": 2,
        "requiredPaths": ["bin/solve", "mesh.obj"],
        "environment": {"MODE": "fast"},
        "unsetEnvironment": ["DEBUG"],
        "metadataOutput": "output/solve.json",
    }
    entries = [
        entry | changes,
        entry | {"name": "variant", "arguments": ["variant", "{frames}"], "baseline": "solve"},
        entry | {"name": "unbuilt", "entrypoint": "bin/missing"},
    ]
    (root / "benchmarks").mkdir(exist_ok=True)
    (root / "benchmarks/manifest.json").write_text(json.dumps({"schemaVersion": 1, "benchmarks": entries}))
    return root


ONCE = "--repeat", 1, "--warmup", 0


def test_list(hotwarp, tmp_path):
    assert "--tree" in hotwarp("list", status=2).stderr
    make_tree(tmp_path)
    listed = hotwarp.json("list")["benchmarks"]
    assert [(entry["name"], entry["missing"]) for entry in listed] == [
        ("solve", []),
        ("variant", []),
        ("unbuilt", ["bin/missing"]),
    ]
    assert "bin/missing" in hotwarp("run", "unbuilt", status=2).stderr
    assert "Did you mean solve" in hotwarp("run", "solv", status=2).stderr


def test_the_projects_own_manifest_has_the_cpu_as_baseline(hotwarp, data):
    listed = hotwarp.json("list", "--tree", data.parent.parent)["benchmarks"]
    assert {entry["name"]: entry["baseline"] for entry in listed}["vector-add-many-blocks"] == "vector-add-cpu"


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"metadataOutput": "../outside.json"}, "outside the working tree"),
        ({"entrypoint": "/bin/true"}, "outside the working tree"),
        ({"arguments": "x"}, "list of strings"),
        ({"defaultFrames": 0}, "above 0"),
        ({"name": "variant"}, "two benchmarks"),
        ({"baseline": "nothing"}, "not listed"),
    ],
)
def test_a_bad_manifest_is_refused_but_blocks_no_command(hotwarp, tmp_path, change, says):
    make_tree(tmp_path, **change)
    assert says in hotwarp("list", status=2).stderr
    hotwarp("run", *ONCE, "--", "true")


def test_an_entry_runs_as_declared_and_leaves_its_record(hotwarp, tmp_path):
    tree = make_tree(tmp_path / "tree")
    options = "--tree", "tree", "--repeat", 3, "--warmup", 2, "--frames", 7, "--in-place", "--output", "out"
    record = hotwarp.json("run", "solve", *options, env={"DEBUG": "1"})
    assert (tree / "work/log").read_text() == "work --frames=7 fast unset\n" * 5
    assert (record["num_frames"], len(record["process_wall_times"])) == (7, 3)
    assert record["metrics"] == {"rate": {"unit": "GB/s", "values": [100, 100, 100]}}
    assert [file["sha256"] for file in record["provenance"]["after"]["inputs"]] == [
        hashlib.sha256(b"v 0 0 0").hexdigest()
    ]
    for path in (tmp_path / "out/benchmark.json", tree / "output/solve.json"):
        assert json.loads(path.read_text()) == record
    assert "100 GB/s" in (tmp_path / "out/report/report.md").read_text()
    assert hotwarp.json("analyze", "out")["time"]["basis"] == "wall"


def test_sides_alternate_in_order(hotwarp, tmp_path):
    script(tmp_path / "say it", 'printf %s "$1" >> order')
    result = hotwarp.json(
        "run", "--in-place", "--repeat", 4, "--against", "'./say it' A", "--output", "out", "--", "./say it", "B"
    )
    assert (tmp_path / "order").read_text() == "AB" + "ABBAABBA"
    assert result["end_to_end"]["interleaved"] and result["controlled"]
    assert hotwarp.json("compare", "out/baseline", "out")["end_to_end"] == result["end_to_end"]


def test_the_gate_samples_until_it_is_decided(hotwarp, tmp_path):
    make_tree(tmp_path / "old", rate=100), make_tree(tmp_path / "new", rate=90)
    gate = "--gate", 5, "--gate-metric", "rate"
    slower = hotwarp.json("run", "solve", "--tree", "new", "--against-tree", "old", *gate, status=1)["gates"][0]
    assert (slower["delta_pct"], slower["candidate_samples"]) == (pytest.approx(-10), 4)
    assert hotwarp.json("run", "solve", "--tree", "old", "--against-tree", "new", *gate)["verdict"] == "improved"
    assert hotwarp.json("run", "variant", "--tree", "old", "--ignore", "^log$", *gate)["verdict"] == "unchanged"
    assert "needs a baseline" in hotwarp("run", "solve", "--tree", "old", *gate, status=2).stderr


def test_the_budget_ends_an_undecided_series(hotwarp, tmp_path):
    script(tmp_path / "wild", 'echo >> runs; echo "time: $(($(wc -l < runs) % 2 * 150 + 50)) ms"')
    options = "--in-place", "--budget", 0, "--gate-metric", "time", "--against", "echo time: 100 ms"
    result = hotwarp.json("run", *options, "--", "./wild", status=3)
    assert (result["verdict"], result["gates"][0]["candidate_samples"]) == ("inconclusive", 3)


def test_unknown_frames_are_not_one_frame(hotwarp, tmp_path):
    make_tree(tmp_path)
    assert hotwarp.json("run", "solve", *ONCE, "--against", "true")["per_step"] is None


def test_changed_files_make_it_inconclusive(hotwarp, tmp_path):
    (tmp_path / "input").write_text("")
    script(tmp_path / "spoil", "echo more >> input")
    result = hotwarp.json("run", *ONCE, "--input", "input", "--against", "true", "--gate", 5, "--", "./spoil", status=3)
    assert result["controlled"] is False and "input changed" in result["warnings"][0]
    script(tmp_path / "rebuilt", 'echo "#" >> "$0"')
    assert hotwarp.json("run", *ONCE, "--", "./rebuilt")["provenance"]["changed"] == [str(tmp_path / "rebuilt")]


def test_other_inputs_make_it_inconclusive(hotwarp, tmp_path):
    make_tree(tmp_path / "old"), make_tree(tmp_path / "new")
    (tmp_path / "new/mesh.obj").write_text("smaller")
    done = hotwarp("run", "solve", *ONCE, "--tree", "new", "--against-tree", "old", "--gate", 5, status=3)
    assert "The input data differs" in done.stdout


def test_failures_name_the_run_and_keep_the_old_result(hotwarp, tmp_path):
    hotwarp("run", *ONCE, "--output", "out", "--against", "true", "--", "true")
    before = (tmp_path / "out/benchmark.json").read_text()
    assert "--overwrite" in hotwarp("run", "--output", "out", "--", "true", status=2).stderr
    replace = "run", "--output", "out", "--overwrite"
    said = hotwarp(*replace, "--", "sh", "-c", "echo oops; exit 7", status=4).stderr
    assert "status 7 in warm-up run 1" in said and "oops" in said
    assert "is wrong" in hotwarp(*replace, "--check", "grep -q right", "--", "echo", "wrong", status=4).stderr
    assert "out of time" in hotwarp(*replace, "--timeout", 0.05, "--", "sleep", "20", status=4).stderr
    assert "no program" in hotwarp(*replace, "--", "./missing", status=4).stderr
    assert (tmp_path / "out/benchmark.json").read_text() == before
    record = hotwarp.json(*replace, *ONCE, "--check", "LC_ALL=C grep -q right", "--", "echo", "right")
    assert record["environment"]["check"] == "passed"
    assert not (tmp_path / "out/baseline/benchmark.json").exists()


def test_debug_builds_are_refused(hotwarp, tmp_path):
    (tmp_path / "main.c").write_text("int main() { return 0; }")
    for name, flags in (("debug", ["-g"]), ("optimised", ["-g", "-O2"])):
        subprocess.run(["gcc", *flags, "main.c", "-o", name], cwd=tmp_path, check=True)
    assert "--allow-debug" in hotwarp("run", "--", "./debug", status=2).stderr
    assert "debug build" in hotwarp("run", *ONCE, "--allow-debug", "--", "./debug").stdout
    runtime = hotwarp.json("run", *ONCE, "--", "./optimised")["provenance"]["before"]["runtime"]
    assert any("libc" in file["path"] for file in runtime)
    script(tmp_path / "build/bin/program", "")
    (tmp_path / "build/CMakeCache.txt").write_text("CMAKE_BUILD_TYPE:STRING=debug\n")
    assert "CMakeCache.txt" in hotwarp("run", "--", "build/bin/program", status=2).stderr


@pytest.mark.parametrize(
    ("name", "flags", "status"),
    [("solver", ["-O2", "-O0"], 2), ("solver", ["-O0", "-O2"], 0), ("julia_set", [], 2), ("python3.13t", [], 0)],
)
def test_the_last_level_counts_and_only_an_interpreter_may_be_a_debug_build(hotwarp, tmp_path, name, flags, status):
    (tmp_path / "main.c").write_text("int main() { return 0; }")
    subprocess.run(["gcc", "-g", *flags, "main.c", "-o", name], cwd=tmp_path, check=True)
    assert ("debug build" in hotwarp("run", *ONCE, "--", f"./{name}", status=status).stderr) == (status == 2)


def test_the_commit_and_its_state(hotwarp, tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    make_tree(tmp_path)
    git("init"), git("add", "."), git("commit", "-m", "Start")
    environment = hotwarp.json("run", "solve", *ONCE)["environment"]
    assert (environment["commit"], environment["dirty"]) == (git("rev-parse", "HEAD"), "no")
    (tmp_path / "mesh.obj").write_text("edited")
    assert hotwarp.json("run", "solve", *ONCE)["environment"]["dirty"] == "yes"


def test_throttling_and_other_users_are_flagged(hotwarp, tmp_path):
    gpu = "0, GPU-1, NVIDIA H100, 9.0, 81559, 900, 1980, 2619, 90, $mask, 580.65"
    body = f'mask=0x0; test -e ran && mask=0x20\ncase $1 in --query-gpu*) echo "{gpu}";; --query-c*) echo GPU-1;; esac'
    tools = script(tmp_path / "tools/nvidia-smi", body).parent
    done = hotwarp("run", *ONCE, "--", "touch", "ran", env={"PATH": f"{tools}:{os.environ['PATH']}"})
    assert "thermal slowdown" in done.stdout and "1 other process" in done.stdout


def test_printed_metrics(hotwarp, tmp_path):
    lines = (
        "Bandwidth: 1,234.5 GB/s\nloss = 3\nloss = -2.5e-3\nstarted: 12:30\nversion: 1.2.3\nnote: none\ntime:7ms\r\n"
    )
    (tmp_path / "lines").write_text(lines)
    assert hotwarp.json("run", *ONCE, "--", "cat", "lines")["metrics"] == {
        "Bandwidth": {"unit": "GB/s", "values": [1234.5]},
        "loss": {"unit": "", "values": [-0.0025]},
        "time": {"unit": "ms", "values": [7]},
    }


def test_commands_keep_their_words(hotwarp, tmp_path):
    script(tmp_path / "words", 'printf "[%s]" "$X" "$@" >> seen')
    against = r"""X=1 ./words "a b" '$c' d\ e '' {frames}"""
    hotwarp("run", *ONCE, "--frames", 3, "--input", "words", "--against", against, "--", "./words", "--repeat", "$f")
    assert (tmp_path / "seen").read_text() == "[1][a b][$c][d e][][3]" + "[][--repeat][$f]"
    assert "not closed" in hotwarp("run", "--against", "a 'b", "--", "true", status=2).stderr
    assert "no effect" in hotwarp("run", "--frames", 3, "--", "true", status=2).stderr


def test_several_names_each_get_a_folder(hotwarp, tmp_path):
    make_tree(tmp_path)
    results = hotwarp.json("run", "solve", "variant", *ONCE, "--quick", "--alone", "--output", "out")
    assert [(record["name"], record["num_frames"]) for record in results] == [("solve", 2), ("variant", 2)]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["solve", "variant"]

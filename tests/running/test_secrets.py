"""No report and no message holds a likely secret, and a result is for its owner's eyes."""

import json
import os
import shutil
import subprocess
import tarfile

import pytest
from exports import MS
from hwtrace import Trace
from machine import HEAT, Machine
from test_run import ONCE, make_tree

SECRET = "madeUp" + "42"
TOKEN = "hf_" + SECRET + "a" * 26
FORMATS = "text", "brief", "md", "json", "csv", "html"


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def files_with_secret(folder):
    return [path.name for path in folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def open_to_others(folder):
    return [path.name for path in [folder, *folder.rglob("*")] if path.stat().st_mode & 0o077]


def every_report(hotwarp, *inputs):
    runs = [hotwarp("analyze", *inputs, "--detail", "--format", name, "--output", "reports") for name in FORMATS]
    runs.append(hotwarp("compare", inputs[0], inputs[0], "--detail", "--output", "reports", status=None))
    said = "".join(done.stdout + done.stderr for done in runs)
    assert SECRET not in said and files_with_secret(hotwarp.folder / "reports") == []
    return said


def result_folder(folder, program):
    """As an earlier release stored it, with nothing hidden."""
    trace = Trace()
    trace.source("train.py", f"import hub\nTOKEN = '{SECRET}'\nrun(hub.load(token='{SECRET}'), eos_token='</s>')\n")
    for _ in range(20):
        trace.at(("train.py", "<module>", 3)).work(5 * MS)
        trace.launch("step", 10_000, MS)
        trace.wait()
    folder.mkdir()
    trace.save(folder / "timeline.hwtrace")
    command = " ".join(program)
    environment = {"program": program, "capture_commands": [command], "settings": {"workload": command}}
    manifest = {"schema": "hotwarp.result/1", "command": "profile", "environment": environment}
    manifest |= {"files": [{"path": "timeline.hwtrace", "role": "timeline"}], "warnings": [f"It ran {command}"]}
    (folder / "hotwarp.json").write_text(json.dumps(manifest))
    return folder


def test_a_profile_stores_and_prints_none(hotwarp, tmp_path):
    machine = Machine(hotwarp)
    program = machine.program(f"HF_TOKEN = '{TOKEN}'\npassword = '{SECRET}'" + HEAT)
    done = hotwarp("profile", "--no-accesses", "--output", "out", "--", *program, "--api-key", SECRET, env=machine.env)
    assert SECRET not in done.stdout + done.stderr
    assert files_with_secret(tmp_path / "out") == open_to_others(tmp_path / "out") == []
    assert hotwarp.json("analyze", "out")["environment"]["program"][-2:] == ["--api-key", "<hidden>"]


def test_an_earlier_releases_result_is_reported_without_them(hotwarp, tmp_path):
    result_folder(tmp_path / "old", ["python", "train.py", f"--token={SECRET}", "--max-tokens", "20"])
    said = every_report(hotwarp, "old")
    assert "run(hub.load(token='<hidden>'), eos_token='</s>')" in said and "--max-tokens 20" in said
    assert SECRET not in hotwarp("export", "old").stdout
    hotwarp("reduce", "old", "--output", "summaries")
    assert files_with_secret(tmp_path / "summaries") == []
    (summary,) = (tmp_path / "summaries").iterdir()
    summary.write_text(summary.read_text().replace("<hidden>", SECRET))
    every_report(hotwarp, summary)


def test_an_old_and_a_new_result_have_the_same_command(hotwarp, tmp_path):
    for name, key, size in ("old", SECRET, "1"), ("new", "<hidden>", "1"), ("larger", "<hidden>", "2"):
        result_folder(tmp_path / name, ["train", "--api-key", key, "--size", size])
    for name, status in ("new", "matches"), ("larger", "differs"):
        parity = {fact["name"]: fact["status"] for fact in hotwarp.json("compare", "old", name, status=None)["parity"]}
        assert parity["arguments"] == parity["workload"] == status


def test_trials_store_and_print_none(hotwarp, tmp_path):
    machine = Machine(hotwarp)
    program = machine.program("if sys.argv[1] == 'bad': sys.exit(f'Error: refused {sys.argv[2:]}')" + HEAT)
    flags = "--timeline-only", "--set", "MODE=good,bad", "--output", "out"
    done = hotwarp("try", *flags, "--", *program, "{MODE}", "--token", SECRET, env=machine.env)
    assert "'--token', '<hidden>'" in done.stdout and SECRET not in done.stdout + done.stderr
    assert [name for name in files_with_secret(tmp_path / "out") if not name.endswith(".log")] == []
    assert open_to_others(tmp_path / "out") == []


def test_old_trials_are_reported_without_them(hotwarp, data, tmp_path):
    folder = result_folder(tmp_path / "old", ["python", "train.py"])
    shutil.copy(data / "workloads/wide_mlp.hwtrace.zst", folder / "timeline.hwtrace")
    said = f"refused https://me:{SECRET}@hub/model"
    trial = {"outcome": "crashed", "reason": said, "results_text": said, "knobs": {"API_KEY": SECRET}}
    tried = [trial | {"name": name} for name in ("tf32", "autocast")]
    trials = {"schema": "hotwarp.trials/1", "program": ["train", "--token", SECRET], "trials": tried}
    (folder / "trials.json").write_text(json.dumps(trials))
    manifest = json.loads((folder / "hotwarp.json").read_text())
    manifest["files"].append({"path": "trials.json", "role": "trials"})
    (folder / "hotwarp.json").write_text(json.dumps(manifest))
    assert "me:<hidden>@hub" in every_report(hotwarp, "old")


def test_other_tools_files_are_reported_without_them(hotwarp, export, data, tmp_path):
    export.launch("step", 0, MS, 2 * MS)
    for name, value in ("COMMAND", "train"), ("ARGUMENT_0", "--api-key"), ("ARGUMENT_1", SECRET):
        export.add("META_DATA_CAPTURE", name=f"PROCESS_0:{name}", value=value)
    assert "<hidden>" in every_report(hotwarp, export.save(tmp_path / "t.sqlite"))
    (tmp_path / "paste.txt").write_text(f"$ ncu ./heat --token {SECRET}\n" + (data / "heat-slow.txt").read_text())
    assert "<hidden>" in every_report(hotwarp, "paste.txt")
    (tmp_path / "benchmark.json").write_text(
        json.dumps({"num_frames": 1, "wall_time": 1, "command": ["sim", TOKEN], "environment": {"MY_TOKEN": SECRET}})
    )
    assert "<hidden>" in every_report(hotwarp, "benchmark.json")


def test_the_lines_of_kernels_are_reported_without_them(hotwarp, data, tmp_path):
    (tmp_path / "heat.cu").write_text(f'__global__ void diffuse(float* x) {{  // password="{SECRET}"\n}}\n')
    assert "<hidden>" in every_report(hotwarp, data / "heat-slow.sqlite", "--source", ".")
    with tarfile.open(data / "patterns/chain.tar.xz") as archive:
        archive.extractall(tmp_path / "chain")
    (file,) = (tmp_path / "chain").rglob("accesses.json")
    file.write_text(file.read_text().replace('"text": "', f'"text": "/* {TOKEN} */ '))
    assert "<hidden>" in every_report(hotwarp, file.parent)


def test_a_benchmark_stores_and_prints_none(hotwarp, tmp_path):
    make_tree(tmp_path, arguments=["--password", SECRET], environment={"WANDB_API_KEY": SECRET})
    for words in ["solve"], ["--against", f"true --token={SECRET}", "--", "sh", "-c", f"HF_TOKEN={SECRET} true"]:
        done = hotwarp("run", *ONCE, "--detail", *words, env={"UNRELATED": SECRET})
        assert SECRET not in done.stdout + done.stderr
    assert files_with_secret(tmp_path / "hotwarp-results") == files_with_secret(tmp_path / "output") == []
    assert [open_to_others(folder) for folder in (tmp_path / "hotwarp-results").iterdir()] == [[], []]
    assert SECRET not in hotwarp("list", "--format", "json").stdout


def test_an_error_quotes_none(hotwarp, tmp_path):
    program = "sh", "-c", 'echo "unknown: $*"; exit 1', "sh", "--api-key", SECRET
    said = hotwarp("run", *ONCE, "--", *program, status=4, env={"HOTWARP_OUTCOME_FILE": "outcome.json"}).stderr
    assert said.count("--api-key <hidden>") == 2 and files_with_secret(tmp_path) == []


def test_a_suggested_command_runs_only_once_the_secret_is_put_back(hotwarp, tmp_path):
    result_folder(tmp_path / "old", ["train", f"--token={SECRET}"])
    script = 'hotwarp() { echo "$*"; }; ' + hotwarp.json("analyze", "old")["findings"][0]["validation"]
    refused = subprocess.run(["sh", "-c", script], capture_output=True, text=True)
    assert refused.returncode != 0 and refused.stdout == "" and "HIDDEN_1" in refused.stderr
    assert "-- train --token=a b\n" in subprocess.check_output(["sh", "-c", "HIDDEN_1='a b'; " + script], text=True)


def test_the_users_own_folder_keeps_its_mode_and_gets_private_files(hotwarp, tmp_path):
    machine, out = Machine(hotwarp), tmp_path / "out"
    out.mkdir()
    for _ in range(2):
        machine.run(HEAT + "open('mine', 'w')", "--output", "out", "--overwrite")
        assert open_to_others(out) == ["out"]
    hotwarp("run", *ONCE, "--against", "true", "--output", "out", "--overwrite", "--", "true")
    assert open_to_others(out) == ["out"]
    hotwarp("analyze", "out", "--output", "shared")
    modes = [(tmp_path / name).stat().st_mode & 0o777 for name in ("mine", "shared", "shared/report.html")]
    assert modes == [0o644, 0o755, 0o644]

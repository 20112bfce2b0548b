"""A change counts only if the results are the same, in `run`, `compare` and `try`."""

import json
import os
import signal
import subprocess
import time

import pytest
from machine import Machine
from real_pytorch import NEWEST, OLDEST, on_each_pytorch
from test_run import script
from test_schemas import check
from test_try import LOOP, attempt

TWICE = "--repeat", 2, "--warmup", 0


@pytest.fixture
def machine(hotwarp):
    return Machine(hotwarp)


def test_a_candidate_with_other_results_fails_the_gate_unless_that_is_meant(hotwarp, tmp_path):
    script(tmp_path / "old", "echo time: 9 ms; echo Max error: 0")
    script(tmp_path / "new", "echo time: 3 ms; echo Max error: 7")
    words = "run", "--repeat", 3, "--gate-metric", "time", "--against", "./old"
    result = check(hotwarp.json(*words, "--output", "out", "--", "./new", status=3), "comparison")
    assert (result["verdict"], result["results"]["summary"]) == ("inconclusive", "`Max error` is 7, not 0")
    assert (
        "Fix the change until the results agree"
        in hotwarp("compare", "out/baseline", "out", "--format", "brief").stdout
    )
    meant = hotwarp.json(*words, "--allow-different-results", "--", "./new")
    assert (meant["verdict"], meant["results"]["outcome"]) == ("improved", "differ")
    assert hotwarp.json(*words, "--ignore", "^Max", "--", "./new")["results"]["outcome"] == "unchecked"
    assert hotwarp.json(*words, "--check", "true", "--", "./new")["results"]["summary"] == "--check passes"
    assert "(" in hotwarp(*words, "--ignore", "(", "--", "./new", status=2).stderr


@pytest.mark.parametrize("place", [[], ["--in-place"]])
@pytest.mark.parametrize(
    ("writes", "outcome", "summary"),
    [
        ("echo 1.234571 > out/u.txt", "agree", "out/u.txt"),
        ("echo 1.3 > out/u.txt", "differ", "is 1.3, not 1.234567"),
        ("true", "differ", "out/u.txt is not written"),
    ],
)
def test_files_are_results(hotwarp, tmp_path, place, writes, outcome, summary):
    (tmp_path / "out").mkdir()
    script(tmp_path / "old", "sleep 0.02; echo 1.234567 > out/u.txt; date +%N > run-$$.log; sleep 0.02")
    script(tmp_path / "new", f"sleep 0.02; {writes}; date +%N > run-$$.log; sleep 0.02")
    results = hotwarp.json("run", "--repeat", 3, *place, "--against", "./old", "--", "./new")["results"]
    assert results["outcome"] == outcome and summary in results["summary"]


def test_first_steps_are_recorded_with_an_empty_tmpdir(hotwarp, tmp_path):
    write = r"printf 'tensor\tloss\t0\tx\t1 1\n' > $HOTWARP_NOTES/first-steps-1"
    script(tmp_path / "model", f"case $HOTWARP_NOTES in /tmp/*) {write};; esac")
    done = hotwarp("run", *TWICE, "--against", "./model", "--", "./model", env={"TMPDIR": ""})
    assert done.stderr.count("Recording the first steps") == 2


def test_the_middle_of_a_long_output_counts(hotwarp):
    against = "--against", "sh -c 'seq 50000; echo sum 7.731'"
    results = hotwarp.json("run", *TWICE, *against, "--", "sh", "-c", "seq 50000 | sed 20000d; echo sum 7.731")[
        "results"
    ]
    assert results["outcome"] == "differ"


def test_ctrl_c_keeps_the_rounds_so_far(hotwarp, tmp_path):
    script(tmp_path / "slow", "echo >> runs; [ $(wc -l < runs) = 5 ] && touch late && sleep 100; true")
    words = "run", "--in-place", "--warmup", "0", "--output", "out", "--against", "./slow", "--", "./slow"
    with subprocess.Popen([hotwarp.binary, *words], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "late").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "The runs so far are in out" in process.stderr.read() and process.wait() == 4
    assert len(json.loads((tmp_path / "out/benchmark.json").read_text())["process_wall_times"]) == 2
    assert hotwarp.json("compare", "out/baseline", "out", "--gate", 5, status=3)["verdict"] == "inconclusive"


def solver(ms, ending):
    return "print('dt 6.173e-4', flush=True)" + LOOP.format(f"launch(DIFFUSE, {ms} * 10**6)") + ending


def test_two_profiles_have_their_results_compared(machine, hotwarp):
    def compared(ending, *flags):
        machine.run(solver(3, ending), "--timeline-only", "--output", "after", "--overwrite", *flags)
        result = check(hotwarp.json("compare", "before", "after"), "comparison")
        return result["verdict"], result["results"]["outcome"]

    machine.run(solver(9, "print('energy 7.731')"), "--timeline-only", "--output", "before")
    assert compared("print('energy 7.731')") == ("improved", "agree")
    assert compared("print('energy 7.912')") == ("inconclusive", "differ")
    assert compared("print('energy 7.912')", "--no-results") == ("improved", "unchecked")
    machine.run(solver(9, ""), "--timeline-only", "--output", "before", "--overwrite")
    assert compared("") == ("improved", "unchecked")  # `dt` came before the first kernel.


def test_run_takes_nothing_that_comes_before_the_first_kernel_for_a_result(machine, hotwarp):
    def judged(ending):
        program = machine.program(solver(1, ending))
        words = "run", *TWICE, "--against", " ".join(program), "--", *program
        return hotwarp.json(*words, env=machine.env)["results"]["outcome"]

    assert (judged(""), judged("print('energy 7.731')")) == ("unchecked", "agree")


def test_a_block_size_that_the_program_prints_is_no_result(machine, hotwarp):
    for name, block in ("a", 64), ("b", 256):
        source = f"start(); cupti.fake_launch(b'k', 99, {block}, 9000); wait(); print('threads {block}, sum 7.731')"
        program = [*machine.program(source)[:-1], f"{name}.py"]
        (hotwarp.folder / "program.py").rename(hotwarp.folder / program[-1])
        hotwarp("profile", "--timeline-only", "--output", name, "--", *program, env=machine.env)
    words = "run", *TWICE, "--against", " ".join(program).replace("b.py", "a.py"), "--", *program
    for results in hotwarp.json(*words, env=machine.env)["results"], hotwarp.json("compare", "a", "b")["results"]:
        assert (results["outcome"], results["ignored"]) == ("agree", ["`threads` (a launch's shape)"])


def test_of_a_log_that_grows_only_the_runs_own_lines_count(machine, hotwarp):
    for name in ("before", "after"):
        source = solver(3, "print('energy 7.731', file=open('log', 'a'))")
        machine.run(source, "--timeline-only", "--duration", "100", "--output", name)
        for number in range(300):  # A checkout comes between the two runs.
            (machine.folder / f"{number}.cu").touch()
            os.utime(machine.folder / f"{number}.cu", (0, (machine.folder / "log").stat().st_mtime + 0.001))
    assert hotwarp.json("compare", "before", "after")["results"]["summary"] == "`energy` in log unchanged"


def test_stored_outputs_hold_no_secret_and_damage_is_named(machine, hotwarp):
    key = "hf_" + "MADEUP" * 6
    machine.run(solver(3, f"print('{key}'); open('notes', 'w').write('{key}')"), "--timeline-only", "--output", "a")
    stored = machine.folder / "a/outputs.json"
    assert '"notes"' in stored.read_text() and "MADEUP" not in stored.read_text()
    stored.write_text(stored.read_text()[:200])
    assert "outputs.json is damaged" in hotwarp("compare", "a", "a", status=2).stderr


def test_a_trial_that_was_stopped_runs_to_its_answer(machine):
    source = "ms = int(sys.argv[1])" + LOOP.replace("12", "30").format(
        "launch(DIFFUSE, ms * 10**6); print('t', 1.37**step); os.system('sleep 0.03')"
    )
    source += "print('energy', 9.913 if ms == 20 else 7.731)"
    result = attempt(machine, source, "--set", "MS=90,20,30", "--steps", "5", "--budget", "900", arguments=["{MS}"])
    assert [(one["outcome"], one["results"]) for one in result["trials"]] == [
        ("different_results", "differ"),
        ("faster", "agree"),
    ]


TRAINING = """\
import sys, torch
from torch import nn
edit = open("edit").read()
class Noisy(torch.utils.data.Dataset):
    def __len__(self): return 64
    def __getitem__(self, i): return torch.randn(32) + i / 64
model = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Dropout(0.3), nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 32))
optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
run = torch.compile(model, backend="aot_eager") if edit == "compile" else model
workers = {"num_workers": 1, "multiprocessing_context": "fork"} if "workers" in edit else {}
for batch in torch.utils.data.DataLoader(Noisy(), 16, shuffle=True, **workers):
    for part in batch.chunk(2)[: 1 if "skip" in edit else 2]:
        with torch.autocast("cpu", torch.bfloat16, enabled="autocast" in edit), torch.set_grad_enabled(TRAINS):
            loss = (run(part) - part).square().mean() / 2
        if TRAINS: loss.backward()
    optimiser.step(), optimiser.zero_grad()
"""


def judged(hotwarp, python, source, edit, *flags):
    for name, text in (("old", ""), ("new", edit)):
        (hotwarp.folder / name).mkdir()
        (hotwarp.folder / name / "train.py").write_text(source)
        (hotwarp.folder / name / "edit").write_text(text)
    words = "--repeat", 1, "--warmup", 0, "--tree", "new", "--against-tree", "old", *flags
    return hotwarp.json("run", *words, "--", "env", "PYTHONPATH=.", python, "-W", "ignore", "train.py")["results"]


@on_each_pytorch
@pytest.mark.parametrize(("edit", "outcome"), [("autocast workers", "agree"), ("autocast skip", "differ")])
def test_the_first_steps_decide_with_no_seed_and_nothing_printed(hotwarp, python, edit, outcome):
    results = judged(hotwarp, python, "TRAINS = True\n" + TRAINING, edit)
    assert results["outcome"] == outcome, results
    assert outcome == "differ" or {"loss", "outputs", "gradients"} <= set(results["compared"])


@pytest.mark.parametrize(("edit", "outcome"), [("compile", "agree"), ("bias", "differ")])
def test_a_model_that_only_runs_forward_shows_its_outputs(hotwarp, edit, outcome):
    source = "TRAINS = False\n" + TRAINING.replace("optimiser", "# ").replace(
        "run =", "model[5].bias.data *= edit != 'bias'\nrun ="
    )
    assert judged(hotwarp, NEWEST, source, edit)["outcome"] == outcome


@pytest.mark.parametrize(("edit", "outcome"), [("autocast", "agree"), ("autocast skip", "differ")])
def test_a_program_that_updates_by_hand_shows_its_gradients(hotwarp, edit, outcome):
    by_hand = "[one.data.sub_(0.1 * one.grad) for one in model.parameters()], model.zero_grad()"
    source = TRAINING.replace("optimiser.step(), optimiser.zero_grad()", by_hand).replace("optimiser =", "#")
    results = judged(hotwarp, OLDEST if OLDEST.exists() else NEWEST, "TRAINS = True\n" + source, edit)
    assert results["outcome"] == outcome and "gradients" in results["compared"], results


@on_each_pytorch
def test_a_real_run_computes_the_same_while_it_is_observed(hotwarp, python, tmp_path):
    source = "import torch; torch.manual_seed(1); TRAINS = True\n" + TRAINING
    source += (
        "step = torch.compile(lambda: (model(part).sum().backward(), optimiser.step()), backend='eager'); step()\n"
    )
    (tmp_path / "train.py").write_text(source + "open('sum', 'w').write(repr(model(part).sum().item()))")
    (tmp_path / "edit").touch()
    subprocess.run([python, "train.py"], cwd=tmp_path, check=True, capture_output=True)
    plain = (tmp_path / "sum").read_text()
    hotwarp("run", "--repeat", 1, "--warmup", 0, "--output", "out", "--", python, "train.py")
    (steps,) = json.loads((tmp_path / "out/outputs.json").read_text())["first_steps"]
    assert (tmp_path / "sum").read_text() == plain and steps["has_dropout"]
    assert {tensor["kind"] for tensor in steps["tensors"]} == {"weights", "loss", "gradients", "updates"}


SCALED = """\
import torch
edit = open("edit").read()
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 1))
optimiser = torch.optim.SGD(model.parameters(), 1e-3)
scaler = torch.amp.GradScaler("cpu", enabled=bool(edit))
for _ in range(20):
    with torch.autocast("cpu", torch.float16, enabled=bool(edit)):
        loss = (model(torch.randn(16, 32)).float() - TARGET).square().mean()
    scaler.scale(loss).backward()
    scaler.step(optimiser), scaler.update(), optimiser.zero_grad()
"""


@pytest.mark.parametrize(("target", "outcome"), [(3, "agree"), (300, "unchecked")])
def test_steps_that_a_scaler_skips_are_no_difference(hotwarp, target, outcome):
    results = judged(hotwarp, NEWEST, f"TARGET = {target}\n" + SCALED, "half")
    assert results["outcome"] == outcome and ("gradients" in results["compared"]) == (target == 3), results

"""`try`, on the made-up GPU."""

import json

import pytest
from machine import FAKES, Machine
from test_schemas import check

LOOP = """
start()
for step in range(12):
    with stage("step"):
        {}
        wait()
"""
TRAINING = "import torch\nmodel = torch.nn.Module()" + LOOP.format(
    "torch._C._set_cublas_allow_tf32(False); print(f'step {step} loss {model():.4f} ({time.time() % 1:.3f} ms)')"
)


@pytest.fixture
def machine(hotwarp):
    machine = Machine(hotwarp)
    machine.env["PYTHONPATH"] += f":{FAKES}/pytorch"
    return machine


def words(machine, source, *flags):
    python, _, script = machine.program(source)  # With -S, Python would not run the hook.
    budget = [] if "--budget" in flags else ["--budget", "20"]
    return ["try", "--timeline-only", *budget, "--output", "out", *flags, "--", python, script]


def attempt(machine, source, *flags, arguments=(), status=0):
    done = machine.hotwarp(
        *words(machine, source, "--format", "json", *flags), *arguments, env=machine.env, status=status
    )
    document = check(json.loads(done.stdout), "trials")
    assert "will run many times" in done.stderr.splitlines()[0]
    return document | {"by_name": {trial["name"]: trial for trial in document["trials"]}}


def outcomes(document):
    return {trial["name"]: trial["outcome"] for trial in document["trials"]}


def test_it_tries_what_applies_and_combines_the_winners(machine, hotwarp):
    result = attempt(machine, TRAINING, "--fix", "tf32,compile,compile_graphs")
    assert outcomes(result) == {
        "tf32": "faster",
        "compile": "faster",
        "compile_graphs": "out_of_memory",
        "tf32+compile": "faster",
    }
    tf32, both = result["by_name"]["tf32"], result["by_name"]["tf32+compile"]
    assert tf32["change_pct"] == pytest.approx(-60, abs=5) and both["change_pct"] == pytest.approx(-77.5, abs=5)
    assert result["best"] == "tf32+compile" and len(tf32["samples_ns"]) >= 3
    assert tf32["results"] == "agree" and tf32["results_text"].startswith("`loss` within 0.")
    lines = (machine.folder / "program.py").read_text().splitlines()
    assert "allow_tf32(False)" in lines[tf32["edits"][0]["line"] - 1]
    assert "2.00 GiB" in (machine.folder / "out/trial-compile_graphs.log").read_text()

    analysis = check(hotwarp.json("analyze", "out"), "analysis")
    finding = next(finding for finding in analysis["findings"] if finding["fix"]["name"] == "allow_tf32")
    assert finding["trial"]["saving_pct"] == -tf32["change_pct"] and finding["try_command"] is None
    assert tf32["predicted_saving_pct"] == finding["saving_pct"]
    assert "measured; `loss` within" in hotwarp("analyze", "out").stdout
    for name in ("trials.md", "trials.html", "trials.svg"):
        assert "torch.compile" in (machine.folder / "out" / name).read_text()


def test_a_finding_prints_the_command_that_tries_it(hotwarp, data):
    findings = hotwarp.json("analyze", data / "workloads/wide_mlp.hwtrace.zst")["findings"]
    assert [one["try_command"] for one in findings] == [
        f"hotwarp try --fix {name} -- PROGRAM" for name in ("fused_optimiser", "tf32")
    ]
    assert not any(
        one["try_command"] for one in hotwarp.json("analyze", data / "workloads/power_method.hwtrace.zst")["findings"]
    )


def test_a_switch_that_was_not_thrown_is_not_called_no_change(machine):
    (trial,) = attempt(machine, LOOP.format("launch(DIFFUSE, 5_000_000)"), "--fix", "tf32")["trials"]
    assert trial["outcome"] == "no_effect" and "hook did not run" in trial["reason"] and trial["time_ns"] is None


def test_a_switch_that_the_trace_does_not_show_has_no_effect(machine):
    (trial,) = attempt(machine, "import torch" + LOOP.format("launch(DIFFUSE, 5_000_000)"), "--fix", "tf32")["trials"]
    assert trial["outcome"] == "no_effect" and "no sign" in trial["reason"]


def test_the_users_own_sitecustomize_still_runs(machine):
    (machine.folder / "site").mkdir()
    (machine.folder / "site/sitecustomize.py").write_text("import builtins; builtins.MS = 5")
    machine.env["PYTHONPATH"] += f":{machine.folder}/site"
    result = attempt(machine, LOOP.format("launch(DIFFUSE, MS * 1_000_000)"), "--set", "UNREAD=1")
    assert outcomes(result) == {"UNREAD=1": "no_effect"}


def test_with_nothing_to_try_it_says_so(machine):
    text = machine.hotwarp(*words(machine, LOOP.format("launch(DIFFUSE, 5_000_000)")), env=machine.env).stdout
    assert "No switch applies" in text and "--build" in text


def test_a_trial_that_fails_is_a_row_and_the_rest_go_on(machine):
    source = (
        "mode = sys.argv[1]\nassert mode != '<b>', 'no such mode'\nif mode == 'hang': os.system('tail -f /dev/null')"
    )
    source += LOOP.format("launch(DIFFUSE, 10_000_000 if mode == 'base' else 4_000_000)")
    source += "print('sum =', 7.25 if mode == 'wrong' else 7.0)"
    flags = ("--set", "MODE=base,<b>,hang,wrong,quick", "--timeout", "10")
    result = attempt(machine, source, *flags, arguments=["{MODE}"])
    assert list(outcomes(result).values()) == ["crashed", "timed_out", "different_results", "faster"]
    assert (
        "no such mode" in result["trials"][0]["reason"]
        and result["trials"][2]["results_text"] == "`sum` is 7.25, not 7.0"
    )
    assert result["best"] == "MODE=quick" and result["baseline_knobs"] == {"MODE": "base"}
    assert "MODE=<b>" not in (machine.folder / "out/trials.html").read_text()


def test_the_check_decides_in_place_of_the_numbers(machine):
    source = (
        "n = int(os.environ.get('N', 9))" + LOOP.format("launch(DIFFUSE, n * 1_000_000)") + "print('x', n / 7, n > 2)"
    )
    assert outcomes(attempt(machine, source, "--set", "N=2,4", "--check", "grep -q True")) == {
        "N=2": "different_results",
        "N=4": "faster",
    }


def test_an_endless_program_is_stopped_and_its_results_are_unchecked(machine):
    source = LOOP.replace("range(12)", "range(10**9)").format(
        "launch(DIFFUSE, int(os.environ.get('MS', 9)) * 1_000_000)"
    )
    text = machine.hotwarp(*words(machine, source, "--set", "MS=3", "--steps", "8"), env=machine.env).stdout
    assert "Best: MS=3" in text and "stopped before its end" in text and "may be wrong" in text


def test_a_run_whose_trace_is_lost_is_repeated(machine):
    source = LOOP.format("launch(DIFFUSE, int(os.environ.get('MS', 9)) * 1_000_000)")
    source += "with open(TALK + '/runs', 'a') as runs: cupti.fake_drop(int(runs.tell() in (1, 4))), runs.write('.')"
    result = attempt(machine, source, "--set", "MS=3")
    assert outcomes(result) == {"MS=3": "faster"} and result["runs"] == 2 * len(result["trials"][0]["samples_ns"]) + 2


def test_the_hook_loads_whatever_the_result_folder_is_called(machine):
    command = [
        word.replace("out", "12:30, $a") if word == "out" else word
        for word in words(machine, TRAINING, "--fix", "tf32")
    ]
    assert "Best: TF32" in machine.hotwarp(*command, env=machine.env).stdout


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--fix", "tf33"], "Choose from tf32, "),
        (["--fix", "fast_math"], "--build"),
        (["--set", "128,256"], "NAME=VALUES"),
        (["--set", "A=1", "--set", "A=2"], "twice"),
        (["--set", "A=$(id)", "--build", "make"], "as a macro"),
        ([f"--set={name}=1,2,3,4,5" for name in "ABC"], "over 64"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(hotwarp, flags, says):
    assert says in hotwarp("try", *flags, "--", "true", status=2).stderr
    assert not any(hotwarp.folder.iterdir())

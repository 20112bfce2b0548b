"""Real PyTorch over a made-up GPU with little memory. Each advised change is then made, and must fit."""

import json
import re
import shutil
import subprocess
import textwrap

import pytest
from machine import FAKES, Machine
from real_pytorch import NEWEST

MODEL = """\
import cpu_as_gpu, torch
from torch import nn
def make(width=128, layers=8):
    return nn.Sequential(*[nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(layers)])
def await_detail(step):
    states = ""  # An early look can take a layer for the step. The detail of the real one spans three.
    while cpu_as_gpu.cupti.fake_is_tracing() and ("111" not in states or "1" in states[-5:]):
        step()
        states += str(int(torch.autograd._profiler_enabled()))
    print("peak", cpu_as_gpu.peak)
"""
WEIGHTS = 8 * (128 * 128 + 128) * 4


class Program:
    def __init__(self, hotwarp, source, limit):
        self.hotwarp, self.source = hotwarp, MODEL + textwrap.dedent(source)
        self.env = Machine(hotwarp).env | {"PYTHONPATH": str(FAKES / "site-packages"), "FAKE_MEMORY": str(limit)}
        (hotwarp.folder / "train.py").write_text(self.source)

    def profile(self, *more, status=0):
        flags = *more, "--timeline-only", "--no-results", "--in-place", "--output", "out", "--format", "json"
        self.done = self.hotwarp("profile", *flags, "--", NEWEST, "train.py", env=self.env, status=status)
        return json.loads(self.done.stdout)

    def line(self, text):
        return 1 + self.source[: self.source.index(text)].count("\n")

    def run_with(self, old, new):
        assert old in self.source
        command = [NEWEST, "-c", self.source.replace(old, new)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-600:]
        return done.stdout


def failure_of(program):
    analysis = program.profile(status=4)
    (finding,) = analysis["findings"]
    assert finding["cause"] == "out_of_memory" and "ran out of GPU memory" in program.done.stderr
    assert sum(analysis["memory"]["split"].values()) == analysis["memory"]["peak_bytes"]
    return finding, analysis["memory"]


def test_a_list_that_keeps_each_output(hotwarp):
    source = """
        model, x, history = make(layers=2), torch.randn(512, 128), []
        optimiser = torch.optim.SGD(model.parameters(), 0.01)
        for step in range(200):
            optimiser.zero_grad(); out = model(x); loss = out.square().mean(); loss.backward(); optimiser.step()
            history.append(out.detach().clone())
    """
    program = Program(hotwarp, source, 16e6)
    finding, memory = failure_of(program)
    assert finding["source"]["line"] == program.line("history.append") and "`history`" in finding["action"]
    assert memory["growth"]["bytes"] == 512 * 128 * 4
    text = hotwarp("analyze", "out").stdout
    assert "1. Out of memory: each step leaves 262 kB behind: predicted" in text and "ran out at" in text
    hotwarp("reduce", "out", "--output", "summaries")
    assert hotwarp.json("analyze", "summaries")["memory"] == memory


def test_a_sum_that_keeps_each_graph(hotwarp):
    source = """
        model, total = make(), 0
        for batch in range(60):
            total += model(torch.randn(64, 128)).mean()
    """
    program = Program(hotwarp, source, 16e6)
    finding, _ = failure_of(program)
    assert finding["fix"]["name"] == "detach" and "`total`" in finding["action"]
    program.run_with(".mean()", ".mean().item()")


TRAINING = """
    model, parts = make(), 1
    optimiser = torch.optim.AdamW(model.parameters(), foreach=True)
    for step in range(3):
        for part in range(parts):
            (model(torch.randn(ROWS // parts, 128)).square().mean() / parts).backward()
        optimiser.step(); optimiser.zero_grad()
"""


@pytest.mark.parametrize("rows", [1536, 2048, 8192])
def test_a_batch_that_is_too_large(hotwarp, rows):
    program = Program(hotwarp, TRAINING.replace("ROWS", str(rows)), 16e6)
    finding, memory = failure_of(program)
    parts = int(finding["fix"]["settings"]["parts"])
    assert finding["fix"]["name"] == "smaller_batch" and memory["split"]["parameters_bytes"] == WEIGHTS
    assert rows // parts >= 256  # Not needlessly small.
    program.run_with("make(), 1", f"make(), {parts}")


def test_a_gan_that_runs_its_models_several_times_fits_in_the_advised_parts(hotwarp):
    source = """
        there, back, parts = make(), make(), 1
        optimisers = [torch.optim.SGD(one.parameters(), 0.01) for one in (there, back)]
        for part in range(parts):
            x = torch.randn(1024 // parts, 128)
            sum(back(there(x)).mean() for _ in range(3)).backward()
    """
    program = Program(hotwarp, source, 16e6)
    finding, _ = failure_of(program)
    program.run_with("make(), 1", f"make(), {int(finding['fix']['settings']['parts'])}")


def test_inference_that_fails_before_its_widest_layer_fits_in_the_advised_parts(hotwarp):
    source = """
        model, parts = nn.Sequential(make(layers=2), nn.Linear(128, 512), nn.GELU()).eval(), 1
        for part in range(parts):
            with torch.no_grad(): model(torch.randn(12_000 // parts, 128))
    """
    program = Program(hotwarp, source, 16e6)
    finding, _ = failure_of(program)
    program.run_with("eval(), 1", f"eval(), {int(finding['fix']['settings']['parts'])}")


def test_an_optimisers_temporary_tensors(hotwarp):
    program = Program(hotwarp, TRAINING.replace("ROWS", "4"), 4.6 * WEIGHTS)
    assert failure_of(program)[0]["fix"]["name"] == "fused_optimiser"
    program.run_with("foreach=True", "fused=True")


def test_a_model_whose_state_cannot_fit(hotwarp):
    program = Program(hotwarp, TRAINING.replace("ROWS", "4"), 3.2 * WEIGHTS)
    finding, _ = failure_of(program)
    assert finding["fix"]["name"] == "bf16_weights" and "alone need 2.11 MB" in finding["summary"]
    program.run_with("from torch import nn", "from torch import nn; torch.set_default_dtype(torch.bfloat16)")


def test_a_model_that_cannot_fit_in_half_precision_either(hotwarp):
    finding, _ = failure_of(Program(hotwarp, TRAINING.replace("ROWS", "4"), 2.1 * WEIGHTS))
    gpus = int(re.search(r"Shard it over (\d+) such GPUs", finding["action"])[1])
    assert finding["fix"]["name"] == "shard" and 2.1 * WEIGHTS / 4 < 4 * WEIGHTS / gpus < 2.1 * WEIGHTS / 2


def test_a_gpu_that_other_processes_have_filled(hotwarp):
    program = Program(hotwarp, TRAINING.replace("ROWS", "2048"), 16e6)
    program.env["FAKE_TAKEN_MEMORY"] = "1e9"  # As much as a context takes.
    assert failure_of(program)[0]["fix"]["name"] == "smaller_batch"
    shutil.rmtree(hotwarp.folder / "out")
    program.env["FAKE_TAKEN_MEMORY"] = "20e9"
    finding, _ = failure_of(program)
    assert finding["fix"]["name"] == "free_the_gpu" and "20 GB of the GPU are taken" in finding["title"]


def test_free_memory_that_lies_in_pieces(hotwarp):
    program = Program(hotwarp, TRAINING.replace("ROWS", "1280"), 16e6)
    program.env["FAKE_GAPS"] = "1"
    finding, memory = failure_of(program)
    assert (finding["fix"]["name"], memory["reserve_bytes"]) == ("expandable_segments", 4e6)
    name, value = re.search(r"Set `(\w+)=(.+?)`", finding["action"]).groups()
    program.env[name] = value
    program.run_with("import nn", "import nn")


def test_an_evaluation_with_gradients_on(hotwarp):
    program = Program(hotwarp, "scores = make().eval()(torch.randn(4096, 128))", 16e6)
    finding, memory = failure_of(program)
    assert finding["fix"]["name"] == "no_grad" and memory["failure"]["source"]["line"] == program.line("scores =")
    program.run_with("scores =", "with torch.no_grad(): scores =")


def test_a_model_that_is_made_on_the_gpu_is_no_leak(hotwarp):
    program = Program(hotwarp, "model = make(layers=40)", 3.5 * WEIGHTS)
    finding, memory = failure_of(program)
    assert finding["fix"]["name"] == "bf16_weights" and "at least" in finding["action"] and memory["growth"] is None
    program.run_with("from torch import nn", "from torch import nn; torch.set_default_dtype(torch.bfloat16)")


UNROLLED = """
    model, parts = make(layers=2), 1
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    for part in range(parts):
        state, loss = torch.randn(256 // parts, 128), 0
        for time in range(24):
            state = model(state)
            loss = loss + state.mean()
        loss.backward()
    optimiser.step()
"""


def test_a_recurrent_network_is_not_told_to_detach_its_state(hotwarp):
    program = Program(hotwarp, UNROLLED, 8e6)
    finding, _ = failure_of(program)
    assert (finding["fix"]["name"], finding["basis"]) == ("smaller_batch", "hypothesis")
    assert "still growing" in finding["action"]
    program.run_with("2), 1", f"2), {int(finding['fix']['settings']['parts'])}")


def test_a_derivative_that_is_differentiated_again_has_no_known_end(hotwarp):
    source = """
        model, x = make(), torch.randn(512, 128, requires_grad=True)
        torch.autograd.grad(model(x).sum(), x, create_graph=True)
    """
    finding, _ = failure_of(Program(hotwarp, source, 7e6))
    assert finding["basis"] == "hypothesis" and "still growing" in finding["action"]


@pytest.mark.parametrize("limit", [7.5e6, 20e6])  # In the layers, and at the head.
def test_the_scores_over_a_large_vocabulary_are_foreseen(hotwarp, limit):
    source = """
        model, parts = nn.Sequential(nn.Embedding(4000, 32), make(32, 12), nn.Linear(32, 4000)), 1
        optimiser = torch.optim.SGD(model.parameters(), 0.01)
        for part in range(parts):
            words = torch.randint(4000, (64 // parts, 32))
            nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten()).backward()
    """
    program = Program(hotwarp, source, limit)
    finding, _ = failure_of(program)
    parts = int(finding["fix"]["settings"]["parts"])
    assert parts <= 32 and finding["basis"] == "predicted"
    program.run_with(")), 1", f")), {parts}")


def test_gradients_stay_on_where_an_input_needs_them(hotwarp):
    source = """
        model, x = make().eval(), torch.randn(4096, 128, requires_grad=True)
        torch.autograd.grad(model(x).sum(), x)
    """
    assert failure_of(Program(hotwarp, source, 16e6))[0]["fix"]["name"] == "run_in_parts"


def test_an_evaluation_within_training_has_no_gradients_to_accumulate(hotwarp):
    source = TRAINING.replace("ROWS", "4") + "    with torch.no_grad(): model.eval()(torch.randn(12_000, 128))"
    finding, _ = failure_of(Program(hotwarp, source, 16e6))
    assert finding["fix"]["name"] == "run_in_parts" and "tiles that overlap" in finding["action"]


def test_one_tensor_that_is_too_large_is_not_blamed_on_the_others(hotwarp):
    program = Program(hotwarp, "x = torch.randn(1000, 8)\ngaps = x[:, None] - x[None]", 16e6)
    finding, _ = failure_of(program)
    assert "one tensor of 32 MB" in finding["title"] and finding["source"]["line"] == program.line("gaps =")


def test_no_grad_is_not_advised_where_it_is_in_force(hotwarp):
    source = """
        class Block(nn.Linear):
            def forward(self, x): return torch.cat([super().forward(x), x.sin(), x.cos(), x.tanh()])
        model = Block(128, 128)
        loss = model(torch.randn(4, 128)).sum(); loss.backward()
        with torch.no_grad(): model.eval()(torch.randn(7000, 128))
    """
    assert failure_of(Program(hotwarp, source, 16e6))[0]["fix"]["name"] == "run_in_parts"


def test_the_peak_of_a_step_by_what_it_holds(hotwarp):
    source = """
        model, x = make(), torch.randn(256, 128)
        optimiser = torch.optim.AdamW(model.parameters(), fused=True)
        def step():
            model(x).sum().backward(); optimiser.step(); optimiser.zero_grad()
        await_detail(step)
    """
    program = Program(hotwarp, source, 1e9)
    analysis = program.profile()
    memory, split = analysis["memory"], analysis["memory"]["split"]
    assert f"peak {memory['peak_bytes']}\n" in program.done.stderr and memory["limit_bytes"] == 1e9
    assert (split["parameters_bytes"], split["other_bytes"]) == (WEIGHTS, 256 * 128 * 4)
    assert split["optimiser_bytes"] == 2 * WEIGHTS + 16 * 4 and split["activations_bytes"] >= 15 * 256 * 128 * 4
    assert memory["growth"] is None and analysis["environment"]["tools"]["torch"].startswith("2.")
    assert "gradients: up to 528 kB" in (hotwarp.folder / "out/report.html").read_text()


def test_a_job_that_goes_on_is_not_held_to_look_for_its_model(hotwarp):
    source = """
        import gc
        gc.get_objects = lambda *_: open("held", "w")
        model, x = make(), torch.randn(256, 128)
        await_detail(lambda: model(x).sum().backward())
    """
    memory = Program(hotwarp, source, 1e9).profile("--keep-running", "--duration", 600)["memory"]
    assert memory["peak_bytes"] > 2 * WEIGHTS and memory["split"] is None and not (hotwarp.folder / "held").exists()


def test_what_grows_is_named_before_it_is_too_late(hotwarp):
    source = """
        model, x, kept = make(), torch.randn(256, 128), []
        def step():
            with torch.no_grad(): out = model(x)
            kept.append(out * 2)
        await_detail(step)
    """
    program = Program(hotwarp, source, 4e9)
    (finding,) = [one for one in program.profile()["findings"] if one["cause"] == "memory_growth"]
    assert finding["source"]["line"] == program.line("kept.append") and "131 kB" in finding["title"]


HEADROOM = """
    from torch.utils.checkpoint import checkpoint
    model, parts, rows = make(), PARTS, 512
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    class Net(nn.Module):
        def forward(self, x):
            for layer in model: x = CALL
            return x
    def step(net=Net()):
        for part in range(parts):
            net(torch.randn(rows // parts, 128, requires_grad=True)).sum().backward()
        optimiser.step(); optimiser.zero_grad()
    await_detail(step)
"""


def found(analysis, cause):
    return [one for one in analysis["findings"] if one["cause"] == cause]


def promised_peak(analysis, finding):
    return analysis["memory"]["peak_bytes"] + next(one["value"] for one in finding["evidence"] if "more" in one["name"])


@pytest.mark.parametrize(("limit", "factor"), [(1e9, 4), (4e6, 2), (2.6e6, None)])
def test_micro_batches_are_merged_as_far_as_memory_allows(hotwarp, limit, factor):
    program = Program(hotwarp, HEADROOM.replace("PARTS", "4").replace("CALL", "layer(x)"), limit)
    analysis = program.profile()
    assert [one["fix"]["settings"]["factor"] for one in found(analysis, "accumulation")] == [factor] * bool(factor)
    for finding in found(analysis, "accumulation"):
        output = program.run_with("await_detail(step)\n", f"parts //= {factor}; step(); step(); await_detail(step)\n")
        assert 0.8 < int(output.split()[-1]) / promised_peak(analysis, finding) <= 1


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing_with_memory_to_spare(hotwarp, is_reentrant):
    call = f"checkpoint(layer, x, use_reentrant={is_reentrant})"
    program = Program(hotwarp, HEADROOM.replace("PARTS", "1").replace("CALL", call), 1e9)
    analysis = program.profile()
    (finding,) = found(analysis, "checkpointing")
    assert finding["summary"].startswith("16 launches" if is_reentrant else "8 launches")
    program.source += "step(); step(); print(cpu_as_gpu.peak)"
    assert 0.6 < int(program.run_with(call, "layer(x)").split()[-1]) / promised_peak(analysis, finding) <= 1


def test_a_graph_has_the_flops_of_the_operators_that_it_captured(hotwarp):
    source = """
        model, x = make().requires_grad_(False), torch.randn(256, 128)
        replay = cpu_as_gpu.capture(lambda: model(x))
        for step in range(200):
            replay(); cpu_as_gpu.cupti.fake_synchronize()
    """
    analysis = Program(hotwarp, source, 1e9).profile()
    assert analysis["model_flops"] == analysis["steady_state"]["steps"] * 8 * 2 * 256 * 128 * 128
    assert analysis["mfu_pct"] > 0


def test_without_a_record_it_is_still_called_what_it_is(hotwarp):
    source = "start(); launch(DIFFUSE, 5000); sys.exit('cudaErrorMemoryAllocation: out of memory')"
    message = Machine(hotwarp).run(source, "--timeline-only", status=4).stderr
    assert "ran out of GPU memory" in message and "--sanitize" not in message


def test_the_memory_that_checkpointing_saves_is_not_shared_among_steps_without_an_optimiser(hotwarp):
    call = "checkpoint(layer, x, use_reentrant=False)"
    by_hand = "[p.data.add_(p.grad, alpha=-0.01) for p in model.parameters()]"
    source = HEADROOM.replace("PARTS", "1").replace("CALL", call).replace("optimiser.step()", by_hand)
    program = Program(hotwarp, source.replace("optimiser.zero_grad", "model.zero_grad"), 1e9)
    analysis = program.profile()
    (finding,) = found(analysis, "checkpointing")
    program.source += "step(); step(); print(cpu_as_gpu.peak)"
    assert 0.6 < int(program.run_with(call, "layer(x)").split()[-1]) / promised_peak(analysis, finding) <= 1

"""Each switch of `try` must do to real PyTorch just what the edit that it prints does."""

import json
import os
import re
import subprocess
import textwrap

import pytest
from real_pytorch import ROOT, on_each_pytorch

# A switch with no flags for nvcc is PyTorch's, and its edit comes next.
SWITCH = r'\{"(\w+)",\s+"[^"]+",\s+Group::\w+,\s+"",\s+(?:R"\((.+)\)"|"(.+)"),?\n'
SOURCE = (ROOT / "src/diagnose/choosing/switches.cpp").read_text()
EDITS = {name: raw or plain for name, raw, plain in re.findall(SWITCH, SOURCE)}

PRELUDE = """\
import json, os, torch
from torch import nn
torch.manual_seed(0)
seen = []
def see(*values):
    seen.append([[str(one.dtype), one.stride(), one.sum().item()] if torch.is_tensor(one) else one for one in values])
"""
# Inductor would take minutes to write code, so each graph is noted with its mode, and run as it is.
COMPILING = """
    def backend(self, graph, inputs, **options):
        see("graph", self.config.get("triton.cudagraphs", False), sum("call" in one.op for one in graph.graph.nodes))
        return graph.forward
    torch._TorchCompileInductorWrapper.__call__ = backend
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.Sequential(nn.Linear(4, 4), nn.ReLU())
        def forward(self, x):
            return self.layers(x) * 2
        def generate(self, x):
            return self(self(x).detach())
    def another(number):
        scope = {"Net": Net}
        exec(f"class Other(Net):\\n def forward(self, x): return self.layers(x) + {number}", scope)
        return scope["Other"]()
    x = torch.ones(4)
"""
MODELS = (
    COMPILING
    + """
    model = Net()
    «|EDIT»
    see(model.generate(x), list(model.state_dict()))
    for model in map(another, range(10)):  # More than one function may have.
        «|EDIT»
        see(model(x), model(x))
    model = nn.Sequential(Net(), nn.Linear(4, 4))
    «|model = torch.compile(model, MODE)»
    see(model(x), model(x))
    see(nn.MSELoss()(x, x))
    """
)
COMPILED_ALREADY = """
    model = Net()
    model.compile(«|MODE»)
    see(model(x), torch.compile(another(20), «|MODE»)(x))
    see(torch.compile(another(21), mode="max-autotune-no-cudagraphs")(x))
    @torch.compile(«|MODE»)
    def step(models):
        for model in models:
            torch._dynamo.graph_break()  # In a loop, this makes Dynamo pass over the function, but not what it calls.
            y = model(x)
        return y
    see(step([another(number) for number in range(30, 40)]))
    linear = nn.Linear(4, 4)
    see(torch.compile(lambda x: linear(x).cos(), «|MODE»)(x))
    library = {"torch": torch}
    exec(compile("f = torch.compile(lambda x: x.sin())", "/site-packages/library.py", "exec"), library)
    see(library["f"](x))
"""
LOADER = """
    loader = torch.utils.data.DataLoader(range(6), 2, «|EDIT»)
    see(loader.num_workers, loader.persistent_workers, loader.pin_memory, loader.batch_size, [len(x) for x in loader])
"""

# In each, «A|B» is A as the user wrote it and B with the edit.
SCRIPTS = {
    "tf32": """
        flags = torch.backends.cuda.matmul
        has_newer_flags = hasattr(torch.backends.cudnn, "conv")
        def see_flags():
            newer = has_newer_flags and [flags.fp32_precision, torch.backends.cudnn.conv.fp32_precision]
            see(flags.allow_tf32, torch.get_float32_matmul_precision(), newer)
        «|EDIT»
        see_flags()
        «flags.allow_tf32 = False|EDIT»
        see_flags()
        «torch.set_float32_matmul_precision("highest")|EDIT»
        see(torch.compile(nn.Linear(8, 8), backend="eager")(torch.ones(8)))
        see_flags()
        if has_newer_flags:
            torch.backends.cudnn.conv.fp32_precision = "ieee"
            «flags.fp32_precision = "ieee"|EDIT»
        see_flags()
        torch.set_float32_matmul_precision("medium")
        see_flags()
        exec(compile('torch.set_float32_matmul_precision("highest")', "/site-packages/library.py", "exec"))
        see_flags()
    """,
    "cudnn_benchmark": """
        «|EDIT»
        see(torch.backends.cudnn.benchmark)
        «torch.backends.cudnn.benchmark = False|EDIT»
        see(torch.backends.cudnn.benchmark, torch._C._get_cudnn_benchmark())
        with torch.backends.cudnn.flags(benchmark=False):
            see(torch.backends.cudnn.benchmark)
    """,
    "autocast": """
        class Net(nn.Linear):
            def forward(self, x):
                y = super().forward(x)
                seen.append(str(y.dtype))
                return y
        inputs = torch.randn(3, 4)
        models = [Net(4, 4), nn.Sequential(Net(4, 4), Net(4, 4)), nn.Sequential(nn.Linear(4, 4))]
        models[2].compile(backend="eager")
        for model in 2 * models:
            «output = model(inputs)|EDIT»
            nn.MSELoss()(output, inputs).backward()
            see(output, output @ output.T, next(model.parameters()).grad)
    """,
    "channels_last": """
        class Net(nn.Conv2d):
            def forward(self, x, scale, log):
                log.append(x.stride())
                return super().forward(x) * scale
        model, inputs, log = Net(3, 8, 3), torch.randn(2, 3, 8, 8), []
        «|EDIT»
        «|inputs = inputs.to(memory_format=torch.channels_last)»
        see(model(inputs, torch.ones(6), log), model(x=inputs, scale=2, log=log), model.weight, log)
        model = nn.Conv2d(3, 8, 3)
        «|EDIT»
        with torch.inference_mode():
            see(model(inputs))
        model(inputs.clone().requires_grad_()).sum().backward()
        with torch.inference_mode():
            model = nn.Conv2d(3, 8, 3)
            «|EDIT»
            see(model(inputs), model.weight)
        model = nn.Sequential(nn.LazyConv2d(8, 3))
        model(inputs)
        «|EDIT»
        see(model(inputs), model[0].weight)
    """,
    "fused_optimiser": """
        weight = nn.Parameter(torch.ones(4))
        # Before 2.4, PyTorch fuses only on a GPU.
        if torch.__version__ < "2.4": nn.Parameter.device = torch.device("cuda")
        for optimiser in (torch.optim.Adam([weight], 0.1, «|EDIT»), torch.optim.AdamW([weight], «foreach=True|EDIT»)):
            see({name: optimiser.defaults[name] for name in ("lr", "fused", "foreach")})
            if weight.device.type == "cpu":
                weight.grad = torch.ones(4)
                see(optimiser.step(), weight)
    """,
    "loader_workers": "\n    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    + "\n    torch.multiprocessing.set_start_method('fork')"
    + LOADER,
    "pin_memory": LOADER,
    "compile": MODELS,
    "compile_graphs": MODELS + COMPILED_ALREADY,
}


def run(python, folder, script, env):
    (folder / "script.py").write_text(PRELUDE + textwrap.dedent(script) + "\nprint(json.dumps(seen))")
    done = subprocess.run([python, "script.py"], cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def edited(python, folder, script, **edits):
    script = re.sub(r"«.*?\|(.*?)»", r"\1", script)
    script = re.sub("|".join(edits), lambda word: edits[word[0]].replace('"cuda"', '"cpu"'), script)
    return run(python, folder, script, {})


def hooked(python, folder, script, switches):
    """What the script saw, and the text of the lines that the hook noted for each switch."""
    env = {"PYTHONPATH": str(ROOT / "inject/switches"), "HOTWARP_SWITCHES": switches, "HOTWARP_SEED": "0"}
    seen = run(python, folder, re.sub(r"«(.*?)\|.*?»", r"\1", script), env | {"HOTWARP_NOTES": "."})
    lines = (folder / "script.py").read_text().splitlines()
    notes = [line.split("\t") for line in (folder / "switches").read_text().splitlines()]
    return seen, [(switch, how, lines[int(line) - 1].strip()) for switch, how, line, file in notes if file]


def test_every_switch_has_a_script():
    assert EDITS.keys() == SCRIPTS.keys()


@on_each_pytorch
@pytest.mark.parametrize("switch", SCRIPTS)
def test_a_switch_does_what_its_edit_does(python, tmp_path, switch):
    seen, notes = hooked(python, tmp_path, SCRIPTS[switch], switch)
    mode = "".join(re.findall(r'mode="[^"]+"', EDITS[switch]))
    assert seen == edited(python, tmp_path, SCRIPTS[switch], EDIT=EDITS[switch], MODE=mode)
    assert notes and {name for name, _, _ in notes} == {switch}
    if switch == "tf32":
        assert ("tf32", "overrides", "flags.allow_tf32 = False") in notes
    if switch.startswith("compile"):
        assert notes[0][2].startswith("return self(self(x)")
        assert sum(one[:2] == ["graph", switch == "compile_graphs"] for one in seen) >= 12


@on_each_pytorch
def test_switches_together_do_what_their_edits_do(python, tmp_path):
    script = """
    model, inputs = Net(), torch.randn(2, 3, 6, 6)
    model.layers.insert(0, nn.Conv2d(3, 4, 3))
    «|COMPILE»
    «|LAYOUT»
    «|inputs = inputs.to(memory_format=torch.channels_last)»
    for _ in range(2):
        «output = model(inputs)|AUTOCAST»
        see(output)
    """
    seen, _ = hooked(python, tmp_path, COMPILING + script, "autocast channels_last compile")
    edits = {"COMPILE": EDITS["compile"], "LAYOUT": EDITS["channels_last"], "AUTOCAST": EDITS["autocast"]}
    assert seen == edited(python, tmp_path, COMPILING + script, **edits)
    assert seen[0][0] == "graph"


@on_each_pytorch
def test_a_recurrent_model_can_be_saved_and_copied(python, tmp_path):
    script = """
    import copy
    model, inputs = nn.RNN(4, 4, bias=False), torch.ones(2, 4)
    model(inputs)
    torch.save(model, "model.pt")
    twin = copy.deepcopy(model)
    twin.weight_ih_l0.data.zero_()
    see(twin(inputs)[0].any().item())
    """
    assert hooked(python, tmp_path, script, "autocast")[0] == [[False]]

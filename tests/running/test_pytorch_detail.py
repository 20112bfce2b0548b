"""The real tracer takes shapes from real PyTorch, over a made-up GPU, and does the program no harm."""

import json
import subprocess
import textwrap

import pytest
from machine import Machine, warned
from real_pytorch import OLDEST, ROOT, on_each_pytorch

pytestmark = on_each_pytorch

# Detail ends after a count of launches, so it stays on for as long as a program launches nothing.
TRAINING = """
import ctypes, glob, os, site, sys, time
# The tracer takes the CUPTI that was loaded first, and PyTorch the first whose symbols are global.
ctypes.CDLL(os.environ["FAKE_CUPTI"])
ctypes.CDLL(glob.glob(site.getsitepackages()[0] + "/nvidia/*/lib/libcupti.so.*")[0], ctypes.RTLD_GLOBAL)
import torch
from gpu import cupti, launch, start, wait
from torch.autograd import _profiler_enabled as is_described
class Diffuse(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        launch("diffuse", 10_000_000)
        return x * 2
    @staticmethod
    def backward(context, gradient):
        launch("gather", 15_000_000)
        return gradient * 2
class Net(torch.nn.Module):
    def forward(self, x):
        return Diffuse.apply(x)
model, weight = Net(), torch.ones(3, 5, requires_grad=True)
def step():
    model(weight).sum().backward()
    wait()
def await_detail():
    while not is_described(): step()
def pass_detail():
    states = []
    while True not in states or True in states[-10:]:
        step()
        states.append(is_described())
start()
if not cupti.fake_is_tracing(): sys.exit()  # A short program is run again to be timed, and is not described then.
"""


@pytest.fixture
def profile(hotwarp, python):
    machine = Machine(hotwarp)

    def run(source):
        script = machine.folder / "train.py"
        script.write_text(TRAINING + textwrap.dedent(source))
        done = hotwarp("profile", "--timeline-only", "--format", "json", "--", python, script, env=machine.env)
        assert "finished" in done.stderr and "RecordFunction" not in done.stderr and "Leaked" not in done.stderr
        return json.loads(done.stdout)

    return run


def test_shapes_and_the_lines_of_the_backward_pass(profile, python):
    analysis = profile("pass_detail(); print('finished')")
    assert [one for one in analysis["operators"] if one["name"] == "Diffuse" and "3, 5" in json.dumps(one)]
    assert {"forward", "backward"} <= {phase["name"] for phase in analysis["phases"]}
    if python != OLDEST:  # Its Python does not tell a function's class.
        (module,) = analysis["modules"]
        assert module["launches"] == sum(phase["launches"] for phase in analysis["phases"])
    assert not warned(analysis, "missing") and not warned(analysis, "not supported")


def test_an_order_that_comes_while_the_last_one_ends_is_kept(hotwarp, python):
    """A first look may take a layer for the step, and the right step then needs another stretch of detail."""
    source = """
        def order(launches):
            with open("order", "r+") as file: file.write(f"t 0000000001 {launches:010}\\n")
            time.sleep(0.2)  # For the tracer to read it.
        def disable(disable=torch.autograd._disable_profiler):
            order(8)
            return disable()
        torch.autograd._disable_profiler = disable
        order(4)
        for _ in range(2):
            await_detail()
            while is_described(): step()
    """
    machine = Machine(hotwarp).use_real_time()
    (machine.folder / "window-1").mkdir()
    (machine.folder / "order").write_text("t 0000000001 0000000000\n")
    tracing = {"HOTWARP_TRACE_FOLDER": str(machine.folder), "CUDA_INJECTION64_PATH": str(machine.tracer)}
    command = [python, "-c", TRAINING + textwrap.dedent(source)]
    subprocess.run(command, cwd=machine.folder, env=machine.env | tracing, check=True, timeout=100)


def test_a_launcher_is_left_alone(profile):
    profile("""
        import subprocess
        if "child" in sys.argv:
            pass_detail()
            sys.exit()
        child = subprocess.Popen([sys.executable, __file__, "child"])
        while child.poll() is None:
            assert not is_described()
            time.sleep(0.01)
        assert child.returncode == 0
        print("finished")
    """)


def test_a_program_may_fork_and_end_while_it_is_described(profile):
    profile("""
        await_detail()
        if os.fork() == 0:
            os._exit(is_described())
        assert os.wait()[1] == 0
        print("finished")
    """)


@pytest.mark.parametrize("is_warming_up", [False, True])
def test_a_program_gets_its_own_profile(profile, is_warming_up):
    analysis = profile(f"""
        schedule = torch.profiler.schedule(wait={int(not is_warming_up)}, warmup=1, active=1, repeat=1)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], schedule=schedule) as own:
            await_detail()
            with torch.profiler.record_function("around"):
                while own.current_action.name != "RECORD_AND_SAVE": own.step()
            for _ in range(10): step()
        assert sum(event.name == "Diffuse" for event in own.events()) == 10
        print("finished")
    """)
    assert warned(analysis, "hotwarp stepped aside")


# The script by itself, so that a test can choose the moment of each call. CUDA's allocator needs a GPU, and is made up.
SCRIPT_ALONE = """
import ctypes, signal, sys, threading, torch
from torch.autograd import _profiler_enabled as is_described, profiler, profiler_legacy
reports = []
report = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)(lambda *words: reports.append(b" ".join(words)))
script = {"REPORT_ADDRESS": ctypes.cast(report, ctypes.c_void_p).value, "MAY_HOLD": True}
for path in sys.argv[1:]: exec(open(path).read(), script)
def follow(is_wanted): exec(f"follow({is_wanted})", script)
def told():
    words = b"; ".join(word.strip() for word in reports).decode()
    reports.clear()
    return words

history = []
torch._C._cuda_isHistoryEnabled = lambda: bool(history)
def record_history(enabled, context, stacks, most, *more): history[:] = [most] if enabled else []
torch._C._cuda_record_memory_history = record_history
event = {"action": "alloc", "addr": 1, "size": 8, "frames": [{"filename": "a.py", "name": "f", "line": 3}]}
blocks = [{"size": 512, "requested_size": 8, "state": state} for state in ("active_allocated", "inactive")]
snapshot = {"device_traces": [[event]], "segments": [{"device": 0, "address": 1, "total_size": 1024, "blocks": blocks}]}
torch.cuda.is_current_stream_capturing, torch.cuda.mem_get_info = lambda: False, lambda gpu: (1000, 4000)
torch.cuda.get_per_process_memory_fraction = lambda gpu: 1
ranges = []
torch.cuda.nvtx.range_push, torch.cuda.nvtx.range_pop = ranges.append, lambda: None
torch._C._cuda_memorySnapshot = lambda *_: snapshot

def it_waits_for_the_import():
    torch.__spec__._initializing = True
    follow(True)
    torch.__spec__._initializing = False
    assert told() == ""

def it_leaves_cuda_alone_until_it_has_started():
    follow(True)
    assert is_described() and not history
    follow(False)
    assert told() == "start; end" and not is_described()
    torch.cuda.is_initialized = lambda: True

def it_takes_the_history():
    follow(True), follow(False)
    rows = "history|gpu 0 0 0 1024 2024|site 0 a.py f 3|block 1 0 8 1;".replace(" ", "\\t").replace("|", "\\n")
    assert rows in told() and not history

def it_waits_for_the_backward_pass():
    engine = torch.autograd.Variable._execution_engine
    for is_wanted in (True, False):
        x = torch.ones(1, requires_grad=True)
        x.register_hook(lambda _: follow(is_wanted))
        x.register_hook(lambda _: engine.queue_callback(lambda: follow(is_wanted)))
        x.sum().backward()
        assert told() == "" and is_described() != is_wanted
        follow(is_wanted), told()

def it_makes_way_for_each_profiler():
    for tool in (profiler.profile(), profiler_legacy.profile(), profiler.emit_itt(), profiler.emit_nvtx()):
        torch.cuda.synchronize = lambda: None
        follow(True)
        with tool:
            assert told().endswith("may be missing.; end") and not history
            follow(True), follow(False)
            assert "stepped aside" in told() and is_described()
        assert not is_described()

def it_spares_a_profiler_on_another_thread():
    has_started, may_stop = threading.Event(), threading.Event()
    def work():
        with profiler.profile():
            has_started.set(), may_stop.wait()
    follow(True), told()
    thread = threading.Thread(target=work)
    thread.start(), has_started.wait(), follow(False), may_stop.set(), thread.join()
    assert told() == ""
    follow(False)
    assert told().endswith("end") and not is_described()

def it_makes_way_for_a_history():
    follow(True)
    torch.cuda.memory._record_memory_history(max_entries=7)
    follow(False), follow(True), follow(False)
    assert history == [7] and told().count("memory history itself") == 2
    history.clear()

def it_takes_no_shapes_of_a_backward_pass_on_several_gpus():
    torch.cuda.device_count, torch.cuda.memory_reserved = lambda: 2, lambda gpu: 1
    follow(True)
    assert not is_described() and "several GPUs" in told()
    follow(False), told()
    torch.cuda.memory_reserved = lambda gpu: gpu

def it_describes_arguments_and_leaves_results_alone():
    def gradients():
        torch.manual_seed(0)
        layer, x = torch.nn.Conv2d(8, 4, 3, stride=2, bias=False), torch.randn(2, 8, 9, 9)
        return torch.autograd.grad(layer(x).square().sum(), layer.weight)[0]
    plain = gradients()
    follow(True)
    assert torch.equal(gradients(), plain)
    follow(False), told()
    described = ranges[:]
    assert torch.equal(gradients(), plain) and ranges == described
    if hasattr(torch._ops.OpOverload, "redispatch"):
        assert described[0].startswith("aten::convolution_backward, op_id = 0, sizes = [[2, 4, 4, 4], [2, 8, 9, 9], ")
        assert described[0].endswith("[2, 2], [0, 0], [1, 1], [0], [0, 0], [1], [0, 1, 0]]")

def it_leaves_the_dispatcher_alone_while_another_thread_runs_a_model():
    has_started, may_stop = threading.Event(), threading.Event()
    def forward(): has_started.set(), may_stop.wait()
    thread = threading.Thread(target=forward)
    thread.start(), has_started.wait(), follow(True)
    assert not script["libraries"]
    may_stop.set(), thread.join(), follow(False), told()

def it_passes_on_what_the_compiler_says():
    def model(x):
        x = layer(x)
        if x.sum() > 0: x = x + 1
        for _ in range(2): x = x + (x > 0).nonzero().sum()
        return x
    layer, compiled = torch.nn.Conv1d(1, 1, 1), torch.compile(model, backend="aot_eager")
    follow(True)
    for size in (4, 5): compiled(torch.ones(1, 1, size)).sum().backward()
    follow(False)
    rows = [row.split("\\t") for row in told().split("; compiler ")[1].split("\\n")]
    lines = {(row[0], int(row[3]) - model.__code__.co_firstlineno): row[5] for row in rows}
    assert ("break", 2) in lines
    if hasattr(torch._dynamo.utils, "get_compilation_metrics"):
        assert "Dynamic shape" in lines["break", 3] and lines["recompile", 0].startswith("tensor 'x' size mismatch")

def it_keeps_its_own_errors():
    torch._C._cuda_memorySnapshot = None
    follow(True), follow(False)
    assert "profiler failed" in told() and not is_described() and not history

def it_passes_on_those_of_a_signal_handler():
    def time_out(*_): raise TimeoutError
    signal.signal(signal.SIGALRM, time_out)
    torch._C._cuda_memorySnapshot = lambda *_: signal.raise_signal(signal.SIGALRM)
    follow(True)
    try: follow(False)
    except TimeoutError: assert told() == "start; end" and not is_described() and not history
    else: raise AssertionError

for name in [name for name in globals() if name.startswith("it_")]: globals()[name]()
"""


def test_the_script_chooses_its_moments(python):
    scripts = ROOT / "inject/switches/hotwarp_memory.py", ROOT / "inject/tracer/pytorch_detail.py"
    done = subprocess.run([python, "-c", SCRIPT_ALONE, *scripts], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

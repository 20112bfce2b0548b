"""The tracer runs this in a PyTorch program for a few steps, to learn its shapes and who holds its memory.

It runs it after hotwarp_memory.py, in one namespace. It then calls `follow` on the main thread, between any two of the
program's instructions.
"""

import atexit
import contextlib
import ctypes
import functools
import gc
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hotwarp_memory import memory_history, record_history

FAILED = "A call to PyTorch's profiler failed, so shapes, FLOPs or memory use are missing."
OWN_PROFILER = "The program profiles itself, so hotwarp stepped aside. Shapes or memory use may be missing."
OWN_HISTORY = "The program records its memory history itself, so hotwarp stepped aside. Memory use is missing."
SEVERAL_GPUS = "Shapes and FLOPs are missing, since PyTorch cannot safely describe a backward pass on several GPUs."
# Where the program can start PyTorch's profiler from. PyTorch allows one on a thread.
PROFILER_MODULES = ("torch.autograd", "torch.autograd.profiler", "torch.autograd.profiler_legacy", "torch._C._autograd")
WITH_ARGUMENTS = [
    "cudnn_convolution",
    "cudnn_convolution_relu",
    "cudnn_convolution_add_relu",
    "_conv_depthwise2d",
    "conv_depthwise3d",
    "convolution_backward",
    "_flash_attention_forward",
    "_flash_attention_backward",
    "_efficient_attention_forward",
    "_efficient_attention_backward",
    "_cudnn_attention_forward",
    "_cudnn_attention_backward",
    "_scaled_dot_product_cudnn_attention",
    "_scaled_dot_product_cudnn_attention_backward",
]

# The tracer sets these.
REPORT_ADDRESS: int
MAY_HOLD: bool
OWNER = os.getpid()
torch: Any = None
began: set[str] = set()
libraries: list[Any] = []


def report(what: str, text: str = "") -> None:
    function = ctypes.PYFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p)(REPORT_ADDRESS)  # noqa: F821
    function(what.encode(), text.encode(errors="surrogateescape"))


@contextlib.contextmanager
def sparing_the_program() -> Iterator[None]:
    """A PyTorch that differs costs only the detail. What a signal handler raises meanwhile is the program's."""
    try:
        yield
    except Exception as error:
        handlers = [getattr(one, "func", one) for one in map(signal.getsignal, signal.valid_signals())]
        codes = [getattr(one, "__code__", None) for one in handlers]
        if any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise
        report("notice", FAILED)


@contextlib.contextmanager
def no_collection() -> Iterator[None]:
    """A snapshot makes enough objects to start a full collection, which holds the program for a tenth of a second."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def follow(is_wanted: bool) -> None:
    """Begins or ends, if this is a safe moment. Otherwise the tracer asks again."""
    global torch
    torch = sys.modules.get("torch")
    if torch is None or getattr(torch.__spec__, "_initializing", False):
        return
    # The program may be about to start its profiler, or we may be making way for it.
    if any(is_about_profiling(frame) for frame, _ in [*traceback.walk_stack(sys._getframe(1))][1:]):
        return
    with sparing_the_program():
        if is_wanted and threading.main_thread().is_alive() and owns_profiler_state():
            begin()
        elif not is_wanted and can_stop_shapes():
            end()


def is_about_profiling(frame: Any) -> bool:
    return frame.f_globals is globals() or frame.f_globals.get("__name__") in (*PROFILER_MODULES, "torch.cuda.memory")


def owns_profiler_state() -> bool:
    """The state is the thread's own, and the backward pass swaps it for a copy, on whichever thread it runs."""
    return threading.current_thread() is threading.main_thread() and torch._C._current_graph_task_id() < 0


def can_stop_shapes() -> bool:
    """If another thread has started a profiler for all threads, PyTorch would stop that one instead of ours."""
    return "shapes" not in began or (owns_profiler_state() and not torch.autograd.profiler._is_profiler_enabled)


def begin() -> None:
    prepare()
    report("start")
    with sparing_the_program():
        start_shapes()
    # Before that, the allocator has no devices, and asking it about them crashes.
    if torch.cuda.is_initialized():
        start_history()


def end() -> None:
    try:
        stop_shapes()
        if "history" in began:
            with no_collection():
                report("memory", memory_history(torch, MAY_HOLD))  # noqa: F821
        report_compiler()
    finally:
        stop()


def stop() -> None:
    try:
        stop_shapes()
        stop_history()
    finally:
        report("end")


@functools.cache
def prepare() -> None:
    """What this leaves behind does nothing while no detail is taken."""
    for module in filter(None, map(sys.modules.get, PROFILER_MODULES)):
        precede(module, ("_enable_profiler", "_enable_profiler_legacy"), make_way_for_profiler)
    precede(torch._C, ("_cuda_record_memory_history", "_cuda_record_memory_history_legacy"), make_way_for_history)
    atexit.register(leave)
    os.register_at_fork(after_in_child=leave_child)


def precede(module: Any, names: tuple[str, ...], make_way: Callable[[], None]) -> None:
    def start_alone(start: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with sparing_the_program():
            make_way()
        return start(*args, **kwargs)

    for name in vars(module).keys() & names:
        setattr(module, name, functools.partial(start_alone, getattr(module, name)))


def make_way_for_profiler() -> None:
    """One on another thread does not meet ours."""
    if "shapes" in began and owns_profiler_state():
        report("notice", OWN_PROFILER)
        stop()


def make_way_for_history() -> None:
    if "history" in began:
        report("notice", OWN_HISTORY)
        stop_history()


def leave() -> None:
    """PyTorch must not be torn down while it records."""
    with sparing_the_program():
        if began:
            stop()
        report_compiler()


def leave_child() -> None:
    """A loader's worker would describe its operators for life. CUDA must not be touched there."""
    began.discard("history")
    with sparing_the_program():
        stop_shapes()


def start_shapes() -> None:
    """Each operator then opens an NVTX range that names its inputs' sizes."""
    if torch.autograd._profiler_enabled() or torch.autograd.profiler._is_profiler_enabled:
        return report("notice", OWN_PROFILER)
    # Each GPU has a thread for the backward pass, and all would write to one table of the profiler's with no lock.
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    if sum(torch.cuda.memory_reserved(gpu) > 0 for gpu in gpus) > 1 and torch.autograd._get_sequence_nr() > 0:
        return report("notice", SEVERAL_GPUS)
    api = torch._C._profiler
    config = api.ProfilerConfig(api.ProfilerState.NVTX, True, False, False, False, False, api._ExperimentalConfig())
    # Not the program's `record_function`, inside which it may start its profiler. A range must end before ours does.
    torch.autograd._enable_profiler(config, set(), {api.RecordScope.FUNCTION, api.RecordScope.BACKWARD_FUNCTION})
    began.add("shapes")
    if hasattr(torch._ops.OpOverload, "redispatch") and not libraries and runs_alone():  # From PyTorch 2.4.
        start_arguments()


def runs_alone() -> bool:
    """The dispatcher's table must not change under another thread's call."""
    others = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
    stacks = [frame for one in others for frame, _ in traceback.walk_stack(one)]
    return not any("torch/nn/" in one.f_code.co_filename or one.f_code.co_name == "forward" for one in stacks)


def start_arguments() -> None:
    """PyTorch's ranges leave out masks and strides, on which the FLOPs depend. These operators get a second range."""
    library = torch.library.Library("aten", "IMPL")
    libraries.append(library)
    for name in WITH_ARGUMENTS:
        if hasattr(torch.ops.aten, name):
            kernel = describing(name, getattr(torch.ops.aten, name).default)
            kernel = torch.compiler.disable(kernel) if "torch._dynamo" in sys.modules else kernel
            library.impl(name, kernel, "BackendSelect", with_keyset=True)


def describing(name: str, operator: Any) -> Callable[..., Any]:
    def whole_numbers(value: Any) -> list[int]:
        return [int(one) for one in (value if isinstance(value, (list, tuple)) else [value]) if isinstance(one, int)]

    def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
        given = [*args, *(kwargs.get(one.name, one.default_value) for one in operator._schema.arguments[len(args) :])]
        sizes = [whole_numbers(one.shape) if torch.is_tensor(one) and not one.is_nested else [] for one in given]
        torch.cuda.nvtx.range_push(f"aten::{name}, op_id = 0, sizes = {sizes}, values = {[*map(whole_numbers, given)]}")
        try:
            return operator.redispatch(keys.remove(torch._C.DispatchKey.BackendSelect), *args, **kwargs)
        finally:
            torch.cuda.nvtx.range_pop()

    return kernel


def stop_shapes() -> None:
    while libraries and runs_alone():
        libraries.pop()._destroy()
    if "shapes" in began:
        began.remove("shapes")
        if torch._C._autograd._profiler_type() == torch._C._profiler.ActiveProfilerType.NVTX:
            torch.autograd._disable_profiler()


def start_history() -> None:
    if torch._C._cuda_isHistoryEnabled():
        return report("notice", OWN_HISTORY)
    record_history(torch)
    began.add("history")


def stop_history() -> None:
    if "history" in began:
        began.remove("history")
        torch.cuda.memory._record_memory_history(enabled=None)


def report_compiler() -> None:
    if "torch._dynamo.utils" in sys.modules and os.getpid() == OWNER:
        report("generated lines", generated_lines())
        report("compiler", "\n".join("\t".join(map(str, row)) for row in compiler_notes()))


def compiler_notes() -> Iterator[tuple[Any, ...]]:
    """Rows of "break" or "recompile", a file, a function, a line, the microseconds that it took, and the reason."""

    def headline(reason: str) -> str:
        return " ".join(reason.partition("\n")[0].split())

    dynamo = sys.modules["torch._dynamo.utils"]
    for one in dynamo.graph_break_reasons:
        for frame in one.user_stack[-1:]:
            yield "break", frame.filename, frame.name, frame.lineno, 0, headline(one.reason)
    for one in getattr(dynamo, "get_compilation_metrics", list)():
        facts = {name: value for name, value in vars(one).items() if value is not None}
        # A break in a loop is not listed above, since Dynamo then gives up the whole function.
        if {"fail_reason", "fail_user_frame_filename", "fail_user_frame_lineno"} <= facts.keys():
            yield "break", one.fail_user_frame_filename, "", one.fail_user_frame_lineno, 0, headline(one.fail_reason)
        if facts.get("cache_size") and "co_filename" in facts:
            took = int(1e6 * facts.get("entire_frame_compile_time_s", 0))
            reason = re.sub(r"^\d+/\d+: ", "", headline(facts.get("recompile_reason", "")))
            yield "recompile", one.co_filename, one.co_name, one.co_firstlineno, took, reason


def generated_lines() -> str:
    """A line for each place in torch.compile's output: its file, its first line, and the frames that it came from."""
    cache = getattr(sys.modules.get("torch._inductor.codecache"), "PyCodeCache", None)
    rows = []
    for path, columns in getattr(cache, "linemaps", {}).items():
        for first_line, trace in zip(*columns):
            frames = re.findall(r'File "(.+)", line (\d+), in (.+)', trace or "")
            rows.append(f"{path}\t{first_line}" + "".join(f"\t{file}\t{name}\t{line}" for file, line, name in frames))
    return "\n".join(rows)

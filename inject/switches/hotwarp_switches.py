"""The switches of `hotwarp try`.

Each switch of src/diagnose/choosing/switches.cpp is the function of its name, which must do just what its edit does.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
MOST_WORKERS = 8

torch: Any = None
Call = Callable[..., Any]
# Each is given a module that the program itself calls, and what that call runs, and returns what to run instead.
wrappers: list[Callable[[Any, Call], Call]] = []


@functools.cache
def note(switch: str, how: str, file: str, line: int) -> None:
    with open(os.environ["HOTWARP_NOTES"] + "/switches", "a", encoding="utf-8", errors="replace") as notes:
        notes.write(f"{switch}\t{how}\t{line}\t{file}\n")


def callers() -> list[Any]:
    """The frames outside this file, Python's library and PyTorch, innermost first."""
    own, standard = (HERE + "/", "<", os.path.dirname(torch.__file__) + "/"), os.path.dirname(os.__file__) + "/"
    frames = []
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if not file.startswith(own) and (is_installed(frame) or not file.startswith(standard)):
            frames.append(frame)
    return frames


def is_installed(frame: Any) -> bool:
    return "-packages/" in frame.f_code.co_filename


def is_called_by_user() -> bool:
    """No edit reaches what an installed package does for itself."""
    return not any(map(is_installed, callers()[:1]))


def thrown(switch: str, how: str = "adds") -> None:
    """Tells hotwarp, with the user's own line, which is where the edit belongs."""
    frame = next((frame for frame in callers() if not is_installed(frame)), None)
    note(switch, how, frame.f_code.co_filename if frame else "", frame.f_lineno if frame else 0)


def overriding(switch: str, setter: Call, *opposites: tuple[Any, ...]) -> Call:
    """The edit takes the place of a line that sets the opposite. Any other setting goes through."""

    def set_unless_opposite(*args: Any, **kwargs: Any) -> Any:
        if args in opposites and is_called_by_user():
            return thrown(switch, "overrides")
        return setter(*args, **kwargs)

    return set_unless_opposite


def tf32() -> None:
    torch.set_float32_matmul_precision("high")
    thrown("tf32")
    opposites = {
        "_set_cublas_allow_tf32": (False,),
        "_set_float32_matmul_precision": ("highest",),
        "_set_fp32_precision_setter": ("cuda", "matmul", "ieee"),
    }
    for name, opposite in opposites.items():
        if hasattr(torch._C, name):
            setattr(torch._C, name, overriding("tf32", getattr(torch._C, name), opposite))


def cudnn_benchmark() -> None:
    torch.backends.cudnn.benchmark = True
    thrown("cudnn_benchmark")
    flag = vars(type(torch.backends.cudnn))["benchmark"]
    flag.setter = overriding("cudnn_benchmark", flag.setter, (False,))


def autocast() -> None:
    """What the model returns is made FP32 again, since the code after it was not written for BF16."""

    def widen(tensor: Any) -> Any:
        return tensor.float() if tensor.dtype == torch.bfloat16 else tensor

    def wrap(module: Any, call: Call) -> Call:
        if not any(parameter.dtype == torch.float32 for parameter in module.parameters()):
            return call
        thrown("autocast")
        device = "cuda" if torch.cuda.is_initialized() else "cpu"

        def cast(*args: Any, **kwargs: Any) -> Any:
            with torch.autocast(device, torch.bfloat16):
                return torch.utils._pytree.tree_map_only(torch.Tensor, widen, call(*args, **kwargs))

        return cast

    wrappers.append(wrap)


def channels_last() -> None:
    """Lists and dictionaries are passed as they are, since the model may write to them."""

    def is_lazy(module: Any) -> bool:
        return any(map(torch.nn.parameter.is_lazy, module.parameters()))

    def reorder(value: Any) -> Any:
        is_image = isinstance(value, torch.Tensor) and value.dim() == 4
        return value.to(memory_format=torch.channels_last) if is_image else value

    def wrap(module: Any, call: Call) -> Call:
        if is_lazy(module):  # Its first call gives it its shapes.
            later = functools.cache(lambda: wrap(module, call))
            return lambda *args, **kwargs: (call if is_lazy(module) else later())(*args, **kwargs)
        if not (filters := [parameter for parameter in module.parameters() if parameter.dim() == 4]):
            return call
        thrown("channels_last")
        with torch.inference_mode(filters[0].is_inference()):  # An opening evaluation must leave them fit to train.
            module.to(memory_format=torch.channels_last)
        return lambda *args, **kwargs: call(*map(reorder, args), **{key: reorder(kwargs[key]) for key in kwargs})

    wrappers.append(wrap)


def compile_models(switch: str, **options: str) -> None:
    def wrap(module: Any, call: Call) -> Any:
        is_compiled = any(part._compiled_call_impl or hasattr(part, "_orig_mod") for part in module.modules())
        # TorchScript refuses `compile`, and Keras means something else by it.
        is_foreign = type(module).compile is not torch.nn.Module.compile or "torch.jit." in type(module).__module__
        if is_compiled or is_foreign or next(module.parameters(), None) is None:
            return call
        thrown(switch)
        # In 2.11, for one, `compile` does nothing for these. So they get a wrapper, as torch.compile gives them.
        if type(module).__module__.startswith("torch.nn.modules."):
            return torch.compile(lambda *args, **kwargs: call(*args, **kwargs), **options)
        module.compile(**options)
        return module._compiled_call_impl.compiled

    wrappers.insert(0, wrap)


def compile() -> None:
    compile_models("compile")


def compile_graphs() -> None:
    """What the program compiles itself only gets the mode."""
    original = torch.compile

    @functools.wraps(original)
    def compile_in_mode(model: Any = None, **options: Any) -> Any:
        is_users = isinstance(getattr(model, "__self__", model), torch.nn.Module) or is_called_by_user()
        if is_users and options.get("mode") in (None, "default") and not options.get("options"):
            thrown("compile_graphs")
            options["mode"] = "reduce-overhead"
        return original(model, **options)

    torch.compile = compile_in_mode
    compile_models("compile_graphs", mode="reduce-overhead")


def override_arguments(kind: type, switch: str, choose: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    original = kind.__init__  # type: ignore[misc]
    signature = inspect.signature(original)

    @functools.wraps(original)
    def init(*args: Any, **kwargs: Any) -> None:
        bound = signature.bind(*args, **kwargs)
        if changes := choose(bound.arguments):
            thrown(switch)
            bound.arguments.update(changes)
        original(*bound.args, **bound.kwargs)

    kind.__init__ = init  # type: ignore[misc]


def fused_optimiser() -> None:
    for kind in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD):
        if "fused" in inspect.signature(kind).parameters:
            override_arguments(
                kind, "fused_optimiser", lambda given: {} if given.get("fused") else {"fused": True, "foreach": None}
            )


def loader_workers() -> None:
    def choose(given: dict[str, Any]) -> dict[str, Any]:
        # Each worker would give the whole of an iterable data set.
        if given.get("num_workers") or isinstance(given["dataset"], torch.utils.data.IterableDataset):
            return {}
        return {"num_workers": min(MOST_WORKERS, len(os.sched_getaffinity(0))), "persistent_workers": True}

    override_arguments(torch.utils.data.DataLoader, "loader_workers", choose)


def pin_memory() -> None:
    override_arguments(
        torch.utils.data.DataLoader, "pin_memory", lambda given: {} if given.get("pin_memory") else {"pin_memory": True}
    )


def is_outermost() -> bool:
    """Not inside another module or a compiled function, nor run by Dynamo or TorchScript as they trace it."""
    return not any(
        frame.f_code.co_name == "_call_impl" or re.search("/torch/(_dynamo|jit)/", frame.f_code.co_filename)
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


def adopt(module: Any) -> Any:
    """Settles what a module and its parts run from now on, and returns the module's."""
    for part in module.modules():
        vars(part).setdefault("_compiled_call_impl", None)
    call = getattr(module._compiled_call_impl, "compiled", None)
    for wrap in wrappers if is_outermost() else []:
        call = wrap(module, call or module._call_impl)
    vars(module)["_compiled_call_impl"] = call
    return call or module._call_impl


def wrap_outermost_modules() -> None:
    """A module runs its `_compiled_call_impl`, if any. The class's sees each one's first call, and no later one."""
    compile_function, compile_module = torch.compile, torch.nn.Module.compile
    is_compiling = getattr(torch.compiler, "is_compiling", lambda: False)  # It came with PyTorch 2.3.
    set_dynamo = torch._C._dynamo.eval_frame.set_eval_frame

    def first_call(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return module._call_impl(*args, **kwargs)
        dynamo = set_dynamo(None)  # Inside a compiled function, it would compile ours.
        try:
            call = adopt(module)
        finally:
            set_dynamo(dynamo)
        return call(*args, **kwargs)

    @functools.wraps(compile_function)
    def compile_around_us(*args: Any, **kwargs: Any) -> Any:
        # Dynamo allows a function only a few graphs, which all modules would then share.
        importlib.import_module("torch._dynamo.eval_frame").skip_code(first_call.__code__)
        return compile_function(*args, **kwargs)

    @functools.wraps(compile_module)
    def compile_and_await_call(module: Any, /, *args: Any, **kwargs: Any) -> None:
        compile_module(module, *args, **kwargs)
        waiting: Any = functools.partial(first_call, module)
        waiting.compiled, module._compiled_call_impl = module._compiled_call_impl, waiting

    torch.compile, torch.nn.Module.compile = compile_around_us, compile_and_await_call
    torch.nn.Module._compiled_call_impl = first_call
    # Unlike other modules, a recurrent one passes this on to its copies, which would then run the original.
    state_of = getattr(torch.nn.RNNBase, "__getstate__", vars)
    torch.nn.RNNBase.__getstate__ = lambda module: {
        name: value for name, value in state_of(module).items() if name != "_compiled_call_impl"
    }


def start(module: Any, names: str) -> None:
    global torch
    torch = module
    note("hook", "adds", "", 0)
    for name in names.split():
        globals()[name]()
    if wrappers and hasattr(torch.nn.Module, "compile"):  # It came with PyTorch 2.1.
        wrap_outermost_modules()

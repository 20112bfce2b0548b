"""Tells who holds the memory of PyTorch's allocator. src/import/trace/memory.cpp reads it.

The tracer asks after a few steps. In a run that is expected to run out of memory, `start` records from the beginning.
The answer is rows of fields with tabs between:

    history    [unlabelled]    If the model's tensors were not looked for.
    site       CALLER FILE FUNCTION LINE    Numbered from 1, and 0 is none.
    gpu        NUMBER START END RESERVED LIMIT    The rows after it are its own.
    block      START END BYTES SITE ROLE    START is 0 if it was there before, and END if it still is.
    failure    BYTES SITE
    fact       NAME NUMBER [TEXT]

Times are on the monotonic clock, in ns. An old PyTorch keeps none: they then only give the order, and the GPU's are 0.
"""

import collections
import contextlib
import gc
import itertools
import os
import sys
import threading
import time
import types
from collections.abc import Iterable, Iterator
from typing import Any

MOST_EVENTS = 200_000
OWN_RANGE = "hotwarp: recording"  # The trace's reader leaves out what happens in it.

Row = tuple[Any, ...]
Frames = list[dict[str, Any]]


def record_history(torch: Any) -> None:
    torch.cuda.memory._record_memory_history(context="all", stacks="python", max_entries=MOST_EVENTS)


def take_snapshot(torch: Any) -> Any:
    lacks_compiler = "_inductor" not in vars(torch)
    if lacks_compiler:
        torch._inductor = None  # A snapshot would import it, which takes seconds.
    try:
        return torch.cuda.memory._snapshot()
    finally:
        if lacks_compiler:
            del torch._inductor


def family_of(kind: type) -> list[type]:
    children: list[type] = type.__subclasses__(kind)
    return [kind, *(one for child in children for one in family_of(child))]


def storage_of(tensor: Any) -> tuple[int, int]:
    """The address and the size of this rank's part, or zeros if it has no plain storage."""
    with contextlib.suppress(RuntimeError):
        storage = getattr(tensor, "_local_tensor", tensor).untyped_storage()
        return storage.data_ptr(), storage.nbytes()
    return 0, 0


def instances_of(kind: type) -> list[Any]:
    """All in one call of C, so that no other thread runs while its half-made objects are in a list of ours."""
    objects, again = itertools.tee(itertools.chain.from_iterable(map(gc.get_objects, [None])))
    return list(itertools.compress(objects, map(set(family_of(kind)).__contains__, map(type, again))))


class Model:
    """The parameters, with the modules' buffers, and the optimisers that exist."""

    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.optimisers = [one for one in instances_of(torch.optim.Optimizer) if "param_groups" in vars(one)]
        tables = [
            vars(one).get(name, {}) for one in instances_of(torch.nn.Module) for name in ("_parameters", "_buffers")
        ]
        found = [one for table in tables for one in table.values()] + [one for _, _, one in self.updates()]
        made = [one for one in found if torch.is_tensor(one) and not torch.nn.parameter.is_lazy(one)]
        self.parameters = list({id(one): one for one in made}.values())

    def updates(self) -> Iterator[tuple[Any, dict[str, Any], Any]]:
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                yield from ((optimiser, group, one) for one in group["params"])

    def roles(self) -> dict[int, str]:
        states = [each for one in self.optimisers for each in one.state.values() if isinstance(each, dict)]
        tensors = {
            "optimiser": [value for state in states for value in state.values()],
            "gradients": [one.grad for one in self.parameters if one.is_leaf],
            "parameters": self.parameters,
        }
        return {storage_of(one)[0]: role for role in tensors for one in tensors[role] if self.torch.is_tensor(one)}

    def still_to_come(self) -> Iterator[Row]:
        """The gradients and the optimiser's state that a whole step would add."""
        gradients, state = {}, {}
        for optimiser, group, one in self.updates():
            size = getattr(one, "_local_tensor", one).nbytes if one.requires_grad else 0
            copies = 2 if "betas" in group else 1 if group.get("momentum") else 0
            gradients[id(one)] = size if one.grad is None else 0
            made = [each for each in optimiser.state.get(one, {}).values() if getattr(each, "shape", None) == one.shape]
            state[id(one)] = max(0, copies - len(made)) * size
        yield "fact", "gradients to come", sum(gradients.values())
        yield "fact", "state to come", sum(state.values())
        yield "fact", "optimisers", len(self.optimisers)
        wide = dict(storage_of(one) for one in self.parameters if one.dtype == self.torch.float32)
        yield "fact", "fp32 parameters", sum(size for address, size in wide.items() if address)


def is_recomputing(frames: Frames) -> bool:
    """Whether a checkpoint's forward pass is being run again. The innermost frame comes first."""
    for frame in frames:
        if frame["filename"].endswith("utils/checkpoint.py") and frame["name"] in ("recompute_fn", "backward"):
            return True
        if "torch/autograd/" in frame["filename"] and frame["name"] == "backward":
            break
    return False


class History:
    def __init__(self, torch: Any, model: "Model | None") -> None:
        self.torch, self.snapshot = torch, take_snapshot(torch)
        self.roles = model.roles() if model else {}
        self.rows: list[Row] = [("history",) if model else ("history", "unlabelled")]
        self.sites: dict[Row, int] = {}
        self.stacks: dict[tuple[int, ...], int] = {}

    def text(self) -> str:
        """Sites are listed as they are met, so each comes before its use."""
        clean = str.maketrans("\t\n", "  ")
        return "".join("\t".join(str(field).translate(clean) for field in row) + "\n" for row in self.rows)

    def site_of(self, frames: Frames) -> int:
        key = tuple(map(id, frames))  # Stacks share their frames.
        if key not in self.stacks:
            site = 0
            for frame in reversed(frames):
                row = "site", site, frame["filename"], frame["name"], frame["line"]
                if row not in self.sites:
                    self.sites[row] = len(self.sites) + 1
                    self.rows.append(row)
                site = self.sites[row]
            self.stacks[key] = site
        return self.stacks[key]

    def add_block(self, start: int, end: int, size: int, frames: Frames, role: str) -> None:
        self.rows.append(("block", start, end, size, self.site_of(frames), role))

    def add_gpu(self, gpu: int, free: int, allowed: float) -> None:
        segments = [one for one in self.snapshot["segments"] if one["device"] == gpu]
        events = [one for one in self.snapshot["device_traces"][gpu] if one["action"] in ("alloc", "free_requested")]
        reserved = sum(one["total_size"] for one in segments)
        now = time.monotonic_ns()
        offset, is_timed = now - time.time_ns(), bool(events) and "time_us" in events[0]
        window = (1000 * events[0]["time_us"] + offset, now) if is_timed else (0, 0)
        self.rows.append(("gpu", gpu, *window, reserved, int(min(reserved + free, allowed))))
        made: dict[int, tuple[int, Frames]] = {}
        clock = 0
        for event in events:
            clock = max(clock + 1, 1000 * event["time_us"] + offset if is_timed else 0)
            if event["action"] == "alloc":
                made[event["addr"]] = clock, event["frames"]
                continue
            start, frames = made.pop(event["addr"], (0, []))
            is_gradient = any(frame["name"] == "zero_grad" for frame in event["frames"])
            is_saved = is_recomputing(frames) and not is_recomputing(event["frames"])
            role = "gradients" if is_gradient else "recomputed" if is_saved else ""
            self.add_block(start, clock, event["size"], frames, role)
        for segment in segments:
            address = segment["address"]
            for block in segment["blocks"]:
                if block["state"] == "active_allocated":
                    start, frames = made.get(address, (0, block.get("frames", [])))
                    self.add_block(start, 0, block["requested_size"], frames, self.roles.get(address, ""))
                address += block["size"]


def memory_history(torch: Any, may_hold: bool) -> str:
    """Finding the model takes a walk over all of Python's objects, and so a tenth of a second or more."""
    history = History(torch, Model(torch) if may_hold else None)
    share_of = getattr(torch.cuda, "get_per_process_memory_fraction", lambda gpu: 1)
    for gpu in sorted({segment["device"] for segment in history.snapshot["segments"]}):
        # Nothing is asked of CUDA while a graph is captured. The limit is then 0, for unknown.
        free, total = (0, 0) if torch.cuda.is_current_stream_capturing() else torch.cuda.mem_get_info(gpu)
        history.add_gpu(gpu, free, share_of(gpu) * total)
    return history.text()


def tensors_in(torch: Any, name: str, value: Any, depth: int = 3) -> Iterator[tuple[str, Any]]:
    """With the name of the variable or the attribute that holds each."""
    if torch.is_tensor(value):
        yield name, value
    elif depth == 0 or isinstance(value, (type, types.ModuleType, torch.optim.Optimizer)):
        return
    elif isinstance(value, (list, tuple, dict, collections.deque)):
        for item in list(value.values() if isinstance(value, dict) else value):
            yield from tensors_in(torch, name, item, depth - 1)
    else:
        for attribute, item in list(getattr(value, "__dict__", {}).items()):
            if not attribute.startswith("_"):
                yield from tensors_in(torch, f"{name}.{attribute}", item, depth - 1)


def uses_of_parameters(tensors: Iterable[Any]) -> collections.Counter[int]:
    """In the autograd graphs behind these tensors."""
    seen = {one.grad_fn for one in tensors} - {None}
    waiting, uses = list(seen), collections.Counter[int]()
    while waiting:
        for node, _ in waiting.pop().next_functions:
            if hasattr(node, "variable"):
                uses[id(node.variable)] += 1
            elif node is not None and node not in seen:
                seen.add(node)
                waiting.append(node)
    return uses


def score_bytes(torch: Any, tensors: Iterable[Any]) -> int:
    """A language model's head is as wide as one of its embeddings is long. Its loss is taken in FP32."""
    words = {getattr(one, "num_embeddings", 0) for one in instances_of(torch.nn.Embedding)}
    heads = [one for one in instances_of(torch.nn.Linear) if getattr(one, "out_features", None) in words]
    shapes = {one.shape for one in tensors if one.grad_fn and not one.is_nested and one.dim() == 3}
    sizes = [shape[0] * shape[1] * one.out_features for one in heads for shape in shapes if shape[2] == one.in_features]
    return 4 * int(max(sizes, default=0))


def program_facts(torch: Any, model: Model) -> Iterator[Row]:
    """How far the forward pass has come, and which variables keep the most. Only a run that is over can afford this."""
    held: dict[tuple[int, str, bool], list[Any]] = collections.defaultdict(list)
    outermost, frame = None, sys._current_frames().get(threading.main_thread().ident or 0)
    while frame:
        for variable, value in list(frame.f_locals.items()) if frame.f_globals is not globals() else ():
            with contextlib.suppress(Exception):  # Any object of the program's may be asked here.
                for name, tensor in tensors_in(torch, variable, value):
                    # A library's variable is not the user's to change.
                    held[id(frame), name, "-packages/" not in frame.f_code.co_filename].append(tensor)
        if frame.f_code.co_name == "_call_impl":
            outermost = frame.f_locals.get("self")
        if frame.f_globals.get("__name__") == "torch.autograd" and frame.f_locals.get("create_graph"):
            yield "fact", "creates graph", 1
        frame = frame.f_back
    named = [(name if is_own else "", some) for (_, name, is_own), some in held.items()]
    sizes = [(sum(dict(map(storage_of, some)).values()), name) for name, some in named if len(some) > 1]
    passes = [(max(uses_of_parameters(some).values(), default=0), name) for name, some in named]
    yield "fact", "longest list", *max(sizes, default=(0, ""))
    yield "fact", "longest graph", *max(passes, default=(0, ""))
    reached = uses_of_parameters(one for some in held.values() for one in some)
    inputs = {id(one) for name, some in named for one in some if name and not isinstance(one, torch.nn.Parameter)}
    yield "fact", "inputs reached", len(inputs & reached.keys())
    if isinstance(outermost, torch.nn.Module):
        trained = [one for one in outermost.parameters() if one.requires_grad]
        yield "fact", "evaluates", int(not outermost.training)
        yield "fact", "infers", int(not outermost.training and not torch.is_grad_enabled())
        yield "fact", "parameters reached", sum(id(one) in reached for one in trained)
        yield "fact", "parameters trained", len(trained)
    yield "fact", "scores", score_bytes(torch, (one for some in held.values() for one in some))


def start(torch: Any, setting: str) -> None:
    """A program may survive a failure, so only the last one's file is left."""

    def observe(gpu: int, size: int, allowed: int, free: int) -> None:
        with contextlib.suppress(Exception), torch.cuda.nvtx.range(OWN_RANGE):
            history = History(torch, model := Model(torch))
            history.add_gpu(gpu, free, allowed)
            failures = [one["frames"] for one in history.snapshot["device_traces"][gpu] if one["action"] == "oom"]
            history.rows.append(("failure", size, history.site_of(failures[-1]) if failures else 0))
            history.rows.append(("fact", "allowed", allowed))
            with contextlib.suppress(Exception):
                history.rows += model.still_to_come()
                history.rows += program_facts(torch, model)
            with open(f"{os.environ['HOTWARP_NOTES']}/memory-{os.getpid()}", "wb") as file:
                file.write(history.text().encode(errors="surrogateescape"))

    def begin() -> None:
        with contextlib.suppress(Exception):  # Another allocator keeps no history.
            record_history(torch)
            torch._C._cuda_attach_out_of_memory_observer(observe)

    torch.cuda._lazy_call(begin)

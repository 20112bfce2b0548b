"""The scopes of <hotwarp/timer.hpp> for Python.

The header itself makes the NVTX ranges and the events for `hotwarp run`. It can be switched on only when a process
starts, so a profile session keeps its own tree here.
"""

from __future__ import annotations

import ctypes
import functools
import inspect
import math
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from ._install import find_timer_library

F = TypeVar("F", bound=Callable[..., Any])

_DEEPEST = 63  # As in the header, deeper recursion counts towards the stage at this depth.


@functools.cache
def header() -> ctypes.CDLL:
    """The functions of python/timer.cpp."""
    library = ctypes.CDLL(str(find_timer_library()))
    for begin in (library.hotwarp_begin_timer, library.hotwarp_begin_frame):
        begin.restype = ctypes.c_void_p
    for end in (library.hotwarp_end_timer, library.hotwarp_end_frame):
        end.argtypes = [ctypes.c_void_p]
    library.hotwarp_count.argtypes = [ctypes.c_char_p, ctypes.c_double]
    library.hotwarp_has_nvtx.restype = ctypes.c_bool
    return library


@dataclass
class Stage:
    duration_ns: int = 0
    calls: int = 0
    depth: int = 0
    children: dict[str, Stage] = field(default_factory=dict)

    def to_json(self, name: str, parent: str) -> dict[str, Any]:
        """A node of timer_frames.json."""
        children = [child.to_json(key, f"{parent}/{name}") for key, child in list(self.children.items())]
        seconds = self.duration_ns / 1e9
        return {"name": name, "duration": seconds, "count": self.calls, "parent": parent, "children": children}


class FrameRecord:
    """What all threads time and count during one frame."""

    def __init__(self, synchronises: bool) -> None:
        self.frame = Stage(calls=1)
        self.counters: dict[str, float] = {}
        self.lock = threading.Lock()
        self._synchronises = synchronises

    def now_ns(self) -> int:
        if self._synchronises:
            header().hotwarp_wait_for_streams()
        return time.perf_counter_ns()

    def to_json(self) -> dict[str, Any]:
        root = Stage(calls=1, children={"frame": self.frame}).to_json("GlobalTimer", "")
        return {**root, "counters": dict(self.counters)} if self.counters else root


_record: FrameRecord | None = None


@contextmanager
def recording(synchronises: bool) -> Iterator[FrameRecord]:
    global _record
    outer, _record = _record, FrameRecord(synchronises)
    try:
        yield _record
    finally:
        _record = outer


class _OpenScopes(threading.local):
    def __init__(self) -> None:
        self.stack: list[tuple[int, FrameRecord | None, Stage | None, int]] = []  # Handle, record, stage, start.


_open = _OpenScopes()


class Timer:
    """Names a stage, as `with Timer("solve"):` or `@Timer("solve")`. Stages nest, and any thread may open them.

    It is timed in a profile session and under `hotwarp run`, and is always an NVTX range.
    """

    def __init__(self, name: str) -> None:
        self._bytes = name.encode(errors="replace")
        self.name = self._bytes.decode()

    def __enter__(self) -> Timer:
        handle, record, stack = header().hotwarp_begin_timer(self._bytes), _record, _open.stack
        if record is None:
            stack.append((handle, None, None, 0))
            return self
        parent = stack[-1][2] if stack and stack[-1][1] is record else record.frame
        stage = None
        if parent is not None and parent.depth + 1 < _DEEPEST:
            stage = parent.children.get(self.name) or parent.children.setdefault(
                self.name, Stage(depth=parent.depth + 1)
            )
        stack.append((handle, record, stage, record.now_ns()))
        return self

    def __exit__(self, *exception: object) -> None:
        handle, record, stage, start_ns = _open.stack.pop()
        if record is not None and stage is not None:
            elapsed_ns = record.now_ns() - start_ns
            with record.lock:
                stage.duration_ns += elapsed_ns
                stage.calls += 1
        header().hotwarp_end_timer(handle)

    def __call__(self, function: F) -> F:
        lazy_kinds = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
        if any(is_kind(function) for is_kind in lazy_kinds):
            warnings.warn(
                f"Timer({self.name!r}) times only the call, and a generator or an async function does its work later. "
                "Put `with Timer(...):` around the code that runs it.",
                stacklevel=2,
            )

        @functools.wraps(function)
        def timed(*arguments: Any, **keywords: Any) -> Any:
            with self:
                return function(*arguments, **keywords)

        return cast(F, timed)


class Frame:
    """Marks one step of a loop of your own, for `hotwarp run` and `hotwarp profile`. A session marks its own."""

    def __init__(self, *, warm_up: bool = False) -> None:
        self._warm_up = warm_up
        self._handles: list[int] = []

    def __enter__(self) -> Frame:
        self._handles.append(header().hotwarp_begin_frame(bool(self._warm_up)))
        return self

    def __exit__(self, *exception: object) -> None:
        header().hotwarp_end_frame(self._handles.pop())


def count(name: str, amount: float = 1) -> None:
    """Adds to one of the frame's counters, such as a solver's iterations. A comparison flags counters that changed."""
    amount = float(amount)
    header().hotwarp_count(name.encode(errors="replace"), amount)
    if (record := _record) is not None and math.isfinite(amount):
        with record.lock:
            record.counters[name] = record.counters.get(name, 0) + amount

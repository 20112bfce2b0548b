"""What is profiled, and the plan of its frames."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar, Union

from .._command import StrPath
from .._timer import Frame
from ._cuda import wait_for_gpus


class Advancing(Protocol):
    def advance(self) -> object: ...


World = Union[Advancing, Callable[[], object]]
Segment = tuple[Literal["advance", "profile"], int]
Result = dict[str, Any]


def frame_function(world: World) -> Callable[[], object]:
    """What runs one frame. libuipc's worlds finish a frame with retrieve()."""
    if isinstance(world, type):
        raise TypeError(f"a world is an object, not a class: give {world.__name__}(...)")
    advance: Callable[[], object] | None = getattr(world, "advance", None)
    retrieve = getattr(world, "retrieve", None)
    if callable(advance):
        return (lambda: (advance(), retrieve())) if callable(retrieve) else advance
    if callable(world):
        return world
    raise TypeError(f"a world is a callable or has advance(), and a {type(world).__name__} is neither")


def warm_up(run_frame: Callable[[], object], frames: int) -> None:
    for _ in range(frames):
        with Frame(warm_up=True):
            run_frame()
    wait_for_gpus()


def result_folder(output_dir: StrPath, name: str) -> Path:
    if name in ("", ".", "..") or "/" in name:
        raise ValueError(f"the name {name!r} is not a valid folder name; choose one without a slash")
    return Path(output_dir, name).absolute()


S = TypeVar("S", bound="BaseSession")


class BaseSession(ABC):
    def __init__(self, name: str) -> None:
        self._name = name
        self._segments: list[Segment] = []
        self._result: Result | None = None

    @property
    def result(self) -> Result:
        if self._result is None:
            raise RuntimeError("a session has a result once its `with` block has ended without an exception")
        return self._result

    def advance(self: S, num_frames: int = 1) -> S:
        """Frames that are not measured: a warm-up, or the way to the frames of interest."""
        return self._add(("advance", operator.index(num_frames)))

    def profile(self: S, num_frames: int = 1) -> S:
        """Frames that are measured."""
        return self._add(("profile", operator.index(num_frames)))

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *details: object) -> None:
        if exception_type is not None:
            return
        frames = sum(count for action, count in self._segments if action == "profile")
        if frames == 0:
            raise ValueError("no frame was profiled: call profile(n) with n of 1 or more")
        self._result = self._finish({"name": self._name, "num_frames": frames, "steps": self._segments})

    def _add(self: S, segment: Segment) -> S:
        if self._result is not None:
            raise RuntimeError("this session has ended; start another")
        if segment[1] < 0:
            raise ValueError(f"{segment[0]}() takes a number of frames, not {segment[1]}")
        if segment[1] > 0:
            self._segments.append(segment)
            self._take(segment)
        return self

    @abstractmethod
    def _take(self, segment: Segment) -> None:
        """Called as each segment is asked for."""

    @abstractmethod
    def _finish(self, plan: Result) -> Result:
        """Returns `plan`, which has the name and the frames, with what was measured."""

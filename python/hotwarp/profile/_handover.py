"""Gets a world, and its state, from this process into a child."""

from __future__ import annotations

import gc
import inspect
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._install import HotwarpError
from .._timer import Frame
from ._cuda import capture_range, wait_for_gpus
from ._torch import apply_settings, read_settings, reduce_pinned
from ._world import Segment, World, frame_function, warm_up

JOB_VARIABLE = "HOTWARP_NSIGHT_JOB"  # Names the job's folder. As an argument, it would make every two runs differ.

Factory = Callable[[], World]


def can_resume(world: object) -> bool:
    return all(callable(getattr(world, name, None)) for name in ("dump", "recover"))


@dataclass
class Job:
    """What the child does. It is run once for each profiler, so it changes none of its files."""

    folder: Path
    segments: list[Segment]
    is_factory: bool
    resumes: bool
    rehearses: bool
    torch_settings: dict[str, object] = field(default_factory=read_settings)

    def run(self) -> None:
        apply_settings(self.torch_settings)
        world = self._make_world()
        if self.rehearses:  # A process's first frame also loads kernels and libraries, and fills memory pools.
            warm_up(frame_function(world), 1)
            if self.resumes:
                self._recover(world)
            else:
                del world  # Two may not fit on the GPU.
                gc.collect()
                world = self._make_world()
        run_frame = frame_function(world)
        for action, frames in self.segments:
            (warm_up if action == "advance" else _capture)(run_frame, frames)

    def _load(self, name: str) -> Any:
        with (self.folder / name).open("rb") as file:
            return pickle.load(file)

    def _make_world(self) -> World:
        world: World = self._load("world")() if self.is_factory else self._load("world")
        if self.resumes:
            self._recover(world)
        return world

    def _recover(self, world: Any) -> None:
        if world.recover(*self._load("state")) is False:
            sys.exit("The world's recover() returned False. Does it read from where dump() wrote?")


def _capture(run_frame: Callable[[], object], frames: int) -> None:
    wait_for_gpus()
    with capture_range():
        for _ in range(frames):
            with Frame():
                run_frame()
                wait_for_gpus()


def write_job(
    folder: Path, world: World | None, factory: Factory | None, segments: list[Segment], rehearse: bool
) -> None:
    """A world that can resume takes its first unmeasured frames here, once, rather than in every child."""
    segments = list(segments)
    resumes = can_resume(world)
    if world is not None and resumes:
        if segments[0][0] == "advance":
            _store(folder / "world", factory or world)  # A world that cannot travel is refused before its frames run.
        while segments[0][0] == "advance":
            warm_up(frame_function(world), segments.pop(0)[1])
        _store(folder / "state", _dump(world, folder / "dump"))
    elif factory is not None and (frames := _frame_number(world)):
        segments.insert(0, ("advance", frames))
    _store(folder / "world", factory or world)  # After dump(), which may note in the world where its state is.
    job = Job(folder, segments, factory is not None, resumes, rehearse and segments[0][0] == "profile")
    (folder / "job").write_bytes(pickle.dumps((sys.path, sys.argv)) + pickle.dumps(job))


def _store(file: Path, value: object) -> None:
    import cloudpickle  # Unlike pickle, it takes closures and what a script or a notebook defines.

    class Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Any:
            return reduce_pinned(part) or super().reducer_override(part)

    try:
        with file.open("wb") as stream:
            Pickler(stream).dump(value)
    except OSError:
        raise
    except Exception as error:  # A __reduce__ may raise anything.
        raise HotwarpError(
            f"the {file.name} cannot be sent to the child process that ncu needs: {error}\n"
            "Pass factory=, a function that builds the world from plain values, and make dump() and recover() "
            "use only files or plain values. Or profile the whole script with `hotwarp profile`."
        ) from error


def _frame_number(world: object) -> int | None:
    frame = getattr(world, "frame", None)
    number = frame() if callable(frame) else frame
    return number if isinstance(number, int) else None


def _accepts(function: Callable[..., object], *arguments: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # An extension's method need not have a signature.
        pass
    return True


def _dump(world: Any, path: Path) -> tuple[object, ...]:
    """Saves the world's state, and returns the arguments for its recover()."""
    wants_path = not _accepts(world.dump)
    state = world.dump(str(path)) if wants_path else world.dump()
    if state is False:
        raise HotwarpError("the world's dump() returned False\nCheck that it can write its files.")
    if wants_path:
        state = str(path)
    elif state is None or state is True:
        state = _frame_number(world)  # As libuipc's, which keeps a dump for each frame.
    return (state,) if state is not None and _accepts(world.recover, state) else ()

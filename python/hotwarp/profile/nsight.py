"""Profiles chosen frames of a world in a child process: a timeline, then ncu's counters for the longest kernels.

ncu has to start the process that it measures, so `hotwarp profile` runs the frames in a child, which shares the GPU
with this process. The child gets a copy of the world from cloudpickle, or builds one with `factory`.

- Use a factory if the world holds what cannot be pickled (a native handle, a CUDA graph, a lock), or what a copy does
  not preserve: arrays that share memory, or pinned memory other than PyTorch's. It takes no arguments, and is itself
  pickled. If the world has a `frame`, the child first replays that many frames.
- What a script or a notebook defines is copied with the globals that it uses. An imported module is imported afresh.
  The child gets PyTorch's TF32 and cuDNN switches, default type, thread count and gradient mode. Set anything else,
  such as autocast or the current device, in the factory or in the frame.
- A world with `dump()` and `recover()` is advanced once, here, and each child recovers it. `recover` gets what it
  takes: nothing, the value that `dump()` returned, or else the frame's number. If `dump` needs an argument, both get
  the path of a temporary file. Either may return False to say that it failed, and `recover` is called more than once.

The result has `summary`, `analysis`, `rows` (its kernels), and the paths `output_dir`, `report_md`, `report_json`,
`report_html`, `csv_path` and `ncu_rep`, which is None without counters. To check a finding, call `run` again: the
command that the report prints works only while the world exists.
"""

from __future__ import annotations

import itertools
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from .._command import StrPath, flags, run_command
from .._install import HotwarpError
from .._reports import analyze
from .._timer import header
from ._handover import JOB_VARIABLE, Factory, write_job
from ._world import BaseSession, Result, Segment, World, frame_function, result_folder

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Options", "Session", "run", "session"]


class Options(TypedDict, total=False):
    """For `hotwarp profile`. What is left out keeps the command's default."""

    ncu_set: str | None  # --set
    ncu_path: StrPath | None  # --ncu-path
    kernel_filter: str | None  # --kernel
    skip_kernels: int | None  # --skip
    max_kernels: int | None  # --count
    like: Result | StrPath | None  # --like: an earlier result, or its folder
    timeout: float | None  # --timeout
    min_share: float | None  # --min-share, for the findings alone
    source: StrPath | None  # --source
    extra_args: Sequence[str]  # Any other flags, such as "--timeline-only".


class Session(BaseSession):
    """Notes the frames that `advance` and `profile` ask for, and runs them when the `with` block ends.

    The child gets a pickled copy of `world`, or builds its own with `factory`. A world with dump() and recover() is
    advanced here up to the first profiled frame, and resumes there. With `rehearse`, a child that would start on a
    profiled frame first runs one frame to warm up, and then restores the world.

    `output_dir` gets a folder `name`-ncu, in place of an earlier result of that name. Without it, the result goes to a
    new folder in hotwarp-results.
    """

    def __init__(
        self,
        world: World | None = None,
        *,
        name: str = "scene",
        output_dir: StrPath | None = None,
        factory: Factory | None = None,
        rehearse: bool = True,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name)
        if JOB_VARIABLE in os.environ:
            raise HotwarpError(
                "nsight was called again in its own child process\n"
                "Keep the call out of the module that defines the world, or under `if __name__ == '__main__':`."
            )
        if world is not None or factory is None:
            frame_function(world)  # type: ignore[arg-type]  # It refuses None as it does any other non-world.
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown options {sorted(unknown)}; there are {list(Options.__annotations__)}")
        self._world, self._factory, self._rehearse = world, factory, rehearse
        self._options = options
        self._folder = result_folder("hotwarp-results" if output_dir is None else output_dir, name)
        self._replaces = output_dir is not None

    def _take(self, segment: Segment) -> None:
        pass

    def _finish(self, plan: Result) -> Result:
        frames = "frame" if header().hotwarp_has_nvtx() else None
        with tempfile.TemporaryDirectory() as job:
            write_job(Path(job), self._world, self._factory, self._segments, self._rehearse)
            folder = self._choose_folder()
            # Whoever calls this wants counters, even where copies or the host leave no kernel hot.
            words = flags(output=folder, overwrite=self._replaces, range=frames, min_share=0)
            _run_profile([*words, *_profile_flags(self._options)], job)
        given = self._options
        analysis = analyze(
            folder,
            range=frames,
            kernel=given.get("kernel_filter"),
            min_share=given.get("min_share"),
            source=given.get("source"),
            output_dir=folder,
        )
        reports = [entry["path"] for entry in analysis["inputs"] if entry["format"] == "ncu-report"]
        return {
            **plan,
            "summary": analysis.text.rstrip(),
            "analysis": analysis,
            "rows": analysis.kernels,
            "output_dir": str(folder),
            "ncu_rep": reports[0] if reports else None,
            "csv_path": str(folder / "kernels.csv"),
            "report_md": str(folder / "report.md"),
            "report_json": str(folder / "report.json"),
            "report_html": str(folder / "report.html"),
        }

    def _choose_folder(self) -> Path:
        if self._replaces:
            return Path(f"{self._folder}-ncu")
        folders = (Path(f"{self._folder}-ncu-{number}") for number in itertools.count(1))
        return next(folder for folder in folders if not folder.exists())


def _run_profile(words: list[str], job: str) -> None:
    child = [sys.executable, str(Path(__file__).with_name("_child.py"))]
    # Where no GPU is found, the binary gives its own command line to run elsewhere, but the job will be gone.
    instead = "The command to run is the one that started this Python program."
    run_command(["profile", *words, "--", *child], echo=True, variables={JOB_VARIABLE: job}, instead_of_command=instead)


def _profile_flags(options: Options) -> list[str]:
    like = options.get("like")
    return [
        *flags(set=options.get("ncu_set"), ncu_path=options.get("ncu_path"), kernel=options.get("kernel_filter")),
        *flags(skip=options.get("skip_kernels"), count=options.get("max_kernels"), timeout=options.get("timeout")),
        *flags(like=like["output_dir"] if isinstance(like, dict) else like),
        *options.get("extra_args", ()),
    ]


session = Session


def run(
    world: World | None = None,
    num_frames: int = 3,
    output_dir: StrPath | None = None,
    *,
    name: str = "scene",
    warmup: int = 0,
    factory: Factory | None = None,
    rehearse: bool = True,
    **options: Unpack[Options],
) -> Result:
    """Advances `warmup` frames and profiles the next `num_frames`. The other keywords are those of a Session.

    The result has `summary` (the one-screen report), `analysis`, `rows` (its kernels), `name`, `num_frames`, `steps`,
    and the paths `output_dir`, `report_md`, `report_json`, `report_html`, `csv_path` and `ncu_rep` (None without
    counters). Raises HotwarpError if the world cannot be sent, fails, or finds no GPU.
    """
    with Session(world, name=name, output_dir=output_dir, factory=factory, rehearse=rehearse, **options) as frames:
        frames.advance(warmup).profile(num_frames)
    return frames.result

"""Times a world's frames in this process, with no profiler attached."""

from __future__ import annotations

import itertools
import os
import platform
import re
import time
import warnings
from pathlib import Path
from typing import Any

from .._command import StrPath
from .._display import format_seconds
from .._install import HotwarpError
from .._output import make_private_folder
from .._reports import analyze
from .._stats import Stats
from .._timer import Frame, FrameRecord, Stage, recording
from ._cuda import describe_gpus, wait_for_gpus
from ._files import SCHEMA_VERSION, check_folder, save_result
from ._world import BaseSession, Result, Segment, World, frame_function, result_folder, warm_up

_GPU_WAIT = "(waiting for the GPU)"


class Session(BaseSession):
    """Runs frames as `advance` and `profile` are called. `result` is there after the `with` block.

    `output_dir` gets a folder called `name`, in place of an earlier result of that name. `sync_timers` makes each
    Timer wait for the GPU at both ends, so that a stage includes its kernels; that removes overlap and slows the
    frame. Results that differ in `workload` compare as inconclusive. `workspace` may hold libuipc's systems.json.
    """

    def __init__(
        self,
        world: World,
        *,
        name: str = "scene",
        output_dir: StrPath | None = None,
        sync_timers: bool = False,
        workload: str | None = None,
        workspace: StrPath | None = None,
    ) -> None:
        super().__init__(name)
        self._run_frame = frame_function(world)
        self._sync_timers = sync_timers
        self._workload = workload
        self._workspace = None if workspace is None else os.path.abspath(workspace)
        self._records: list[FrameRecord] = []
        self._folder = None if output_dir is None else _prepare_folder(output_dir, name)

    def _take(self, segment: Segment) -> None:
        action, frames = segment
        if action == "advance":
            return warm_up(self._run_frame, frames)
        wait_for_gpus()  # Earlier work is not the first frame's.
        for _ in range(frames):
            self._records.append(self._time_frame())

    def _time_frame(self) -> FrameRecord:
        with recording(self._sync_timers) as record, Frame():
            start_ns = time.perf_counter_ns()
            self._run_frame()
            end_ns = time.perf_counter_ns()
            if wait_for_gpus():
                launched_ns, end_ns = end_ns, time.perf_counter_ns()
                record.frame.children[_GPU_WAIT] = Stage(end_ns - launched_ns, calls=1)
            record.frame.duration_ns = end_ns - start_ns
        return record

    def _finish(self, plan: Result) -> Result:
        frames = [record.to_json() for record in self._records]
        seconds = sum(record.frame.duration_ns for record in self._records) / 1e9
        if len(frames) != plan["num_frames"]:
            raise RuntimeError("a frame failed inside this session, so it has no result")
        result = {
            "schema": f"hotwarp.benchmark/{SCHEMA_VERSION}",
            "schema_version": SCHEMA_VERSION,
            **plan,
            "wall_time": seconds,
            "summary": self._summary(len(frames), seconds),
            "workspace": self._workspace,
            "environment": self._environment(),
            "timer_frames": frames,
            "stats": Stats(frames),
            "output_dir": None,
        }
        if self._folder is not None:
            result["output_dir"] = str(_keep(result, self._folder))
        return result

    def _summary(self, frames: int, seconds: float) -> str:
        total = f"{frames} frame{'s' if frames > 1 else ''} in {format_seconds(seconds)}"
        caveat = ", with synchronised timers" if self._sync_timers else ""
        return f"{self._name}: {total}, {format_seconds(seconds / frames)} a frame{caveat}"

    def _environment(self) -> dict[str, Any]:
        cpu = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        return {
            **describe_gpus(),
            "cpu": cpu and cpu[1].strip(),
            "python": platform.python_version(),
            "timer_sync": "on" if self._sync_timers else "off",
            "workload": self._workload,
        }


def _keep(result: Result, folder: Path) -> Path:
    """Returns where the result is. Files that the world has put in its way cost a warning, not the measurement."""
    try:
        check_folder(folder)
    except HotwarpError as error:
        others = (folder / f"result-{number}" for number in itertools.count(1))
        folder = next(other for other in others if not other.exists())
        warnings.warn(f"The result goes to {folder}: {error}", stacklevel=4)
    save_result(result, folder)
    try:
        make_private_folder(folder / "report")
        analyze(folder, output_dir=folder / "report")
    except (HotwarpError, FileExistsError) as error:
        analyze(folder)  # Raises again, unless only the writing failed.
        warnings.warn(f"The result is saved without its report: {error}", stacklevel=4)
    return folder


def _prepare_folder(output_dir: StrPath, name: str) -> Path:
    """Before the frames run, so that a bad path costs no time."""
    folder = result_folder(output_dir, name)
    check_folder(folder)
    make_private_folder(folder)
    return folder

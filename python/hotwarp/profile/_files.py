"""benchmark.json and timer_frames.json, which schemas/benchmark-1.schema.json describes."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .._command import StrPath
from .._install import HotwarpError
from .._output import BENCHMARK, check_is_no_stream, check_replaceable, holds_content, make_private_folder, write_files
from .._stats import Stats
from ._world import Result

SCHEMA_VERSION = 1

_BENCHMARK = "benchmark.json"
_FRAMES = "timer_frames.json"
_LARGEST_BYTES = 1 << 30  # As for the command: a million frames with several timers each.
_NOT_STORED = ("stats", "timer_frames", "output_dir")


def check_folder(folder: Path) -> None:
    """Raises HotwarpError unless a result would replace only an earlier one of this package."""
    if (folder / "hotwarp.json").exists():
        raise HotwarpError(f"{folder} holds a result of the hotwarp command\nChoose another name or output_dir.")
    for name in (_BENCHMARK, _FRAMES):
        check_is_no_stream(folder / name)
    check_replaceable(folder / _BENCHMARK, BENCHMARK)
    if not holds_content(folder / _BENCHMARK):  # The frames have no mark, and are ours only beside our record.
        check_replaceable(folder / _FRAMES, None)


def save_result(result: Result, folder: Path) -> None:
    check_folder(folder)
    benchmark = {key: value for key, value in result.items() if key not in _NOT_STORED}
    texts = {_BENCHMARK: json.dumps(benchmark, indent=2), _FRAMES: json.dumps(result["timer_frames"])}
    make_private_folder(folder)
    write_files({folder / name: f"{text}\n".encode() for name, text in texts.items()}, private=True)


def find_result(directory: StrPath) -> Path:
    """Takes the `output_dir` of a run for its result, if there is only one in it."""
    folder = Path(directory)
    if (folder / _BENCHMARK).exists() or (folder / "hotwarp.json").exists():
        return folder
    inside = sorted(file.parent for file in folder.glob(f"*/{_BENCHMARK}"))
    if len(inside) > 1:
        raise HotwarpError(f"{folder} holds several results\nName one: {', '.join(map(str, inside))}")
    return inside[0] if inside else folder


def load_result(result_dir: StrPath) -> Result:
    """Reads a folder that `profile.run`, `hotwarp run` or libuipc wrote."""
    folder = find_result(result_dir)
    if not (folder / _BENCHMARK).exists():
        raise FileNotFoundError(f"{folder} has no {_BENCHMARK}. For a profiler's capture, use hotwarp.analyze().")
    benchmark = _read(folder / _BENCHMARK, dict)
    version = benchmark.get("schema_version", 1)
    if version not in range(SCHEMA_VERSION + 1):
        raise HotwarpError(
            f"{folder / _BENCHMARK} has format version {version}, and this hotwarp reads version {SCHEMA_VERSION}\n"
            "Use a newer hotwarp."
        )
    frames = _read(folder / _FRAMES, list) if (folder / _FRAMES).exists() else []
    return {**benchmark, "timer_frames": frames, "stats": Stats(frames), "output_dir": str(folder.absolute())}


def _read(file: Path, kind: type) -> Any:
    check_is_no_stream(file)
    if file.stat().st_size > _LARGEST_BYTES:
        raise HotwarpError(f"{file} is larger than 1 GiB\nTime fewer frames.")
    try:
        content = json.loads(file.read_bytes())
        if not isinstance(content, kind):
            raise ValueError(f"it holds a {type(content).__name__}, not a {kind.__name__}")
    except ValueError as error:
        raise HotwarpError(f"{file} is damaged: {error}\nRun the benchmark again, or fix the file.") from None
    return content

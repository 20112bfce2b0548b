"""`hotwarp replay`, and what it found."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from ._command import StrPath, flags, run_command
from ._table import Table
from ._trials import with_commas


class Replay:
    """A hotwarp.replay/1 document. `replay["name"]` is a field of it."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.warnings: list[str] = data["warnings"]
        self.kernels = Table(data["kernels"], ["name", "is_faithful", "baseline_ns", "program_ns", "reason"])
        rows = [{"kernel": kernel["name"], **variant} for kernel in data["kernels"] for variant in kernel["variants"]]
        self.variants = Table(rows, ["kernel", "name", "outcome", "time_ns", "change_pct", "results_text"])

    def __getitem__(self, field: str) -> Any:
        return self.data[field]

    def __repr__(self) -> str:
        return repr(self.variants or self.kernels)


def replay(
    result: StrPath,
    *,
    kernel: str | None = None,
    files: Sequence[StrPath] = (),
    set: Mapping[str, Sequence[object]] | None = None,
    block: Sequence[object] = (),
    grid: Sequence[object] = (),
    nvcc_flags: str | None = None,
    tolerance: float | None = None,
    diagnose: bool = False,
) -> Replay:
    """Times and checks the edited kernels of a result folder on their recorded launches.

    The keywords are the flags of `hotwarp replay`, with `files` for --with. Raises HotwarpError if it has no recording.
    """
    if isinstance(files, str):
        raise TypeError('files is a list, such as ["faster.cu"]')
    macros = [f"{name}={with_commas(values)}" for name, values in (set or {}).items()]
    options = flags(kernel=kernel, set=macros, block=with_commas(block), grid=with_commas(grid), tolerance=tolerance)
    options += flags(nvcc_flags=nvcc_flags, diagnose=diagnose, **{"with": [os.fspath(file) for file in files]})
    return Replay(json.loads(run_command(["replay", "--format=json", *options, "--", os.fspath(result)]).text))

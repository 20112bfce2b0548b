"""`hotwarp try`, and the report that it returns."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ._command import StrPath, flags
from ._reports import Names, Report, Rows, make_report


class Trials(Report):
    """A hotwarp.trials/1 document."""

    _STEM = "trials"
    _SCHEMA = "hotwarp.trials/1"

    trials = Rows("name outcome time_ns change_pct low_pct high_pct results_text")

    @property
    def best(self) -> dict[str, Any] | None:
        """The fastest trial whose results do not differ, if any is faster than the program as it is."""
        return next((dict(trial) for trial in self["trials"] if trial["name"] == self["best"]), None)


def try_switches(
    command: Sequence[StrPath],
    *,
    fix: Names = None,
    set: Mapping[str, Sequence[object]] | None = None,
    build: str | None = None,
    build_folder: StrPath | None = None,
    in_place: bool = False,
    budget: float | None = None,
    check: str | None = None,
    tolerance: float | None = None,
    ignore: Names = None,
    allow_different_results: bool = False,
    steps: int | None = None,
    to_end: bool = False,
    timeout: float | None = None,
    range: str | None = None,
    step_at: str | None = None,
    output_dir: StrPath | None = None,
) -> Trials:
    """Measures what switches such as TF32 or fast math save, by running the command many times.

    The keywords are the flags of `hotwarp try`. Raises HotwarpError if the program fails as it is.
    """
    if isinstance(command, str):
        raise TypeError('the command is a list of words, such as ["python", "train.py"]')
    knobs = [f"{name}={with_commas(values)}" for name, values in (set or {}).items()]
    options = flags(fix=fix, set=knobs, build=build, build_folder=build_folder, budget=budget, check=check)
    options += flags(tolerance=tolerance, steps=steps, to_end=to_end, timeout=timeout, range=range, in_place=in_place)
    options += flags(step_at=step_at, ignore=ignore, allow_different_results=allow_different_results)
    return make_report(Trials, ["try", *options], [os.fspath(word) for word in command], output_dir, echo=True)


def with_commas(values: Sequence[object]) -> str:
    return values if isinstance(values, str) else ",".join(map(str, values))

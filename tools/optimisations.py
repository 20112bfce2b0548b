#!/usr/bin/env python3
"""Replays optimisations that programs' own authors made, and holds the predicted step against the rebuilt program's.

tools/optimisations.py CHECKOUTS [NAME...] --table optimisations.tsv --hotwarp build/hotwarp

A row of the table has these columns, and its commands run in a copy of `folder`.

  name, repository, commit, folder   CHECKOUTS holds that commit as REPOSITORY@COMMIT, without the owner
  later                              The commit that has the change, if it is another. `change` finds it in $LATER
  prepare                            Adapts the sources of both commits, as to a problem size
  build, run                         As in programs.tsv
  change                             Applies the authors' optimisation
  profile, replay                    More flags for the profile that records, and for the replay

A case passes if the outputs agree, and the predicted change of the step is within 3 points of the actual one.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import programs

ROW = "{:18} {:>9} {:>9} {:>11} {:>8} {:>6} {:>13} {:>8} {:4} {}"
COLUMNS = "case", "step us", "true us", "predicted %", "actual %", "error", "by round", "replay s", "", "variants"
TOLERANCE_POINTS = 3
BUILD_TIMEOUT_S = 300
SIDES = "before", "after"


class Case:
    """Keeps its builds, its result folder and its logs in one folder, `home`."""

    def __init__(self, row: dict[str, str], options: argparse.Namespace) -> None:
        self.row, self.options, self.name = row, options, row["name"]
        self.home: Path = options.output / self.name
        self.failure = ""
        self.replayed: dict[str, Any] = {}
        self.replay_s = 0.0
        self.rounds: list[list[float]] = []

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error}"

    def execute(self, command: list[str], side: str, log: str, timeout: float) -> str:
        env = programs.command_of(self.row)[1] | {"LATER": str(self.home / "later")}
        status, _ = programs.execute(command, self.home / side, env, self.home / log, timeout)
        if status != "0":
            raise RuntimeError(f"status {status}; see {self.home / log}.stderr")
        return (self.home / f"{log}.stdout").read_text(errors="replace")

    def shell(self, column: str, side: str) -> None:
        self.execute(["sh", "-c", self.row[column]], side, f"{column}-{side}", BUILD_TIMEOUT_S)

    def hotwarp(self, verb: str, arguments: list[str], side: str, log: str) -> dict[str, Any]:
        command = [self.options.hotwarp, verb, "--format", "json", *arguments]
        return dict(json.loads(self.execute(command, side, log, self.options.timeout)))

    def profile(self, flags: list[str], side: str, result: str) -> dict[str, Any]:
        shutil.rmtree(self.home / result, ignore_errors=True)
        arguments = ["--output", str(self.home / result), *flags, "--", *programs.command_of(self.row)[0]]
        return self.hotwarp("profile", arguments, side, result)

    def replay(self, log: str) -> dict[str, Any]:
        return self.hotwarp("replay", [str(self.home / "result"), *shlex.split(self.row["replay"])], "before", log)

    def restore(self) -> None:
        shutil.copytree(self.home / "unchanged", self.home / "before", dirs_exist_ok=True)

    def build(self) -> None:
        if (self.home / "unchanged").exists() and not self.options.build:
            return
        shutil.rmtree(self.home, ignore_errors=True)
        checkout = programs.checkout_of(self.row, self.options)
        for side, commit in ("before", self.row["commit"]), ("later", self.row["later"]):
            if commit:
                shutil.copytree(Path(f"{checkout}@{commit}", self.row["folder"]), self.home / side)
                self.shell("prepare", side)
        shutil.copytree(self.home / "before", self.home / "after")
        self.shell("change", "after")
        for side in SIDES:
            self.shell("build", side)
        shutil.copytree(self.home / "before", self.home / "unchanged")

    def predict(self) -> None:
        self.restore()
        self.profile(["--no-accesses", "--ncu-path", "true", *shlex.split(self.row["profile"])], "before", "result")
        try:
            self.shell("change", "before")  # In place, since -lineinfo names these files.
            start = time.monotonic()
            self.replayed = self.replay("replay")
            self.replay_s = time.monotonic() - start
        finally:
            self.restore()  # Loops are read from the source, which must fit the program again.

    def step_ns(self, side: str) -> float:
        report = self.profile(["--timeline-only"], side, f"{side}-{len(self.rounds) + 1}")
        if not self.replayed["is_per_step"]:
            return float(report["time"]["untraced_span_ns"] or report["time"]["span_ns"])
        if not (steps := report["steady_state"]):
            raise RuntimeError(f"the prediction is of a step, but the side `{side}` has none")
        return float(steps["untraced_median_ns"] or steps["median_ns"])

    def measure(self) -> None:
        self.rounds.append([self.step_ns(side) for side in SIDES])

    def verdict(self) -> tuple[bool, str]:
        if not self.rounds:
            return False, f"{self.name:18} FAIL: {self.failure}"
        kernels = self.replayed["kernels"]
        variants = [one for kernel in kernels for one in kernel["variants"] if one["name"] != "unedited"]
        step_ns, predicted_ns = self.replayed["step_ns"] or 0, self.replayed["predicted_step_ns"]
        if step_ns and predicted_ns:
            predicted = 100 * (predicted_ns / step_ns - 1)
        else:  # No variant is faster on this GPU.
            predicted = sum(-(one["predicted_saving_pct"] or 0) for one in variants)
        before_ns, after_ns = map(statistics.median, zip(*self.rounds))
        actual = 100 * (after_ns / before_ns - 1)
        agrees = bool(variants) and all(one["results"] == "agree" and one["time_ns"] for one in variants)
        good = agrees and abs(predicted - actual) <= TOLERANCE_POINTS
        remarks = [f"{one['outcome']} {one['change_pct'] or 0:+.1f}%, {one['results']}" for one in variants]
        remarks += [one["reason"] for one in kernels + variants if one["reason"]]
        remarks += [] if self.replayed["is_per_step"] else ["of the whole run"]
        remarks += [self.failure] if self.failure else []
        times = f"{step_ns / 1e3:.1f}", f"{before_ns / 1e3:.1f}"
        changes = f"{predicted:+.1f}", f"{actual:+.1f}", f"{predicted - actual:+.1f}"
        each = " ".join(f"{100 * (after / before - 1):+.1f}" for before, after in self.rounds)
        ending = f"{self.replay_s:.1f}", "ok" if good else "FAIL", "; ".join(remarks) or "none"
        return good, ROW.format(self.name, *times, *changes, each, *ending)


def build(case: Case) -> None:
    with case.noting_failure():
        case.build()


def parse_options() -> tuple[argparse.Namespace, list[dict[str, str]]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("names", nargs="*", help="all by default")
    parser.add_argument("--table", type=Path, required=True)
    parser.add_argument("--hotwarp", default="hotwarp")
    parser.add_argument("--build", action="store_true", help="only build, afresh; a run builds what is not yet built")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="builds at a time")
    parser.add_argument("--rounds", type=int, default=2, help="how often to time both sides")
    parser.add_argument("--budget", type=float, default=120, help="seconds after which no case gets another round")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for any one profile or replay")
    parser.add_argument("--output", type=Path, default=Path("hotwarp-results/optimisations"), help="for all it makes")
    options = parser.parse_intermixed_args()
    table = programs.read_table(options.table)
    if unknown := set(options.names) - set(table):
        parser.error(f"not in {options.table}: {', '.join(sorted(unknown))}")
    # The runs start in other folders.
    if not options.build:
        found = shutil.which(options.hotwarp)
        options.hotwarp = os.path.abspath(found or parser.error(f"cannot run {options.hotwarp}"))
    options.output = options.output.resolve()
    return options, [table[name] for name in options.names or table]


def main() -> int:
    options, rows = parse_options()
    cases = [Case(row, options) for row in rows]
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(build, cases))
    if options.build:
        for case in cases:
            print(f"{case.name:18} {'FAIL: ' + case.failure if case.failure else 'built'}")
        return int(any(case.failure for case in cases))
    deadline = time.monotonic() + options.budget
    # Every case gets its first round before any gets a second, so that a run which is cut short still says the most.
    for number in range(options.rounds):
        if number and time.monotonic() > deadline:
            break
        print(f"Round {number + 1}\n{ROW.format(*COLUMNS)}")
        for case in cases:
            if not case.failure and (number == 0 or time.monotonic() < deadline):
                with case.noting_failure():
                    if number == 0:
                        case.predict()
                    case.measure()
            print(case.verdict()[1], flush=True)
    passed = sum(case.verdict()[0] for case in cases)
    print(f"{passed} of {len(cases)} passed")
    return int(passed < len(cases))


if __name__ == "__main__":
    sys.exit(main())

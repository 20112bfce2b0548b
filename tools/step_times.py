#!/usr/bin/env python3
"""Holds the step that `hotwarp profile` reports against the program's own figure from the same run.

tools/step_times.py CHECKOUTS [NAME...] --hotwarp build/hotwarp [-- more flags for profile]

It takes the programs of programs.tsv that have `own_ms`, a command that turns their output into milliseconds a step.
A step that is off fails in any case, but its row shows whether the report said that it was unsure.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
from statistics import mean

from programs import checkout_of, command_of, execute, run_all

ROW = "{:20} {:>9} {:>9} {:>7} {:4} {}"
TOLERANCE_PCT = 5


def check(program: dict[str, str], options: argparse.Namespace, flags: list[str]) -> tuple[bool, str]:
    name, (command, env) = program["name"], command_of(program)
    result = options.output / name
    shutil.rmtree(result, ignore_errors=True)
    # The program's own figure would count hotwarp's pause, and the steps in which PyTorch gives its shapes.
    profile = [options.hotwarp, "profile", "--timeline-only", "--whole-run", "--no-shapes", "--output", str(result)]
    folder = checkout_of(program, options) / program["folder"]
    status, _ = execute([*profile, *flags, "--", *command], folder, env, result, options.timeout)
    if status != "0":
        return False, f"{name:20} FAIL: status {status}; see {result}.stderr"
    with open(result / "timeline.log") as log:
        printed = subprocess.run(program["own_ms"], shell=True, stdin=log, stdout=subprocess.PIPE).stdout.split()
    analysis = json.loads(subprocess.check_output([options.hotwarp, "analyze", "--format", "json", result]))
    if not printed or not (steady := analysis["steady_state"]):
        return False, f"{name:20} FAIL: {'no step was found' if printed else 'it printed no time'}"
    step_ms, own_ms = steady["mean_ns"] / 1e6, mean(map(float, printed))
    off_pct = 100 * (step_ms / own_ms - 1)
    good, loop = abs(off_pct) <= TOLERANCE_PCT, analysis["loops"][steady["loop"]]
    where = "{file}:{line}".format(**loop["source"]).split("/")[-1] if loop["source"] else loop["origin"]
    figures = f"{step_ms:.3f}", f"{own_ms:.3f}", f"{off_pct:+.1f}%"
    unsure = "; unsure" if steady["doubt"] or steady["source"] == "inferred" else ""
    step = f"{steady['steps']} x {loop['name']} ({where}){unsure}"
    return good, ROW.format(name, *figures, "ok" if good else "FAIL", step)


if __name__ == "__main__":
    sys.exit(run_all(__doc__, ROW.format("program", "step ms", "own ms", "off", "", "loop"), check, needs="own_ms"))

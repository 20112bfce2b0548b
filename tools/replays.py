#!/usr/bin/env python3
"""Profiles whole programs as programs.py does, and then replays the hottest kernel that each has of its own.

tools/replays.py CHECKOUTS [NAME...] --hotwarp build/hotwarp [-- more flags for profile]

A program passes if it ends as it does by itself, and that kernel gives its outputs again in about the same time.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time

import programs

ROW = "{:20} {:>7} {:>9} {:>8} {:>10} {:>10} {:4} {}"
TOLERANCE, TIMER_NS = 0.05, 1000
PLAIN_RUNS, SPARE_S = 1.3, 10  # What a whole profile should take at most.


def check(program: dict[str, str], options: argparse.Namespace, flags: list[str]) -> tuple[bool, str]:
    is_unharmed, row = programs.check(program, options, flags)
    if not is_unharmed:
        return False, row
    name, plain_s, profile_s = row.split()[:3]
    start = time.monotonic()
    done = subprocess.run([options.hotwarp, "replay", options.output / name, "--format", "json"], capture_output=True)
    if done.returncode != 0:
        return False, ROW.format(name, plain_s, profile_s, "", "", "", "FAIL", done.stderr.decode().splitlines()[0])
    (options.output / f"{name}.replay.json").write_bytes(done.stdout)
    kernels = json.loads(done.stdout)["kernels"]
    each_s, hottest = (time.monotonic() - start) / max(1, sum(one["launches"] > 0 for one in kernels)), kernels[0]
    own_ns, replay_ns = hottest["program_ns"] or 0, hottest["baseline_ns"] or 0
    good = hottest["is_faithful"] and abs(replay_ns - own_ns) <= max(TIMER_NS, TOLERANCE * own_ns)
    times = f"{each_s:.1f}", f"{own_ns / 1e3:.1f}", f"{replay_ns / 1e3:.1f}"
    faithful = f"{sum(one['is_faithful'] for one in kernels)} of {len(kernels)}"
    is_quick = float(profile_s) <= PLAIN_RUNS * float(plain_s) + SPARE_S
    remark = f"{'in time' if is_quick else 'late'}; {faithful}; {hottest['name'][:40]} {hottest['reason'] or ''}"
    return good, ROW.format(name, plain_s, profile_s, *times, "ok" if good else "FAIL", remark)


if __name__ == "__main__":
    columns = (
        "program",
        "plain s",
        "hotwarp s",
        "replay s",
        "own us",
        "replay us",
        "",
        "the profile; faithful; the hottest",
    )
    sys.exit(programs.run_all(__doc__, ROW.format(*columns), check))

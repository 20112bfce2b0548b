#!/usr/bin/env python3
"""Counts how often `hotwarp run --gate 5` fails identical programs, and how often it catches a slowdown.

c++ -O2 tools/gate_subject.cc -o build/gate_subject
tools/gate_trials.py build/hotwarp build/gate_subject --trials 100
"""

import argparse
import json
import shlex
import statistics
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple


class Trial(NamedTuple):
    verdict: str
    status: int
    pairs: int
    change_pct: float


def run_trial(options: argparse.Namespace, factor: float, stall: float) -> Trial:
    baseline = shlex.join([options.subject, str(options.ms)])
    with tempfile.TemporaryDirectory() as folder:
        command = [options.hotwarp, "run", "--gate", "5", "--format", "json", "--output", folder, "--against", baseline]
        if options.metric:
            command += ["--gate-metric", options.metric]
        candidate = [options.subject, str(options.ms * factor), str(stall)]
        done = subprocess.run([*command, "--", *candidate], capture_output=True)
    if not done.stdout:
        raise SystemExit(done.stderr.decode())
    result = json.loads(done.stdout)
    figure = result["gates"][0] if options.metric else result["end_to_end"]
    return Trial(result["verdict"], done.returncode, figure["baseline_samples"], figure["delta_pct"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hotwarp")
    parser.add_argument("subject", help="built from gate_subject.cc")
    parser.add_argument("--trials", type=int, default=100, help="of each kind")
    parser.add_argument("--ms", type=float, default=200, help="how long the baseline takes")
    parser.add_argument("--jobs", type=int, default=1, help="trials at a time")
    parser.add_argument("--metric", help="gate this printed figure rather than the wall time")
    options = parser.parse_args()
    for name, factor, stall in (("identical", 1, 1), ("10% slower", 1.1, 1), ("one run in six 10 times slower", 1, 10)):
        with ThreadPoolExecutor(options.jobs) as pool:
            trials = list(pool.map(partial(run_trial, options, factor), [stall] * options.trials))
        print(
            f"{name}: {dict(Counter(trial.verdict for trial in trials))},",
            f"exit statuses {dict(Counter(trial.status for trial in trials))},",
            f"{statistics.mean(trial.pairs for trial in trials):.1f} pairs,",
            f"mean change {statistics.mean(trial.change_pct for trial in trials):+.1f}%",
            flush=True,
        )


if __name__ == "__main__":
    main()

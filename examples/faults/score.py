#!/usr/bin/env python3
"""Print hotwarp's diagnosis of each pair beside its measured saving, as docs/data/planted.tsv has them.

Usage: score.py HOTWARP CAPTURES..., the folders that record.sh wrote. Traces may be .nsys-rep or .sqlite, and a pair
without a capture is left out.
"""

import csv
import functools
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

TRUTH = Path(__file__).with_name("truth.tsv")
NOTEWORTHY_PCT = 10  # A smaller promise counts as "none", as a smaller measured saving does.


class Score(NamedTuple):
    name: str
    cause: str
    said: str
    measured: float
    predicted: float
    low: float
    high: float


@functools.cache
def analyze(*command: str) -> Any:
    return json.loads(subprocess.run([*command, "--format", "json"], capture_output=True, check=True).stdout)


def captures(folders: list[Path], stem: str) -> list[str]:
    by_suffix = {path.suffix: str(path) for folder in folders for path in folder.glob(f"{stem}-slow.*")}
    if ".result" in by_suffix:
        return [by_suffix[".result"]]
    traces = [by_suffix[suffix] for suffix in (".sqlite", ".nsys-rep") if suffix in by_suffix]
    return traces[:1] + [path for suffix, path in by_suffix.items() if suffix.startswith(".ncu-rep")]


def score(hotwarp: str, folders: list[Path], row: dict[str, str]) -> Score:
    name = row["name"]
    if row["kind"] == "kernel":
        report = analyze(hotwarp, "analyze", *captures(folders, "kernels"), "--min-share", "0", "--whole-run")
        findings = [finding for finding in report["findings"] if finding["kernel"] == name]
        whole_ns = next(kernel["total_duration_ns"] for kernel in report["kernels"] if kernel["name"] == name)
    else:
        report = analyze(hotwarp, "analyze", *captures(folders, name), "--range", "run", "--whole-run")
        findings, whole_ns = report["findings"], report["time"]["span_ns"]
    first = findings[0] if findings else {}
    value, low, high = (100 * (first.get(f"saving{part}_ns") or 0) / whole_ns for part in ("", "_low", "_high"))
    said = first["cause"] if value >= NOTEWORTHY_PCT else "none"
    measured = 100 * (1 - int(row["fixed_ns"]) / int(row["slow_ns"]))
    return Score(name, row["cause"], said, measured, value, low, high)


def main(hotwarp: str, folders: list[Path]) -> None:
    rows = csv.DictReader(TRUTH.read_text().splitlines(), delimiter="\t")
    scores = [score(hotwarp, folders, row) for row in rows if row["kind"] == "kernel" or captures(folders, row["name"])]
    print("pair\tcause\tsaid\tmeasured_pct\tpredicted_pct\tlow_pct\thigh_pct")
    for one in sorted(scores, key=lambda one: (one.cause, one.measured)):
        print(*one[:3], *map(round, one[3:]), sep="\t")
    faults = [one for one in scores if one.cause != "none"]
    error = statistics.mean(abs(one.predicted - one.measured) for one in faults)
    covered = sum(round(one.low) <= round(one.measured) <= round(one.high) for one in faults)
    right = sum(one.said == one.cause for one in scores)
    print(f"{right} of {len(scores)} right; off by {error:.1f} on {len(faults)}, {covered} in range", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1], [Path(folder) for folder in sys.argv[2:]])

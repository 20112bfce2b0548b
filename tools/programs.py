#!/usr/bin/env python3
"""Runs whole programs plainly and under `hotwarp profile`, and checks that both end alike and leave the same files.

tools/programs.py CHECKOUTS [NAME...] --hotwarp build/hotwarp [-- more flags for profile]

CHECKOUTS holds a folder for each repository of programs.tsv, named after it. --build makes them ready to run, for
an H100 or an H200.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import filecmp
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

ROW = "{:20} {:>7} {:>9} {:>6} {:>7} {:>7} {:6} {:26} {:4} {}"
SIZE_TOLERANCE = 0.03  # Logs hold timings, and floats differ from run to run, so equal content is too much to ask.
FEW_DIGITS = 16
COMPILER_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR")
Check = Callable[[dict[str, str], argparse.Namespace, list[str]], tuple[bool, str]]


def read_table(path: Path) -> dict[str, dict[str, str]]:
    rows = csv.DictReader(path.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    return {row["name"]: row for row in rows}


def execute(command: list[str], folder: Path, env: dict[str, str], log: Path, timeout: float) -> tuple[str, float]:
    """Returns the exit status, or what came in its place, and the wall time."""
    with open(f"{log}.stdout", "w") as out, open(f"{log}.stderr", "w") as err:
        start = time.monotonic()
        try:
            child = subprocess.Popen(
                command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
            )
        except OSError as error:
            print(error, file=err)
            return "absent", time.monotonic() - start
    try:
        return str(child.wait(timeout)), time.monotonic() - start
    except subprocess.TimeoutExpired:
        # Launchers such as torchrun put their workers in other groups, and need a moment to end them.
        os.killpg(child.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(5)
        return "timeout", timeout
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def list_files(root: Path) -> dict[tuple[str, int], Path]:
    """Keys ignore digits, as names hold time stamps and pids, but count namesakes, so that a second log shows."""
    groups: dict[str, list[Path]] = {}
    for path in sorted(root.rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            groups.setdefault(re.sub(r"\d+", "#", str(path.relative_to(root))), []).append(path)
    return {(name, i): path for name, paths in groups.items() for i, path in enumerate(paths)}


def compare_files(plain: Path, profiled: Path) -> tuple[bool, str]:
    wanted, found = list_files(plain), list_files(profiled)
    faults = [f"missing {path.relative_to(plain)}" for key, path in wanted.items() if key not in found]
    faults += [f"extra {path.relative_to(profiled)}" for key, path in found.items() if key not in wanted]
    unequal = [(a, found[key]) for key, a in wanted.items() if key in found and not filecmp.cmp(a, found[key], False)]
    for a, b in unequal:
        if abs(b.stat().st_size - a.stat().st_size) > max(SIZE_TOLERANCE * a.stat().st_size, FEW_DIGITS):
            faults.append(f"{a.relative_to(plain)} has {b.stat().st_size} bytes for {a.stat().st_size}")
    if faults:
        return False, "; ".join(faults[:3]) + (f"; {len(faults) - 3} more" if len(faults) > 3 else "")
    return True, "same sizes" if unequal else "same"


def read_json(path: Path) -> dict[str, list[dict[str, str]]]:
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def checkout_of(program: dict[str, str], options: argparse.Namespace) -> Path:
    return Path(options.checkouts, program["repository"].split("/")[-1])


def command_of(program: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    command, env = shlex.split(program["run"]), dict(os.environ)
    while setting := re.fullmatch(r"(\w+)=(.*)", command[0]):  # No shell does this, so hotwarp sees the program itself.
        env[setting[1]], command = setting[2], command[1:]
    return command, env


def check(program: dict[str, str], options: argparse.Namespace, flags: list[str]) -> tuple[bool, str]:
    name, (command, env) = program["name"], command_of(program)
    result = options.output / name
    shutil.rmtree(result, ignore_errors=True)  # An earlier result would pass for this one's.
    profile = [options.hotwarp, "profile", "--output", str(result), "--format", "json", *flags, "--"]
    with tempfile.TemporaryDirectory(prefix="programs-") as scratch:

        def run(kind: str, prefix: list[str]) -> tuple[str, float]:
            copy = shutil.copytree(checkout_of(program, options), Path(scratch, kind), symlinks=True)
            # Shared caches would let the second run skip the compiling, which flatters the ratio.
            cold = {cache: f"{scratch}/{kind}-{cache}" for cache in COMPILER_CACHES}
            log = options.output / f"{name}.{kind}"
            return execute(prefix + command, copy / program["folder"], env | cold, log, options.timeout)

        (plain_status, plain_s), (status, wall_s) = run("plain", []), run("hotwarp", profile)
        alike, files = compare_files(Path(scratch, "plain"), Path(scratch, "hotwarp"))
    reported = "schema" in read_json(options.output / f"{name}.hotwarp.stdout")
    roles = dict.fromkeys(file["role"] for file in read_json(result / "hotwarp.json").get("files", []))
    passes = ",".join(role for role in roles if role not in ("log", "report")) or "none"
    good = plain_status == status == "0" and reported and alike
    times = f"{plain_s:.1f}", f"{wall_s:.1f}", f"{wall_s / plain_s:.1f}"
    verdicts = "yes" if reported else "no", passes, "ok" if good else "FAIL", files
    return good, ROW.format(name, *times, plain_status, status, *verdicts)


def run_all(usage: str, header: str, check: Check, needs: str = "run") -> int:
    """Checks the programs that the command line names, or else all that have something in the column `needs`."""
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("names", nargs="*", help="all by default")
    parser.add_argument("--hotwarp", default="hotwarp")
    parser.add_argument("--table", type=Path, default=Path(__file__).with_suffix(".tsv"))
    parser.add_argument("--build", action="store_true", help="first run the build commands")
    parser.add_argument("--jobs", type=int, default=1, help="programs at a time; they then disturb each other's times")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for any one run or build")
    parser.add_argument("--output", type=Path, default=Path("hotwarp-results/programs"), help="for results and logs")
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options, flags = parser.parse_intermixed_args(sys.argv[1:end]), sys.argv[end + 1 :]
    table = read_table(options.table)
    if unknown := set(options.names) - set(table):
        parser.error(f"not in {options.table}: {', '.join(sorted(unknown))}")
    # The runs start in other folders.
    options.hotwarp = os.path.abspath(shutil.which(options.hotwarp) or parser.error(f"cannot run {options.hotwarp}"))
    options.output = options.output.resolve()
    options.output.mkdir(parents=True, exist_ok=True)
    programs = {name: table[name] for name in options.names or table if table[name][needs]}
    total = len(programs)
    # All builds come first, since programs share checkouts.
    for name, row in list(programs.items()):
        if not checkout_of(row, options).is_dir():
            print(f"{name:20} FAIL: there is no {checkout_of(row, options)}")
            del programs[name]
        elif options.build and row["build"]:
            folder = checkout_of(row, options) / row["folder"]
            log = options.output / f"{name}.build"
            if execute(["sh", "-c", row["build"]], folder, dict(os.environ), log, options.timeout)[0] != "0":
                print(f"{name:20} FAIL: it did not build; see {log}.stderr")
                del programs[name]
    print(header)
    passed = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for done in as_completed([pool.submit(check, program, options, flags) for program in programs.values()]):
            good, line = done.result()
            passed += good
            print(line, flush=True)
    print(f"{passed} of {total} passed")
    return int(passed < total)


if __name__ == "__main__":
    columns = "program", "plain s", "hotwarp s", "ratio", "plain", "hotwarp", "report", "passes", "", "files"
    sys.exit(run_all(__doc__, ROW.format(*columns), check))

"""Runs the binary as a child."""

from __future__ import annotations

import io
import json
import os
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Union

from ._install import HotwarpError, find_binary

StrPath = Union[str, "os.PathLike[str]"]

_VERDICT_STATUSES = (0, 1, 3)  # A regression and a lack of parity are answers, not failures.
_OUTCOME_VARIABLE = "HOTWARP_OUTCOME_FILE"  # schemas/outcome-1.schema.json describes the file.
_OUTCOME_SCHEMA = "hotwarp.outcome/1"


def flags(**options: object) -> list[str]:
    """`min_share=2` is --min-share=2. True is a bare flag, a list repeats its flag, and None and False give nothing."""
    words = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False and value != "":
                words.append(f"{flag}={value}")
    return words


class Output(NamedTuple):
    text: str  # What the command printed.
    markdown: str | None  # The report that --output wrote, without its links to the charts' files.


def run_command(
    words: Sequence[str],
    *,
    echo: bool = False,
    variables: Mapping[str, str] | None = None,
    cwd: str | None = None,
    instead_of_command: str | None = None,
) -> Output:
    """With `echo`, the command's progress goes to sys.stderr, which a notebook shows.

    If a failure's remedy names a command to run, the exception ends in `instead_of_command` in its place.
    """
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        outcome_file = Path(folder, "outcome.json").absolute()
        child = _start(words, output.fileno(), {**(variables or {}), _OUTCOME_VARIABLE: str(outcome_file)}, cwd)
        latest: deque[str] = deque(maxlen=40)  # A profiled program may print without end.
        held: list[str] = []  # Read since the outcome was written, so perhaps the message that the exception will give.
        with child:
            try:
                for line in child.stderr or ():
                    latest.append(line)
                    if echo and outcome_file.exists():
                        held.append(line)
                    elif echo:
                        print(line, end="", file=sys.stderr, flush=True)
            except BaseException:
                child.terminate()  # It ends its own children, and keeps what was captured.
                child.communicate()
                raise
        outcome = _read_outcome(outcome_file)
        failure = outcome.get("failure")
        if failure:
            del held[-len(io.StringIO(failure["message"] + "\n", newline=None).readlines()) :]
        if held:
            print("".join(held), end="", file=sys.stderr, flush=True)
        if child.returncode not in _VERDICT_STATUSES:
            message = _describe(failure, instead_of_command) if failure else "".join(latest)
            raise HotwarpError(message.strip() or f"hotwarp ended with status {child.returncode}", child.returncode)
        output.seek(0)
        return Output(output.read().decode(errors="replace"), outcome.get("markdown"))


def _read_outcome(file: Path) -> dict[str, Any]:
    """Empty if the binary was killed, or is of a version that this package cannot read."""
    outcome: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else {}
    return outcome if outcome.get("schema") == _OUTCOME_SCHEMA else {}


def _describe(failure: Mapping[str, Any], instead_of_command: str | None) -> str:
    if failure["command"] and instead_of_command:
        return "\n".join(filter(None, [failure["cause"], failure["remedy"], instead_of_command]))
    return str(failure["message"])


def _start(words: Sequence[str], output: int, variables: Mapping[str, str], cwd: str | None) -> subprocess.Popen[str]:
    binary = find_binary()
    try:
        return subprocess.Popen(
            [binary, *words],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            cwd=cwd,
            env={**os.environ, **variables},
        )
    except OSError as error:
        raise HotwarpError(
            f"cannot run {binary}: {error.strerror}\nCheck HOTWARP_BINARY, or install hotwarp again."
        ) from None

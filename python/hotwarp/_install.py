"""Finds what the wheel installed. In a checkout, HOTWARP_BINARY names the binary in a build folder instead."""

from __future__ import annotations

import os
from pathlib import Path

_PACKAGE = Path(__file__).absolute().parent
_TIMER_LIBRARY = "libhotwarp_timer.so"


class HotwarpError(RuntimeError):
    """Says what went wrong and how to fix it.

    `status` is the command's exit status: 2 for bad usage or input, 4 if the program or a profiler failed.
    """

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status


def _prefix() -> Path:
    """The folder with bin and include, which lies above the package under each of pip's schemes."""
    if (_PACKAGE / _TIMER_LIBRARY).exists():
        for folder in _PACKAGE.parents:
            if (folder / "bin" / "hotwarp").is_file():
                return folder
    raise HotwarpError(
        f"the package in {_PACKAGE} was not installed with its binary\n"
        "Install it with pip. In a checkout, run ./dev build and set HOTWARP_BINARY to build/hotwarp."
    )


def find_binary() -> Path:
    chosen = os.environ.get("HOTWARP_BINARY")
    return Path(chosen).absolute() if chosen else _prefix() / "bin" / "hotwarp"


def find_timer_library() -> Path:
    installed = _PACKAGE / _TIMER_LIBRARY
    return installed if installed.exists() else find_binary().with_name(_TIMER_LIBRARY)


def get_include() -> str:
    """The folder that holds hotwarp/timer.hpp, for a compiler's -I."""
    return str(_prefix() / "include")


def get_cmake_dir() -> str:
    """The value for hotwarp_DIR, with which CMake's find_package(hotwarp) gives the target hotwarp::timer."""
    return str(_prefix() / "share" / "cmake" / "hotwarp")

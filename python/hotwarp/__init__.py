"""Where a CUDA program's time goes, which one change is worth making, and whether it worked.

A thin layer over the `hotwarp` command, which does every analysis. See docs/reports.md.
"""

from . import profile
from ._display import Chart, Markdown
from ._install import HotwarpError, get_cmake_dir, get_include
from ._replay import Replay, replay
from ._reports import Analysis, Comparison, analyze, compare, events
from ._stats import Stats
from ._table import Table
from ._timer import Frame, Timer, count
from ._trials import Trials, try_switches
from .profile import nsight

__version__ = "0.1.0"

__all__ = [
    "Analysis",
    "Chart",
    "Comparison",
    "Frame",
    "HotwarpError",
    "Markdown",
    "Replay",
    "Stats",
    "Table",
    "Timer",
    "Trials",
    "analyze",
    "compare",
    "count",
    "events",
    "get_cmake_dir",
    "get_include",
    "nsight",
    "profile",
    "replay",
    "try_switches",
]

"""The interpreters that have the oldest supported PyTorch and the newest. ./dev test installs them."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NEWEST, OLDEST = (ROOT / f"build/pytorch/{name}/bin/python" for name in ("newest", "oldest"))

# The oldest needs an old Python, which not every machine has.
on_each_pytorch = pytest.mark.parametrize(
    "python", [NEWEST, OLDEST] if OLDEST.exists() else [NEWEST], ids=lambda python: python.parents[1].name
)

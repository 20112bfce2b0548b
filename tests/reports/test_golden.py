"""Whole outputs against the copies in tests/golden. After an intended change, renew those and read their diff:

HOTWARP_RENEW_GOLDEN=1 pytest tests/reports/test_golden.py
"""

import os
import re
from decimal import Decimal
from pathlib import Path

import pytest

GOLDEN = Path(__file__).resolve().parents[1] / "golden"
SLOW, FIXED = "heat-slow.sqlite heat-slow.ncu-repz", "heat-fixed.sqlite heat-fixed.ncu-repz"
SIDES = [SLOW.replace(" ", ","), FIXED.replace(" ", ",")]
PAIR = " ".join(SIDES)
CASES = {
    "analysis.txt": f"analyze {SLOW}",
    "analysis-detail.txt": f"analyze {SLOW} --detail",
    "analysis.md": f"analyze {SLOW} --range run --format md",
    "analysis.json": f"analyze {SLOW} --range run --format json",
    "analysis.csv": f"analyze {SLOW} --format csv",
    "analysis.html": f"analyze {SLOW} --format html",
    "pytorch.txt": "analyze mlp.json.gz",
    "summary.txt": "analyze heat-slow.stats.txt sanitizer-overrun.log",
    "comparison.txt": f"compare {PAIR}",
    "comparison-three.txt": f"compare {PAIR} {SIDES[0]}",
    "comparison.md": f"compare {PAIR} --detail --format md",
    "comparison.json": "compare heat-slow.sqlite heat-fixed.sqlite --range run --format json",
    "comparison.csv": f"compare {PAIR} --format csv",
    "comparison.html": f"compare {PAIR} --format html",
}
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d{1,3}\b)?)")


def stable_page(page):
    """Without the embedded style and script, and with short lines for the sake of diffs."""
    page = re.sub(r'(<style>|<script type="module">).*?(</style>|</script>)', r"\1\2", page, flags=re.DOTALL)
    return re.sub(r"(?=<(?:tr|dt|p|li|article|figure|text|rect|path)[ >])", "\n", page)


def is_same_number(one, other):
    """Compilers differ in a double's last bits, which can also turn the rounding of a long number."""
    one, other = Decimal(one), Decimal(other)
    _, digits, exponent = max(one.as_tuple(), other.as_tuple(), key=lambda parts: len(parts.digits))
    rounding = Decimal(1).scaleb(exponent) if len(digits) > 3 else 0
    return abs(one - other) <= max(rounding, abs(one) * Decimal("1e-9"), Decimal("1e-12"))


def is_same_line(one, other):
    one, other = NUMBER.split(one), NUMBER.split(other)
    return one[::2] == other[::2] and all(map(is_same_number, one[1::2], other[1::2]))


@pytest.mark.parametrize("name", CASES)
def test_output_is_the_recorded_one(hotwarp, data, name, tmp_path, monkeypatch):
    (tmp_path / "nvdisasm").symlink_to("/bin/false")  # Not every machine has one.
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    hotwarp.folder = data
    version = hotwarp("--version").stdout.split()[-1]
    output = hotwarp(*CASES[name].split()).stdout.replace(version, "VERSION")
    if name.endswith(".html"):
        output = stable_page(output)
    if os.environ.get("HOTWARP_RENEW_GOLDEN"):
        (GOLDEN / name).write_text(output, "utf-8")
    recorded, lines = (GOLDEN / name).read_text("utf-8").split("\n"), output.split("\n")
    lines[: len(recorded)] = [old if is_same_line(old, new) else new for old, new in zip(recorded, lines)]
    assert lines == recorded, "If this is intended, run again with HOTWARP_RENEW_GOLDEN=1."


def test_no_recorded_file_is_left_over():
    assert {file.name for file in GOLDEN.iterdir()} == CASES.keys()


def test_only_last_digits_are_forgiven():
    assert is_same_line("a 0.30000000000000004, 100.0, 6831325", "a 0.3, 99.99999999999999, 6831326")
    for one, other in [("6.83 ms", "6.84 ms"), ("6831325", "6831327"), ("3 ms", "3 us"), ("-5", "5"), ("1 2", "1")]:
        assert not is_same_line(one, other)

"""The default report fits 30 lines of 100 columns, and its figures agree with each other."""

import re

import pytest
from conftest import ROOT
from traces import launch, write_trace

DATA = ROOT / "tests/data"
CAPTURES = [*DATA.glob("workloads/*.zst"), *DATA.glob("faults/*.zst"), *DATA.glob("*.ncu-rep*"), DATA / "mlp.json.gz"]


def screen(hotwarp, *inputs):
    return hotwarp("analyze", *inputs, env={"COLUMNS": "100"}).stdout


@pytest.mark.parametrize("capture", sorted(CAPTURES), ids=lambda path: path.name)
def test_it_has_the_first_finding_and_one_next_command(hotwarp, capture):
    text = screen(hotwarp, capture)
    assert sum(max(1, -(-len(line) // 100)) for line in text.splitlines()) <= 30
    assert text.count("\nNext: ") == ("Nothing worth fixing" not in text)
    for finding in hotwarp.json("analyze", capture)["findings"][:1]:
        assert finding["action"] in " ".join(text.split())


def test_the_gpus_times_add_up_to_the_step(hotwarp, tmp_path):
    steps = [
        one
        for n in range(40)
        for one in launch("a", 1000 * n, 600, 2 * n + 1) + launch("b", 1000 * n + 700, 100, 2 * n + 2)
    ]
    text = screen(hotwarp, write_trace(tmp_path / "t.json", steps))
    assert "1 ms a step" in text and re.search(r"GPU: +kernels 700 us · idle (29\d|300) us", text)
    assert re.search(r"(?m)^a +1 +600 us", text)


def test_kernels_that_all_need_counters_are_one_finding(hotwarp, tmp_path):
    steps = [one for n in range(120) for one in launch(f"stage_{n % 4}", 1000 * n, 998, n + 1)]
    trace = write_trace(tmp_path / "t.json", steps)
    assert len(hotwarp.json("analyze", trace)["findings"]) > 2
    text = " ".join(screen(hotwarp, trace).split())
    assert text.count("saving unknown") == 1 and "likewise `stage_1`, `stage_2`" in text


def test_percentiles_that_exclude_the_untraced_step_say_that_they_are_traced(hotwarp):
    text = " ".join(hotwarp("analyze", DATA / "workloads/ensemble.hwtrace.zst", "--detail").stdout.split())
    assert re.search(r"ms a step \([^)]* ms traced;", text) and "ms traced (10th to 90th percentile)" in text

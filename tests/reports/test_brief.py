"""`--format brief`: small, whole, and ending in the right next step."""

import pytest
from conftest import ROOT

DATA = ROOT / "tests/data"
SLOW = f"{DATA}/heat-slow.sqlite,{DATA}/heat-slow.ncu-repz"
FIXED = f"{DATA}/heat-fixed.sqlite,{DATA}/heat-fixed.ncu-repz"
CAPTURES = [*DATA.glob("workloads/*.zst"), *DATA.glob("faults/*.zst"), DATA / "faults.ncu-repz", DATA / "mlp.json.gz"]


def brief(hotwarp, *words, **options):
    return hotwarp(*words, "--format", "brief", env={"COLUMNS": "40"}, **options).stdout


@pytest.mark.parametrize("capture", sorted(CAPTURES), ids=lambda path: path.name)
def test_it_has_the_first_findings_in_4_kb(hotwarp, capture):
    text, findings = brief(hotwarp, "analyze", capture), hotwarp.json("analyze", capture)["findings"]
    assert len(text.replace(str(DATA), "").encode()) < 4096 and text.count("Next:") == 1
    for finding in findings[:3]:
        assert finding["cause"] in text and finding["action"] in text
        if finding["source"] and finding["source"]["file"]:
            assert "{file}:{line}".format(**finding["source"]) in text


@pytest.mark.parametrize(
    ("inputs", "last_line"),
    [
        (["heat-slow.sqlite"], "ncu --set full"),
        (["heat-slow.sqlite", "heat-slow.ncu-repz"], "hotwarp compare"),
        (["heat-slow.sqlite", "sanitizer-overrun.log"], "Next: Fix what compute-sanitizer reports"),
        (["workloads/wide_mlp.hwtrace.zst"], "hotwarp try --fix fused_optimiser"),
        (["workloads/tuned_inference.hwtrace.zst"], "Next: Stop"),
    ],
)
def test_it_ends_in_the_next_step(hotwarp, inputs, last_line):
    assert brief(hotwarp, "analyze", *(DATA / name for name in inputs)).splitlines()[-1].strip().startswith(last_line)


def test_a_capture_that_lost_data_is_taken_again(hotwarp, tmp_path):
    (tmp_path / "cut.ncu-rep").write_bytes((DATA / "heat-basic.ncu-rep").read_bytes()[:-2000])
    text = brief(hotwarp, "analyze", "cut.ncu-rep")
    assert "Incomplete capture" in text and "Next: Capture the run again" in text


@pytest.mark.parametrize(
    ("sides", "status", "verdict", "advice"),
    [
        ((SLOW, FIXED), 0, "Improved", "Keep"),
        ((FIXED, SLOW), 1, "Regressed", "Revert"),
        ((SLOW, SLOW), 0, "Unchanged", "Claim no speed-up"),
        ((SLOW, DATA / "heat-basic.ncu-rep"), 3, "Not comparable", "Claim nothing"),
    ],
)
def test_a_comparison_says_what_to_do_with_the_change(hotwarp, sides, status, verdict, advice):
    text = brief(hotwarp, "compare", *sides, "--gate", 5, status=status)
    assert text.splitlines()[1].startswith(verdict) and text.splitlines()[-1].startswith(f"Next: {advice}")
    assert len(text.replace(str(DATA), "").encode()) < 2048


def test_it_has_the_code_around_the_site_and_the_check(hotwarp):
    text = brief(hotwarp, "analyze", *SLOW.split(","))
    site = next(line for line in text.splitlines() if line.strip().startswith(">"))
    assert "in[at - 1]" in site and "threadIdx.x" in text.partition("Code:")[2].partition(site)[0]
    assert "hotwarp compare" in text

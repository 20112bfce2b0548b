"""What a benchmark prints reaches its check and its gate, whatever its length and its units."""

import pytest
from test_run import ONCE, script


def test_the_check_and_the_metrics_see_all_output(hotwarp, tmp_path):
    script(tmp_path / "chatty", "echo MISMATCH; echo time: 3 ms; head -c 20000000 /dev/zero; echo; printf 'last: 1'")
    assert "is wrong" in hotwarp("run", *ONCE, "--check", "! grep -q MISMATCH;", "--", "./chatty", status=4).stderr
    record = hotwarp.json("run", *ONCE, "--check", "wc -c > seen", "--", "./chatty")
    assert list(record["metrics"]) == ["last", "time"] and (tmp_path / "seen").read_text() == "20000028\n"


def test_a_gated_metric_counts_after_any_number_of_others(hotwarp, tmp_path):
    script(tmp_path / "steps", "seq -f 'step %g: 1 ms' 200; echo time: $1 ms")
    result = hotwarp.json("run", "--against", "./steps 1", "--gate-metric", "time", "--", "./steps", 2, status=1)
    assert result["gates"][0]["delta_pct"] == pytest.approx(100)


def gate(hotwarp, before, after, status):
    options = "--repeat", 3, "--warmup", 0, "--gate-metric", "x:lower", "--against", f"echo x: {before}"
    return hotwarp.json("run", *options, "--", "echo", f"x: {after}", status=status)


@pytest.mark.parametrize(
    ("before", "twice"),
    [
        ("900 us", "1.8 ms"),
        ("900 μs per step", "0.0018 seconds/step"),
        ("45 sec total", "1.5 min total"),
        ("512 KiB", "1 MiB"),
        ("900 kb", "1.8 mb"),
        ("500 MB/s", "8 Gbit/sec"),
        ("900 GFLOPS", "1.8 TFLOP/s"),
        ("900 k tokens/s", "1.8 Mtokens/s"),
        ("1 items/s", "120 items/min"),
        ("900 kS/s", "1.8 MS/s"),
        ("900 mJ", "1.8 J"),
        ("900", "1.8 k"),
    ],
)
def test_units_convert(hotwarp, before, twice):
    result = gate(hotwarp, before, twice, status=1)
    assert [result[table][0]["delta_pct"] for table in ("gates", "metrics")] == pytest.approx([100, 100])


@pytest.mark.parametrize(
    ("before", "after"), [("1 ms", "1 MB"), ("1 Gb/s", "1 GB/s"), ("1 it/s", "1 s/it"), ("1 kpixels", "1 mpixels")]
)
def test_units_in_doubt_decide_nothing(hotwarp, before, after):
    assert gate(hotwarp, before, after, status=3)["metrics"] == []


def test_one_sides_processes_may_differ_in_unit(hotwarp, tmp_path):
    script(tmp_path / "near", "test -e ran && echo time: 1.25 ms || echo time: 990 us; touch ran")
    record = hotwarp.json("run", "--repeat", 2, "--warmup", 0, "--", "./near")
    assert record["metrics"] == {"time": {"unit": "us", "values": [990, 1250]}}


@pytest.mark.parametrize(("unit", "status"), [("ns/day", 1), ("MS/s", 1), ("hours/ns", 0), ("ms/step", 0), ("ms/s", 2)])
def test_a_rate_that_begins_like_a_time_is_no_cost(hotwarp, unit, status):
    options = "--repeat", 3, "--warmup", 0, "--gate-metric", "x", "--against", f"echo x: 200 {unit}"
    hotwarp("run", *options, "--", "echo", f"x: 100 {unit}", status=status)


def test_a_name_of_both_a_rate_and_a_time_needs_its_direction(hotwarp):
    options = "--repeat", 2, "--gate-metric", "bandwidth test time", "--against", "echo bandwidth test time: 1"
    assert ":lower" in hotwarp("run", *options, "--", "echo", "bandwidth test time: 2", status=2).stderr

"""hotwarp metrics."""

import csv
import io
import math

import pytest

DURATION = "gpu__time_duration.sum"
HIT_RATE = "lts__t_sector_hit_rate.pct"
TWO_LAUNCHES = f"ID,Kernel Name,{DURATION},{HIT_RATE},dram__bytes.sum\n,,us,%,Kbyte\n0,k,1,10,2\n1,k,3,50,4\n".encode()


@pytest.fixture
def diffuse(hotwarp, data):
    def ask(*names):
        return hotwarp.json("metrics", data / "heat-slow.ncu-repz", "--kernel", "diffuse", "--metric", *names)

    return ask


def test_values_are_in_base_units(diffuse):
    sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
    result = diffuse(f"{DURATION},{sectors}", "launch__registers_per_thread")
    assert [metric["unit"] for metric in result["metrics"]] == ["ns", "sector", "register/thread"]
    [row] = result["rows"]
    assert list(row["values"].values()) == [429408, 83804180, 18]
    assert (row["kernel"], math.prod(row["grid"]), row["stage"]) == ("diffuse", 65536, "run/step/solve/diffusion")
    assert result["warnings"] == []


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        (
            "smsp__warps_active.avg.pct_of_peak_sustained_active",
            "sm__warps_active.avg.pct_of_peak_sustained_active",
        ),
        (
            "dram__throughput.avg.pct_of_peak_sustained_elapsed",
            "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
        ),
        (
            "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit_rate.pct",
            "l1tex__t_sector_pipe_lsu_mem_global_op_ld_hit_rate.pct",
        ),
        ("sm__sol_pct", "sm__throughput.avg.pct_of_peak_sustained_elapsed"),
        ("L2 Hit Rate", HIT_RATE),
    ],
)
def test_an_equivalent_stands_in_and_is_named(diffuse, asked, given):
    result = diffuse(asked, given)
    values = result["rows"][0]["values"]
    assert values[asked] == values[given] > 0
    assert result["metrics"][0] == {"name": asked, "unit": "%", "sources": [given]}
    assert given in result["warnings"][0]


def test_a_rate_that_never_existed_is_worked_out(diffuse):
    stem = "lts__t_sectors_srcunit_tex_op_read"
    result = diffuse(f"{stem}_lookup_hit_rate.pct", f"{stem}_lookup_hit.sum", f"{stem}.sum")
    rate, hits, reads = result["rows"][0]["values"].values()
    assert rate == pytest.approx(100 * hits / reads)
    assert f"100 * {stem}_lookup_hit.sum / {stem}.sum" in result["warnings"][0]


def test_a_missing_metric_is_null_with_the_nearest_names(hotwarp, data, diffuse):
    slip = "lts__t_sector_hitrate.pct"
    result = diffuse(DURATION, slip)
    assert result["rows"][0]["values"][slip] is None
    assert HIT_RATE in result["warnings"][0]
    assert HIT_RATE in hotwarp("metrics", data / "heat-slow.ncu-repz", "--metric", slip, status=2).stderr


def test_per_kernel_averages_counts_and_weighs_rates_by_duration(hotwarp):
    [row] = hotwarp.json("metrics", "-", "--per", "kernel", stdin=TWO_LAUNCHES)["rows"]
    assert (row["launches"], row["values"]) == (2, {DURATION: 2000, HIT_RATE: 40, "dram__bytes.sum": 3000})


def test_csv_has_units_and_keeps_names_as_text(hotwarp):
    done = hotwarp(
        "metrics", "-", "--metric", "regex:time", "--format", "csv", stdin=TWO_LAUNCHES.replace(b",k,", b",=1+1,")
    )
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert [(row["kernel"], row[f"{DURATION} [ns]"]) for row in rows] == [("'=1+1", "1000"), ("'=1+1", "3000")]


def test_text_never_cuts_a_name(hotwarp, data):
    names = hotwarp("metrics", data / "heat-slow.ncu-repz", "--list", "--format", "csv").stdout
    text = hotwarp("metrics", data / "heat-slow.ncu-repz", "--range", "probe").stdout
    assert "read_probes" in text and "diffuse" not in text
    assert max((row["metric"] for row in csv.DictReader(io.StringIO(names))), key=len) in text


@pytest.mark.parametrize("name", ["heat-slow.sqlite", "heat-slow.stats.txt"])
def test_a_profile_without_counters_gives_durations(hotwarp, data, name):
    result = hotwarp.json("metrics", data / name, "--per", "kernel", "--kernel", "diffuse")
    [row] = result["rows"]
    assert row["launches"] * row["values"][DURATION] == pytest.approx(6831325)
    assert "no hardware counters" in result["warnings"][0]


def test_an_empty_selection_lists_what_there_is(hotwarp, data):
    assert "add_sources" in hotwarp("metrics", data / "heat-slow.txt", "--kernel", "nothing", status=2).stderr

"""The kernels of tests/record/irregular.cu, profiled on a real GPU, against the timed result of the advised change."""

import json
from pathlib import Path

import pytest
from test_patterns import advice_on, timed_cuts, unpacked
from test_schemas import check

DATA = Path(__file__).resolve().parents[1] / "data/irregular"
CUTS = timed_cuts(DATA)

# The pair, the result that holds it, its kernel, and the cause and fix that its second side applies.
KINDS = [
    ("lookups", "kinds", "look_up", "divergence", "sort_work"),
    ("long", "long", "look_up", "divergence", "sort_work"),
    ("lists", "kinds", "sum_lists", "tail", "warp_per_list"),
    ("blocks", "kinds", "apply_by_entry", "work_per_thread", "thread_per_sum"),
    ("in_place", "kinds", "eliminate<false>", "working_array", "work_in_shared"),
    ("calls", "separately", "settle", "separate_compilation", "link_time_optimisation"),
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return unpacked(DATA, tmp_path_factory.mktemp("irregular"))


def fixes_of(analysis):
    return {(finding["kernel"], finding["fix"]["name"]) for finding in analysis["findings"] if finding["fix"]}


def test_each_kind_gets_its_own_change_and_is_not_promised_too_much(results):
    errors = []
    for pair, result, kernel, cause, fix in KINDS:
        finding, predicted = advice_on(results, kernel, result)
        assert (finding["cause"], finding["fix"]["name"]) == (cause, fix), pair
        errors.append(predicted - CUTS[pair])
    assert max(errors) < 10 and sum(errors) / len(errors) > -20


@pytest.mark.parametrize("evidence", [["counters.ncu-rep", "accesses.json"], ["counters.ncu-rep"], ["accesses.json"]])
def test_loads_through_an_index_get_no_advice_that_needs_neighbours(results, evidence):
    files = [f"kinds/{name}" for name in ("timeline.hwtrace", *evidence)]
    advised = fixes_of(check(results.json("analyze", *files, "--min-share", "0"), "analysis"))
    unfit = {"tile", "tile_product", "coarsen_stencil", "widen_accesses"}
    assert advised and not {(kernel, fix) for kernel in ("look_up", "mean_of_corners") for fix in unfit} & advised
    assert ("look_up", "warp_per_row") not in advised


def test_a_usual_change_is_not_advised_where_the_algorithm_forbids_it(results):
    flaws = {one["name"]: one["flaws"] for one in results.json("analyze", "lures", "--min-share", "0")["kernels"]}
    worth = {name: {one["cause"] for one in flaws[name] if one["saving_pct"] > 10} for name in flaws}
    assert "small_grid" not in worth["pick_greedily"] | worth["sum_short_lists"]
    assert not worth["walk_rays"]


def test_a_merge_is_not_told_to_sort_its_sorted_lists(results):
    finding = advice_on(results, "count_common", "lures")[0]
    assert (finding["fix"]["name"], finding["basis"]) == ("warp_per_list", "hypothesis")


def test_the_atomic_that_queues_is_named_though_another_is_waited_for(results):
    assert "atomicAdd(doses" in advice_on(results, "tally", "lures")[0]["source"]["text"]


def test_a_working_array_is_named_with_its_size(results):
    finding = advice_on(results, "eliminate<false>", "kinds")[0]
    assert "`matrix`" in finding["summary"] and finding["fix"]["settings"]["bytes"] == 4 * 48 * 48


def test_link_time_optimisation_is_offered_as_a_switch_until_it_is_on(results):
    (finding,) = results.json("analyze", "separately")["findings"]
    assert "--fix lto" in json.dumps(finding)
    (kernel,) = results.json("analyze", "optimised")["kernels"]
    assert "separate_compilation" not in {flaw["cause"] for flaw in kernel["flaws"]}


def test_a_long_kernel_is_counted_in_hardware_and_completed_from_its_accesses(results):
    for result in "kinds", "long":  # A report holds the command that made it.
        assert (b"--section SourceCounters" in (results.folder / result / "counters.ncu-rep").read_bytes()) == (
            result == "kinds"
        )
    finding = advice_on(results, "look_up", "long")[0]
    assert "table < counts" in finding["source"]["text"]


def test_a_default_profile_has_the_hit_rates_of_global_loads(results):
    in_l1 = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit_rate.pct"
    in_l2 = "lts__t_sectors_srcunit_tex_op_read_lookup_hit_rate.pct"
    rows = results.json("metrics", "kinds", "--metric", in_l1, in_l2)["rows"]
    rates = {row["kernel"]: row["values"] for row in rows}
    assert rates["eliminate<false>"][in_l1] > 90, "it goes over the same few kilobytes"
    assert rates["apply_by_entry"][in_l2] < 10, "it streams 128 MiB"

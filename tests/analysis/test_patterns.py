"""Kernels of known kinds, profiled on a real GPU, against the timed result of the advised change."""

import csv
import json
import random
import re
import subprocess
from pathlib import Path

import pytest
from conftest import Hotwarp
from hwtrace import Trace
from test_schemas import check

PATTERNS = Path(__file__).resolve().parents[1] / "data/patterns"


def timed_cuts(recorded):
    with (recorded / "times.tsv").open() as times:
        return {name: 100 * (1 - int(after) / int(before)) for name, before, after in csv.reader(times, delimiter="\t")}


def unpacked(recorded, folder):
    for archive in recorded.glob("*.tar.xz"):
        subprocess.run(["tar", "--extract", "--file", archive], cwd=folder, check=True)
    return Hotwarp(folder)


CUTS = timed_cuts(PATTERNS)

# The pair in patterns.cu, its kernel, and the cause and fix that its second side applies.
KINDS = [
    ("rows", "row_norms", "uncoalesced", "warp_per_row"),
    ("transpose", "flip", "uncoalesced", "transpose_by_tile"),
    ("columns", "flip_by_tile<0>", "bank_conflicts", "pad_rows"),
    ("structs", "drift", "uncoalesced", "struct_of_arrays"),
    ("order", "blend<false>", "uncoalesced", "swap_indices"),
    ("tree", "tree_total", "reduction", "sum_in_registers"),
    ("stencil", "box_filter<1>", "missing_reuse", "coarsen_stencil"),
    ("product", "product", "missing_reuse", "tile_product"),
    ("pipeline", "half_product<1, 8>", "unpipelined", "pipeline_copies"),
    ("fragments", "half_product<2, 0>", "bank_conflicts", "pad_rows"),
    ("scalar", "rectify<1>", "narrow_accesses", "widen_accesses"),
    ("passes", "standardise", "repeated_passes", "keep_between_passes"),
    ("halo", "smooth_rows<0>", "bank_conflicts", "pad_rows"),
    ("roots", "potential<true>", "instruction_mix", "fast_roots"),
    ("literals", "relax<double>", "fp64", "single_precision"),
    ("sines", "waves<true>", "instruction_mix", "math_intrinsics"),
    ("serial", "add_all", "small_grid", "more_blocks"),
    ("levels", "count_levels", "atomics", "reduce_in_block"),
]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return unpacked(PATTERNS, tmp_path_factory.mktemp("patterns"))


@pytest.fixture(scope="module")
def before(results):
    return check(results.json("analyze", "before", "--min-share", "0"), "analysis")


def kernel_named(analysis, name):
    return next(kernel for kernel in analysis["kernels"] if kernel["name"] == name)


def advice_on(hotwarp, name, *inputs):
    """The finding, and what it is to save of the kernel."""
    analysis = hotwarp.json("analyze", *inputs, "--min-share", "0", "--kernel", f"^{re.escape(name)}$")
    finding = next(finding for finding in analysis["findings"] if finding["kernel"] == name)
    flaws = kernel_named(analysis, name)["flaws"]
    return finding, next(flaw["saving_pct"] for flaw in flaws if flaw["cause"] == finding["cause"])


@pytest.mark.parametrize("evidence", [["counters.ncu-rep", "accesses.json"], ["counters.ncu-rep"], ["accesses.json"]])
def test_each_kind_gets_its_own_change_and_its_price(results, evidence):
    files = [f"before/{name}" for name in ("timeline.hwtrace", *evidence)]
    errors = []
    for pair, kernel, cause, fix in KINDS:
        finding, predicted = advice_on(results, kernel, *files)
        assert (finding["cause"], finding["fix"]["name"]) == (cause, fix), pair
        errors.append(abs(predicted - CUTS[pair]))
    assert max(errors) < 20 and sum(errors) / len(errors) < 6


def test_the_padding_is_tried_on_the_addresses(results):
    paddings = {"flip_by_tile<0>": (32, 1), "smooth_rows<0>": (160, 16), "half_product<2, 0>": (32, 8)}
    for kernel, (row, elements) in paddings.items():
        assert advice_on(results, kernel, "before")[0]["sketch"] == f"__shared__ T tile[ROWS][{row} + {elements}];"


def test_a_finding_names_the_kernels_own_array(results):
    arrays = {"flip_by_tile<0>": "tile", "drift": "velocity", "box_filter<1>": "in", "count_levels": "bins"}
    for kernel, array in arrays.items():
        assert f"`{array}`" in advice_on(results, kernel, "before")[0]["summary"], kernel


def scatter_after(results, hotwarp, name, change):
    """What is said of a kernel's uncoalesced accesses, once their recording is changed."""
    accesses = json.loads((results.folder / "before/accesses.json").read_text())
    change(next(launch for launch in accesses["launches"] if f"{name}(" in launch["name"]))
    (hotwarp.folder / "accesses.json").write_text(json.dumps(accesses))
    analysis = hotwarp.json("analyze", results.folder / "before/timeline.hwtrace", "accesses.json")
    return next(flaw["summary"] for flaw in kernel_named(analysis, name)["flaws"] if flaw["cause"] == "uncoalesced")


@pytest.mark.parametrize("arrays", [1, 8])
def test_without_a_loop_only_many_neighbours_are_a_row(results, hotwarp, arrays):
    def run_once(launch):
        launch["duration_ns"] //= 64
        for array in launch["arrays"]:
            array["read_bytes"] //= 64
        for number, site in enumerate(launch["sites"]):
            site["requests"], site["first"] = 2048, site["first"][:1]
            site["first"][0]["address"] += 2**20 * (number * arrays // 16)

    assert ("walks a row" in scatter_after(results, hotwarp, "row_norms", run_once)) == (arrays == 1)


def test_idle_lanes_between_neighbours_are_no_gather(results, hotwarp):
    def one_colour(launch):
        for site in launch["sites"]:
            for request in site["samples"] + site["first"]:
                request["lanes"] = " ".join("-" if lane % 2 else str(4 * lane) for lane in range(32))

    assert "red-black" in scatter_after(results, hotwarp, "blend<false>", one_colour)


@pytest.mark.parametrize("text", ["out[at] += in[i];", "out[places[at]] = in[i];", "if (mask[at]) out[i] = in[i];"])
def test_a_scattered_load_on_the_left_is_not_blamed_on_the_array_on_the_right(results, hotwarp, text):
    def scatter_one_load(launch):
        for line in launch["lines"]:
            line["text"] = text
        for site in launch["sites"][1:]:
            for request in site["samples"] + site["first"]:
                request["lanes"] = " ".join(str(4 * lane) for lane in range(32))

    assert "`in`" not in scatter_after(results, hotwarp, "blend<false>", scatter_one_load)


def test_a_lone_thread_that_reads_each_value_once_reuses_none(before):
    assert "missing_reuse" not in {flaw["cause"] for flaw in kernel_named(before, "add_all")["flaws"]}


def test_one_cause_in_several_kernels_is_one_finding_with_their_sum(results):
    kernels = "flip_by_tile<0>", "smooth_rows<0>"
    alone = [advice_on(results, kernel, "before")[0]["saving_pct"] for kernel in kernels]
    share = (max(alone) + sum(alone)) / 2  # Neither would pass by itself.
    (joined,) = results.json("analyze", "before", "--kernel", "|".join(kernels), "--min-share", str(share))["findings"]
    assert (joined["cause"], joined["saving_pct"]) == ("bank_conflicts", pytest.approx(sum(alone), rel=0.02))
    assert all(kernel == joined["kernel"] or f"`{kernel}`" in joined["action"] for kernel in kernels)


def test_footprints_and_strides_are_exact(before):
    side, matrix = 8192, 4 * 8192**2
    accesses = kernel_named(before, "flip")["accesses"]
    assert [(array["read_bytes"], array["written_bytes"]) for array in accesses["arrays"]] in (
        [(matrix, 0), (0, matrix)],
        [(0, matrix), (matrix, 0)],
    )
    rows = [
        (row["writes"], row["lane_stride_bytes"], row["cost"], row["source"]["line"])
        for row in accesses["instructions"]
    ]
    assert rows == [(True, 4 * side, 32, 53), (False, 4, 4, 53)]
    assert kernel_named(before, "flip")["ceiling"]["bytes"] == 2 * matrix
    read = next(array for array in kernel_named(before, "standardise")["accesses"]["arrays"] if array["read_bytes"])
    assert read["loaded_bytes"] == 3 * read["read_bytes"]


def test_no_change_is_promised_more_than_the_ceiling_allows(before):
    for pair, kernel, *_ in KINDS:
        assert kernel_named(before, kernel)["ceiling"]["time_pct"] < 100 - CUTS[pair] + 5, pair


def test_the_cause_is_gone_after_the_change(results):
    analysis = results.json("analyze", "after", "--min-share", "0")
    left = {flaw["cause"] for kernel in analysis["kernels"] for flaw in kernel["flaws"] if flaw["saving_pct"] >= 10}
    assert len(analysis["kernels"]) == 9 and left == {"narrow_accesses"}  # They still load single floats.


def test_a_debug_build_silences_the_other_causes(results):
    for files in (["debug"], ["debug/timeline.hwtrace", "debug/accesses.json"]):
        assert [finding["cause"] for finding in results.json("analyze", *files)["findings"]] == ["debug_build"]


def test_a_kernel_that_feeds_the_next_is_fused(results):
    analysis = results.json("analyze", "chain")
    assert kernel_named(analysis, "scale")["accesses"]["kernels"] == [
        {"name": "clip<1>", "is_dependent": True, "fed_bytes": 4 * 8192**2}
    ]
    (finding,) = analysis["findings"]
    assert finding["cause"] == "unfused_kernels" and finding["saving_pct"] == pytest.approx(CUTS["chain"], abs=3)


@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_kernel_that_gathers_is_not_fused_with_one_that_updates_in_place(results, hotwarp, is_in_place):
    accesses = json.loads((results.folder / "chain/accesses.json").read_text())
    earlier, later = accesses["launches"]
    for site in later["sites"]:
        site["requests"] *= 2
    for array in earlier["arrays"]:
        array["read_bytes"] = array["touched_bytes"] if is_in_place else array["read_bytes"]
    (hotwarp.folder / "accesses.json").write_text(json.dumps(accesses))
    findings = hotwarp.json("analyze", results.folder / "chain/timeline.hwtrace", "accesses.json")["findings"]
    assert any(finding["cause"] == "unfused_kernels" for finding in findings) != is_in_place


def test_only_independent_launches_are_sent_to_streams(results):
    def causes(name):
        return {finding["cause"]: finding["basis"] for finding in results.json("analyze", name)["findings"]}

    assert causes("dependent") == {"small_grid": "hypothesis"}
    assert causes("independent") == {"small_grid": "hypothesis", "no_overlap": "predicted"}


@pytest.mark.parametrize(
    ("file", "says"), [("model.py", "num_warps"), ("model.cuf", "a block apart"), ("model.cu", "Pack")]
)
def test_the_change_is_in_the_kernels_language(results, hotwarp, file, says):
    text = (results.folder / "before/accesses.json").read_text().replace("patterns.cu", file)
    (hotwarp.folder / "accesses.json").write_text(text)
    finding = advice_on(hotwarp, "rectify<1>", results.folder / "before/timeline.hwtrace", "accesses.json")[0]
    assert says in finding["action"] + (finding["sketch"] or "")


def test_a_damaged_file_of_accesses_is_refused_or_read(results, hotwarp):
    whole = json.loads((results.folder / "before/accesses.json").read_text())
    chance = random.Random(16)
    for _ in range(60):
        launch = json.loads(json.dumps(chance.choice(whole["launches"])))
        site = chance.choice(launch["sites"])
        part = chance.choice([launch, site, chance.choice(launch["arrays"]), *site["samples"][:1]])
        part[chance.choice(list(part))] = chance.choice([None, 0, -1, 1e300, 2**56, "", "x", [], [0, 0, 0]])
        (hotwarp.folder / "accesses.json").write_text(json.dumps(whole | {"launches": [launch]}))
        done = hotwarp("analyze", results.folder / "before/timeline.hwtrace", "accesses.json", status=None)
        assert done.returncode == 0 or (done.returncode == 2 and "has no valid" in done.stderr)


def test_accesses_of_a_later_version_are_refused(hotwarp):
    (hotwarp.folder / "accesses.json").write_text('{"schema": "hotwarp.accesses/2"}')
    assert "newer hotwarp" in hotwarp("analyze", "accesses.json", status=2).stderr


def test_two_chains_that_take_turns_are_not_spread_over_streams(results, hotwarp):
    accesses = json.loads((results.folder / "independent/accesses.json").read_text())
    one, other = accesses["launches"]
    accesses["launches"] = 2 * [one, other | {"name": "advance(float*, int)", "mangled_name": "_Z7advancePfi"}]
    (hotwarp.folder / "accesses.json").write_text(json.dumps(accesses))
    trace = Trace()
    for launch in 20 * accesses["launches"]:
        trace.launch(launch["mangled_name"], 10_000, 500_000, blocks=8)
    findings = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"), "accesses.json")["findings"]
    assert "no_overlap" not in [finding["cause"] for finding in findings]

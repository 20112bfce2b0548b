"""Real captures of tests/record/workloads, against what each fix saved when it was timed."""

from pathlib import Path

import pytest
from test_schemas import check

WORKLOADS = Path(__file__).resolve().parents[1] / "data" / "workloads"

# The best fix, the line that it changes, and the step's time before and after it.
TIMED = {
    "cupy_waves": ("keep_on_device", 15, 18.35, 0.61),
    "diffusion": ("fused_attention", 18, 10.56, 2.71),
    "ensemble": ("batch_products", 14, 4.84, 0.054),
    "graph_network": ("sparse_product", 23, 16.56, 4.96),
    "lightning_images": ("load_ahead_in_workers", 18, 154.5, 21.5),
    "odd_vocabulary": ("pad_sizes", 17, 23.45, 6.24),
    "power_method": ("speed_up_host", 15, 2.186, 0.718),
    "segmentation": ("channels_last", 18, 25.05, 11.62),
    "vision_transformer": ("fused_attention", 19, 38.27, 12.79),
    "wide_mlp": ("fused_optimiser", 16, 12.66, 7.38),
}


@pytest.fixture
def analyse(hotwarp):
    return lambda name: hotwarp.json("analyze", WORKLOADS / f"{name}.hwtrace.zst")


@pytest.mark.parametrize("name", TIMED)
def test_the_first_finding_is_the_best_fix_on_its_line(analyse, name):
    fix, line, before, after = TIMED[name]
    analysis = check(analyse(name), "analysis")
    finding = analysis["findings"][0]
    assert (finding["fix"]["name"], Path(finding["source"]["file"]).stem, finding["source"]["line"]) == (
        fix,
        name,
        line,
    )
    assert finding["source"]["text"]
    assert finding["saving_pct"] == pytest.approx(100 * (1 - after / before), rel=0.2)


def test_a_tuned_program_is_left_alone(analyse):
    analysis = analyse("tuned_inference")
    assert analysis["findings"] == []
    # Its loop holds nothing but the layers, so it cannot be seen, and they are no steps.
    assert analysis["steady_state"] is None and [loop["name"] for loop in analysis["loops"]] == ["layer"]


def test_native_gaps_without_a_sample_go_where_the_sampled_ones_went(analyse):
    analysis = analyse("power_method")
    host_ns = {row["line"]: row["host_ns"] for row in analysis["lines"]}
    assert host_ns[15] == pytest.approx(analysis["findings"][0]["saving_ns"], rel=0.15)


def test_without_debug_information_the_function_is_named(analyse):
    source = analyse("power_method-bare")["findings"][0]["source"]
    assert (source["function"], source["line"]) == ("choose_shift", 0)


def test_a_boolean_mask_is_fixed_before_the_graph_that_it_prevents(analyse):
    findings = analyse("class_means")["findings"]
    assert [(one["fix"]["name"], one["source"]["line"]) for one in findings[:2]] == [
        ("drop_waits", 12),
        ("cuda_graph", 12),
    ]


def test_tf32_is_priced_from_the_roof_of_thin_products(analyse):
    finding = analyse("wide_mlp")["findings"][1]
    assert finding["fix"]["name"] == "allow_tf32"
    assert finding["saving_pct"] == pytest.approx(100 * (1 - 10.65 / 12.66), abs=3)


def test_operators_have_their_calls_and_flops(analyse):
    analysis = analyse("odd_vocabulary")
    steps = analysis["steady_state"]["steps"]
    head = [row for row in analysis["operators"] if row["name"] == "aten::mm" and row["source"]["line"] == 17]
    assert sorted(row["phase"] for row in head) == ["backward", "backward", "forward"]
    assert {(row["calls"], row["flops"], row["math_type"]) for row in head} == {
        (steps, 2 * 8192 * 1024 * 50257, "half")
    }
    # The first layer's input needs no gradient, so the body has five products.
    assert analysis["model_flops"] == pytest.approx(steps * 2 * 8192 * 1024 * (3 * 50257 + 5 * 4096), rel=0.01)
    seconds = analysis["steady_state"]["time"]["span_ns"] / 1e9
    assert analysis["mfu_pct"] == pytest.approx(100 * analysis["model_flops"] / seconds / 989e12, rel=0.01)
    assert analysis["findings"][0]["fix"]["settings"] == {"size": 50257, "padded": 50304}
    assert not [row for row in analysis["set_aside"] if "align1" in (row["kernel"] or "")]


def test_peak_memory_and_who_holds_it(analyse):
    memory = analyse("wide_mlp")["memory"]
    parameters = 6 * (8192 + 1) * 8192 * 4
    assert memory["peak_bytes"] == pytest.approx(5 * parameters, rel=0.02)  # With gradients, two moments and a root.
    assert {row["line"]: round(row["bytes"] / parameters) for row in memory["lines"]} == {16: 1}  # The root.


@pytest.mark.parametrize("name", ["diffusion", "graph_network"])
def test_each_table_accounts_for_the_gpu_s_time(analyse, name):
    analysis = analyse(name)
    time = analysis["steady_state"]["time"]
    for table in ("lines", "phases", "operator_kinds"):
        total = sum(row["gpu_ns"] for row in analysis[table])
        assert total == pytest.approx(time["kernel_ns"] + time["transfer_ns"], rel=0.005), table
    assert all(row["roof_pct"] is None or row["roof_pct"] <= 100 for row in analysis["operators"])


def test_a_summary_keeps_the_lines(hotwarp, analyse):
    hotwarp("reduce", WORKLOADS / "diffusion.hwtrace.zst", "--output", "summary")
    kept, whole = hotwarp.json("analyze", "summary"), analyse("diffusion")
    for field in ("lines", "operators", "modules", "mfu_pct", "memory"):
        assert kept[field] == whole[field]
    assert kept["findings"][0]["sites"] == whole["findings"][0]["sites"]


def test_a_comparison_by_line_and_operator_fits_its_schema(hotwarp):
    trace = WORKLOADS / "diffusion.hwtrace.zst"
    comparison = check(hotwarp.json("compare", trace, trace), "comparison")
    assert comparison["lines"] and comparison["operators"]
    assert {row["delta_ns"] for row in comparison["lines"] + comparison["operators"]} == {0}


def test_the_plan_does_not_count_a_change_that_adds_nothing(hotwarp):
    text = hotwarp("analyze", WORKLOADS / "cupy_waves.hwtrace.zst").stdout  # Arrays that stay need no pinning.
    assert "After change 1, about" in text and "Nothing more is then gained by change 2." in " ".join(text.split())


def test_a_comparison_quotes_the_saving_that_the_report_promised(hotwarp):
    capture = WORKLOADS / "ensemble.hwtrace.zst"
    analysis = hotwarp.json("analyze", capture)
    time, promised = analysis["steady_state"]["time"], analysis["findings"][0]["saving_per_step_ns"]
    untraced = time["untraced_span_ns"] / time["span_ns"]
    predicted = hotwarp.json("compare", capture, capture)["predictions"][0]["predicted_ns"]
    assert untraced < 0.9 and predicted == pytest.approx(promised * untraced, rel=1e-3)

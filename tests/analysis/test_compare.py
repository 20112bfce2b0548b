"""`hotwarp compare`, on real captures and on small made-up inputs."""

import csv
import gzip
import io
import json
import shutil
import sqlite3

import pytest
from pytest import approx


@pytest.fixture
def table(tmp_path):
    """Writes ncu's raw CSV page, from rows of (kernel, duration, blocks)."""

    def write(name, *rows, unit="us", capability="9.0"):
        with open(tmp_path / name, "w", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL)
            writer.writerow(
                ["ID", "Process ID", "Kernel Name", "Block Size", "Grid Size", "CC", "gpu__time_duration.sum"]
            )
            writer.writerow(["", "", "", "", "", "", unit])
            for number, (kernel, duration, blocks) in enumerate(rows):
                writer.writerow([number, 1, kernel, "(256, 1, 1)", f"({blocks}, 1, 1)", capability, duration])
        return name

    return write


def node(name, seconds, *children, count=1):
    return {"children": list(children), "count": count, "duration": seconds, "name": name, "parent": ""}


@pytest.fixture
def folder(tmp_path):
    """Writes a folder as libuipc does."""

    def write(name, solve_s=0.03, frames=10, warm_up=5, iterations=4, encoding="utf-8", record=None, **environment):
        (tmp_path / name).mkdir()
        stages = node("Newton Iteration", solve_s, count=iterations), node("Detect / Filter", 0.01)
        trees = [node("GlobalTimer", 0, node("Pipeline", solve_s + 0.01, *stages))] * frames
        fields = {
            "schema_version": 1,
            "name": name,
            "num_frames": frames,
            "wall_time": frames * (solve_s + 0.01),
            "steps": [["advance", warm_up], ["profile", frames]],
            "environment": {"build_type": "Release", "nvidia_gpus": [{"name": "NVIDIA H100"}], **environment},
        }
        (tmp_path / name / "benchmark.json").write_text(json.dumps(fields | (record or {}), indent=2), encoding)
        (tmp_path / name / "timer_frames.json").write_text(json.dumps(trees, indent=2), encoding)
        return name

    return write


@pytest.fixture
def heat(data, tmp_path):
    """Copies the slow trace, and edits the copy."""

    def write(name, script):
        shutil.copy(data / "heat-slow.sqlite", tmp_path / name)
        with sqlite3.connect(tmp_path / name) as database:
            database.executescript(script)
        return name

    return write


def fact(comparison, name):
    return next(fact for fact in comparison["parity"] if fact["name"] == name)


def test_a_fix_improves_and_its_reverse_fails_the_gate(hotwarp, data):
    slow, fixed = data / "heat-slow.sqlite", data / "heat-fixed.sqlite"
    result = hotwarp.json("compare", slow, fixed, "--range", "run", "--gate", 5, "--whole-run")
    assert (result["schema"], result["verdict"]) == ("hotwarp.comparison/1", "improved")
    assert result["end_to_end"]["delta_ns"] == 1873539 - 7594093
    assert result["end_to_end"]["noise"] == "unknown"
    assert (result["kernels"][0]["name"], result["kernels"][0]["delta_ns"]) == ("diffuse", 1113162 - 6831325)
    assert "diffusion" in " ".join(result["explanations"])
    assert hotwarp.json("compare", fixed, slow, "--gate", 5, status=1)["verdict"] == "regressed"
    assert hotwarp.json("compare", fixed, slow)["verdict"] == "regressed"
    assert hotwarp.json("compare", slow, slow, "--gate", 0)["verdict"] == "unchanged"


def test_replayed_and_traced_times_compare_only_by_force(hotwarp, data):
    sides = data / "heat-slow.sqlite", data / "heat-slow.ncu-repz"
    refused = hotwarp.json("compare", *sides, status=3)
    assert (refused["verdict"], refused["end_to_end"], refused["kernels"]) == ("not_comparable", None, [])
    forced = hotwarp.json("compare", *sides, "--force")
    assert forced["verdict"] == "not_comparable" and forced["kernels"][0]["candidate_ns"] == 429408
    assert "forced" in hotwarp("compare", *sides, "--force", "--gate", 5, status=3).stdout
    hotwarp("compare", data / "heat-slow.stats.txt", data / "heat-slow.raw.csv", status=3)


def test_a_report_equals_its_own_csv(hotwarp, data):
    result = hotwarp.json("compare", data / "heat-slow.ncu-repz", data / "heat-slow.raw.csv", "--gate", 1)
    assert result["verdict"] == "unchanged"
    assert "summed kernel time" in result["summary"]


def test_units_and_hardware(hotwarp, table):
    before = table("a.csv", ("k()", 1.5, 8), unit="ms")
    assert hotwarp.json("compare", before, table("b.csv", ("k()", 900, 8)))["kernels"][0]["delta_pct"] == approx(-40)
    other = hotwarp.json("compare", before, table("c.csv", ("k()", 900, 8), capability="8.6"), status=3)
    assert fact(other, "compute_capability")["status"] == "differs"
    assert fact(other, "gpu")["status"] == "unknown"


def test_an_empty_or_sanitizer_failing_candidate_is_no_win(hotwarp, data, heat):
    slow = data / "heat-slow.sqlite"
    empty = heat("empty.sqlite", "DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL")
    assert "no kernel" in hotwarp("compare", slow, empty, "--gate", 5, status=3).stdout
    fixed = data / "heat-fixed.sqlite"
    hotwarp("compare", slow, f"{fixed},{data / 'sanitizer-clean.log'}", "--gate", 5)
    failing = hotwarp.json("compare", slow, f"{fixed},{data / 'sanitizer-overrun.log'}", "--gate", 5, status=3)
    assert failing["verdict"] == "inconclusive" and "sanitizer" in failing["reasons"][0]


def test_a_faster_kernel_in_a_run_that_is_no_faster(hotwarp, data, heat):
    # The host takes as long as before, now with work of its own in place of the waits.
    script = "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = (start + end) / 2;"
    halved = heat(
        "halved.sqlite", script + "UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = end WHERE end - start > 1e6"
    )
    result = hotwarp.json("compare", data / "heat-slow.sqlite", halved, "--range", "run", "--gate-kernel", "diffuse")
    assert (result["gates"][0]["verdict"], result["verdict"]) == ("improved", "unchanged")
    assert "no win" in " ".join(result["explanations"])


def test_fewer_steps_on_a_timeline_are_no_gain(hotwarp, data, heat):
    cut = "(SELECT start FROM NVTX_EVENTS WHERE text = 'step' ORDER BY start LIMIT 1 OFFSET 4)"
    script = f"DELETE FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE start >= {cut};"
    script += f"DELETE FROM NVTX_EVENTS WHERE start >= {cut};"
    for kind in ("KERNEL", "MEMCPY", "SYNCHRONIZATION"):
        kept = "SELECT correlationId FROM CUPTI_ACTIVITY_KIND_RUNTIME"
        script += f"DELETE FROM CUPTI_ACTIVITY_KIND_{kind} WHERE correlationId NOT IN ({kept});"
    result = hotwarp.json("compare", data / "heat-slow.sqlite", heat("short.sqlite", script), "--range", "step")
    assert result["per_step"] == {"name": "step", "baseline": 8, "candidate": 4, "inferred": False, "steady": True}
    assert result["verdict"] == "inconclusive" and abs(result["end_to_end"]["delta_pct"]) < 3  # Four steps are few.
    assert result["kernels"][0]["launches"]["delta"] == 0


def test_more_profiled_launches_are_compared_per_launch(hotwarp, table):
    once = [("a()", 100, 8), ("b()", 50, 8)]
    result = hotwarp.json("compare", table("a.csv", *once), table("b.csv", *once * 3), "--gate", 5)
    assert (result["verdict"], result["per_step"]["inferred"]) == ("unchanged", True)
    skipped = hotwarp.json("compare", "a.csv", table("c.csv", once[0]), "--gate", 5, status=3)
    assert "not profiled" in skipped["reasons"][0]


def test_renamed_kernels_are_followed_and_fused_ones_are_not(hotwarp, table):
    before = [
        ("void tile<16>(float*)", 90, 8),
        ("sort_keys_slow(int*)", 80, 4),
        ("scale(float*)", 9, 2),
        ("shift(float*)", 9, 2),
    ]
    after = [("void tile<32>(float*)", 40, 2), ("sort_keys(int*)", 20, 16), ("fused(float*)", 10, 2)]
    result = hotwarp.json("compare", table("a.csv", *before), table("b.csv", *after))
    assert [(k["name"], k["baseline_name"], k["match"], k["delta_ns"]) for k in result["kernels"]] == [
        ("sort_keys", "sort_keys_slow", "inferred", -60000),
        ("tile<32>", "tile<16>", "inferred", -50000),
        ("fused", None, "appeared", 10000),
        ("scale", "scale", "vanished", -9000),
        ("shift", "shift", "vanished", -9000),
    ]
    assert result["kernels"][2]["baseline_ns"] is None
    assert (fact(result, "launch_shapes")["status"], result["verdict"]) == ("differs", "improved")


def test_kernels_or_ranges_of_one_run(hotwarp, table, data):
    rows = [("gemm_1()", 100, 8), ("gemm_1()", 100, 8), ("gemm_10()", 50, 8), ("gemm_2()", 120, 8)]
    names = "--kernel", "gemm_1", "--kernel", "gemm_10", "--kernel", "gemm_2"
    result = hotwarp.json("compare", table("a.csv", *rows), *names, "--gate", 5, status=1)
    assert [run["end_to_end"]["delta_pct"] for run in result["candidates"]] == approx([-50, 20])
    assert (result["candidate"], result["verdict"]) == ("gemm_2", "regressed")
    ranges = hotwarp.json("compare", data / "heat-slow.sqlite", "--range", "diffusion", "--range", "sources")
    assert (ranges["baseline"], ranges["candidate"]) == ("diffusion", "sources")
    assert ranges["end_to_end"]["delta_ns"] < 0


def test_a_paste_is_told_step_by_step(hotwarp, data):
    run = (data / "heat-slow.stats.txt").read_bytes()
    result = hotwarp.json("compare", "-", stdin=run * 3)
    assert [(step["baseline"][:5], step["candidate"][:5]) for step in result["progression"]] == [
        ("run 1", "run 2"),
        ("run 2", "run 3"),
    ]
    assert "only one run" in hotwarp("compare", "-", stdin=run, status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_libuipc_folders_are_read_as_they_are(hotwarp, folder, encoding):
    analysis = hotwarp.json("analyze", folder("a", encoding=encoding))
    assert {tuple(stage["path_names"]): (stage["calls"], stage["host_ns"]) for stage in analysis["stages"]} == {
        ("Pipeline",): (10, 400_000_000),
        ("Pipeline", "Newton Iteration"): (40, 300_000_000),
        ("Pipeline", "Detect / Filter"): (10, 100_000_000),
    }
    assert analysis["environment"]["gpu"] == "NVIDIA H100"


def test_bad_benchmark_files_are_refused(hotwarp, folder):
    assert "newer hotwarp" in hotwarp("analyze", folder("a", record={"schema_version": 2}), status=2).stderr
    assert "seconds" in hotwarp("analyze", folder("b", solve_s=-1), status=2).stderr
    cut = (hotwarp.folder / "a/timer_frames.json").read_bytes()[:500]
    assert "JSON breaks" in hotwarp("analyze", "-", stdin=cut, status=2).stderr


def test_timers_show_a_solvers_iterations_and_the_cost_of_each(hotwarp, folder):
    loops = hotwarp.json("analyze", folder("a"))["loops"]
    rows = [(loop["name"], loop["origin"], loop["per_parent"], loop["mean_ns"]) for loop in loops]
    assert rows == [("frame", "timers", None, 40_000_000), ("Newton Iteration", "timers", 4, 7_500_000)]
    result = hotwarp.json("compare", "a", folder("b", solve_s=0.045, iterations=8))
    newton = result["loops"][-1]
    assert (newton["per_parent"]["delta_pct"], newton["mean_ns"]["delta_pct"]) == approx((100, -25))
    assert result["verdict"] == "regressed"


def test_frames_are_compared_per_frame_and_iterations_are_flagged(hotwarp, folder):
    result = hotwarp.json("compare", folder("a"), folder("b", solve_s=0.04, frames=5, iterations=6))
    assert (result["verdict"], result["end_to_end"]["delta_pct"]) == ("regressed", approx(25))
    assert [stage["delta_ns"] for stage in result["stages"]] == [10_000_000, 10_000_000, 0]
    assert "Newton Iteration x6" in fact(result, "iteration_counts")["candidate"]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"build_type": "Debug"}, "inconclusive"),
        ({"warm_up": 0}, "inconclusive"),
        ({"workload": "large"}, "inconclusive"),
        ({"inputs_sha256": "2"}, "inconclusive"),
        ({"controlled": False}, "inconclusive"),
        ({"program_failed": "exited with status 1"}, "inconclusive"),
        ({"nvidia_gpus": [{"name": "NVIDIA A10"}]}, "not_comparable"),
        ({"cuda": "12.8"}, "not_comparable"),
        ({"timer_sync": "on"}, "not_comparable"),
        ({"cuda": "13.1"}, "improved"),
        ({"nvidia_gpus": [{"name": "H100"}]}, "improved"),
        ({"nvidia_gpus": None, "build_type": None}, "improved"),
    ],
)
def test_parity(hotwarp, folder, change, verdict):
    facts = {"workload": "small", "inputs_sha256": "1", "cuda": "13.0", "timer_sync": "off"}
    sides = folder("a", **facts), folder("b", solve_s=0.01, **facts | change)
    assert hotwarp.json("compare", *sides, "--gate", 5, status=0 if verdict == "improved" else 3)["verdict"] == verdict


def test_several_processes_are_judged_by_their_interval(hotwarp, folder):
    def processes(name, *seconds):
        return folder(name, record={"process_wall_times": seconds})

    base = processes("base", 1.0, 1.01, 0.99, 1.0)
    noisy = hotwarp.json("compare", base, processes("noisy", 0.8, 1.5, 1.0, 1.2), "--gate", 5, status=3)
    assert noisy["end_to_end"]["interval_pct"][0] < 0 < 5 < noisy["end_to_end"]["delta_pct"]
    hotwarp("compare", base, processes("slow", 1.1, 1.11, 1.09, 1.1), "--gate", 5, status=1)


def test_gates_on_stages_and_metrics(hotwarp, folder):
    def printing(name, rate, **options):
        metrics = {"rate": {"unit": "GB/s", "values": [rate]}, "score": {"unit": "", "values": [rate]}}
        return folder(name, record={"metrics": metrics}, **options)

    sides = printing("a", 100), printing("b", 80, solve_s=0.0318)
    hotwarp("compare", *sides, "--gate", 5)
    hotwarp("compare", *sides, "--gate", 5, "--gate-stage", "Newton Iteration", status=1)
    hotwarp("compare", *sides, "--gate", 5, "--gate-stage", "Pipeline/Detect / Filter")
    hotwarp("compare", "--gate-metric", "rate", *sides, status=1)
    assert hotwarp.json("compare", *sides, "--gate-metric", "score:lower")["verdict"] == "improved"
    assert "score:higher" in hotwarp("compare", *sides, "--gate-metric", "score", status=2).stderr
    assert "Did you mean Pipeline" in hotwarp("compare", *sides, "--gate-stage", "Pipelin", status=2).stderr


def test_a_counter_can_be_gated(hotwarp, data):
    sides = data / "heat-fixed.ncu-repz", data / "heat-slow.ncu-repz"
    metric = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
    gates = hotwarp.json("compare", *sides, "--gate-metric", metric, status=1)["gates"]
    assert (gates[0]["name"], gates[0]["verdict"]) == (f"{metric} of diffuse", "regressed")


def test_names_stay_text_in_every_format(hotwarp, table):
    sides = table("a.csv", ("=k<a|b>()", 100, 8)), table("b.csv", ("=k<a|b>()", 50, 8))
    assert r"| =k&lt;a\|b&gt; |" in hotwarp("compare", *sides, "--format", "md", "--output", "out").stdout
    rows = list(csv.DictReader(io.StringIO(hotwarp("compare", *sides, "--format", "csv").stdout)))
    assert (rows[1]["name"], rows[1]["delta"]) == ("'=k<a|b>", "-50000")
    assert json.loads((hotwarp.folder / "out/comparison.json").read_text())["verdict"] == "improved"


def test_a_capture_that_is_cut_short_is_no_win(hotwarp, data):
    report = (data / "heat-basic.ncu-rep").read_bytes()
    trace = gzip.decompress((data / "mlp.json.gz").read_bytes())
    for name, whole in (("heat-basic.ncu-rep", report), ("mlp.json.gz", trace)):
        result = hotwarp.json("compare", data / name, "-", "--gate", 5, stdin=whole[: len(whole) * 9 // 10], status=3)
        assert "A part of the candidate's capture is missing." in result["reasons"]


def test_counters_explain_a_change_and_the_prediction_is_set_beside_the_gain(hotwarp, data):
    slow, fixed = (f"{data}/heat-{side}.sqlite,{data}/heat-{side}.ncu-repz" for side in ("slow", "fixed"))
    result = hotwarp.json("compare", slow, fixed, "--range", "run")
    assert [(kernel["name"], kernel["cause"]) for kernel in result["kernels"][:2]] == [
        ("diffuse", "uncoalesced"),
        ("add_sources", None),
    ]
    prediction = result["predictions"][0]
    assert (prediction["cause"], prediction["gained_ns"], prediction["resolved"]) == ("uncoalesced", 5718163 // 8, True)
    assert hotwarp.json("compare", fixed, slow, "--range", "run")["cause"] == "uncoalesced"
    assert not hotwarp.json("compare", slow, slow, "--range", "run")["predictions"][0]["resolved"]
    one_sided = hotwarp.json("compare", slow, data / "heat-fixed.sqlite", "--range", "run")
    assert one_sided["kernels"][0]["cause"] is None

"""Planted periods are found again, and findings are about them."""

import random
import string

import pytest
from exports import DOWN, MS, PAGEABLE, PINNED, UP, US, Program
from hwtrace import DETAIL_START, Trace

NAMES = [f"op_{a}{b}" for a in string.ascii_lowercase[:8] for b in string.ascii_lowercase]


def analyze(hotwarp, program, *options):
    return hotwarp.json("analyze", program.export.save(hotwarp.folder / "t.sqlite"), *options)


def steady_state(hotwarp, program, *options):
    return analyze(hotwarp, program, *options)["steady_state"]


def run(program, names, each=100 * US):
    """The GPU is the bottleneck, and leaves 1 us between kernels."""
    for name in names:
        program.launch(name, each - US)


def train(program, steps, each=100 * US):
    for _ in range(steps):
        run(program, NAMES[:10], each)
        program.wait()


def compile_kernels(program, duration):
    program.wait()
    program.work(duration)
    program.call("cuModuleLoadData", cost=MS)


@pytest.mark.parametrize("seed", [*range(40), 128, 139, 162])
def test_planted_periods_under_noise(hotwarp, seed):
    draw, program = random.Random(seed), Program()
    names = draw.sample(NAMES, draw.randint(4, 30))
    body = [(name, draw.randint(10, 200) * US) for name in names + draw.choices(names, k=draw.randint(0, 40))]
    draw.shuffle(body)
    waits, starts = draw.random() < 0.5, []
    for name in draw.choices(NAMES, k=draw.randint(0, 20)):
        program.launch(f"prepare_{name}", 10 * US)
        program.work(draw.randint(0, 20) * MS)
    warm_up, steps = draw.randint(0, 4), draw.randint(12, 60)
    for step in range(warm_up + steps):
        starts.append(max(program.host, program.gpu))
        for name, duration in body:
            if draw.random() < 0.01:
                program.launch(f"stray_{draw.choice(NAMES)}", 5 * US)
            if draw.random() > 0.01:
                program.launch(name, int(duration * draw.uniform(0.8, 1.2)))
            if step < warm_up:
                program.work(3 * duration)
        if waits:
            program.wait()
    program.wait()
    found = steady_state(hotwarp, program)
    assert found["judged"] and found["source"] == "inferred"
    assert found["median_ns"] == pytest.approx((program.host - starts[warm_up]) / steps, rel=0.06)
    assert 0.8 * steps - 1 <= found["steps"] <= steps + 1


@pytest.mark.parametrize("seed", [*range(30), 140])
def test_random_launches_have_no_steps(hotwarp, seed):
    draw, program = random.Random(seed), Program()
    for name in draw.choices(NAMES[: draw.choice([3, 5, 10, 40, 200])], k=draw.choice([100, 400, 2000])):
        program.launch(name, draw.randint(5, 200) * US)
        if draw.random() < 0.05:
            program.wait()
    program.wait()
    assert steady_state(hotwarp, program) is None


def test_a_program_without_a_loop_says_so_and_is_judged_by_its_real_work(hotwarp):
    program = Program()
    for _ in range(30):
        program.copy(4096, UP, PAGEABLE)
        program.work(MS)
    run(program, ["assemble", "factorise", "solve"], 5 * MS)
    program.wait()
    report = analyze(hotwarp, program)
    assert report["steady_state"] is None and report["findings"][0]["kernel"] is not None
    assert "nothing repeats" in hotwarp("analyze", "t.sqlite").stdout.lower()


def test_warm_up_and_a_recompile_are_listed_apart(hotwarp):
    program = Program()
    for name in NAMES[:10]:
        compile_kernels(program, 200 * MS)
        run(program, [name])
    train(program, 30)
    compile_kernels(program, 700 * MS)
    train(program, 30)
    report = analyze(hotwarp, program)
    found = report["steady_state"]
    assert found["median_ns"] == pytest.approx(MS, rel=0.02) and 58 <= found["steps"] <= 60
    assert found["one_time"][0] == {"kind": "compilation", "ns": pytest.approx(2000 * MS, rel=0.02), "advice": None}
    [recompile] = found["one_offs"]
    assert (recompile["kind"], recompile["extra_ns"]) == ("compilation", pytest.approx(700 * MS, rel=0.01))
    assert all(finding["kernel"] for finding in report["findings"])
    assert "1.01 ms a step" in hotwarp("analyze", "t.sqlite").stdout.splitlines()[0]

    whole = hotwarp.json("analyze", "t.sqlite", "--whole-run")
    assert whole["steady_state"] is None and whole["findings"][0]["cause"] == "host_bound"
    assert whole["time"] == report["time"] and whole["kernels"] == report["kernels"]


def test_a_stall_that_keeps_coming_belongs_to_the_steps(hotwarp):
    program = Program()
    for _ in range(8):
        train(program, 5)
        program.work(20 * MS)
    train(program, 5)
    report = analyze(hotwarp, program)
    assert report["steady_state"]["one_offs"] == [] and report["findings"][0]["cause"] == "host_bound"
    assert "5.01 ms a step (a guess; median 1.01 ms;" in hotwarp("analyze", "t.sqlite").stdout


def test_the_headline_is_the_mean_of_which_a_saving_is_a_share(hotwarp):
    program = Program()
    for step in range(20):
        run(program, NAMES[:3], 5 * US)
        program.wait()
        program.work((115 if step % 4 == 2 else 100) * MS)
    report = analyze(hotwarp, program)
    steps = report["steady_state"]
    assert (
        steps["median_ns"] < report["findings"][0]["saving_per_step_ns"] < steps["mean_ns"] < 1.05 * steps["median_ns"]
    )
    assert "104 ms a step" in hotwarp("analyze", "t.sqlite").stdout


def test_a_recompile_does_not_flatten_the_chart_of_steps(hotwarp):
    program = Program()
    train(program, 20)
    compile_kernels(program, 2000 * MS)
    train(program, 20)
    analyze(hotwarp, program, "--output", "out")
    chart = (hotwarp.folder / "out" / "steps.svg").read_text()
    assert ">4 ms<" in chart and "the longest step takes 2 s" in chart


def test_an_evaluation_is_left_out(hotwarp):
    program = Program()
    train(program, 40)
    for _ in range(3):
        run(program, NAMES[100:112])
    train(program, 40)
    found = steady_state(hotwarp, program)
    assert found["judged"] and found["max_ns"] < 1.1 * MS
    assert [event["kind"] for event in found["one_offs"]] == ["other_work"]


def test_the_step_holds_its_layers_and_micro_batches(hotwarp):
    program = Program()
    for _ in range(10):
        for _ in range(4):
            run(program, ["embed", *NAMES[:5] * 6, "head", "loss", *NAMES[5:10] * 6, "embed_backward"])
        run(program, ["norm", "clip", "adam", "adam", "zero"])
    program.wait()
    found = steady_state(hotwarp, program)
    assert found["median_ns"] == pytest.approx(26.1 * MS, rel=0.01) and found["counts"]["launches"] == 261
    assert pytest.approx(6.4 * MS, rel=0.01) in [period["median_ns"] for period in found["nested"]]


def test_a_solver_whose_iteration_count_varies(hotwarp):
    draw, program = random.Random(1), Program()
    iterations = [draw.randint(10, 30) for _ in range(21)]
    for count in iterations:
        run(program, ["assemble", "precondition", "residual", *["spmv", "dot", "axpy"] * count, "update", "advect"])
        program.wait()
    found = steady_state(hotwarp, program)
    assert found["median_ns"] == pytest.approx((5 + 3 * sorted(iterations)[10]) * 100 * US, rel=0.06)
    assert found["nested"][-1]["median_ns"] == pytest.approx(300 * US, rel=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_shapes_that_vary_and_the_kernels_chosen_for_them(hotwarp, seed):
    draw, program = random.Random(seed), Program()
    for _ in range(70):
        size = draw.randint(4, 40)
        layer = [f"ampere_sgemm_{size}x64_nn", "attend" if size > 12 else "attend_short", *NAMES[:6]]
        run(
            program, ["embed", *layer * 4, "loss" if size % 5 else "loss_aligned", *NAMES[10:18] * 4, "adam"], size * MS
        )
        program.wait()
    found = steady_state(hotwarp, program)
    assert found["counts"]["launches"] == 67 and found["steps"] >= 66
    assert all(period["median_ns"] < found["median_ns"] for period in found["nested"])


def test_logging_does_not_join_two_steps(hotwarp):
    program = Program()
    for step in range(100):
        run(program, [*NAMES[:4] * 3, "adam"])
        if step % 10 == 0:
            program.copy(4, DOWN, PINNED)
    found = steady_state(hotwarp, program)
    assert found["steps"] >= 98 and found["max_ns"] < 1.2 * found["median_ns"]


def test_prefill_and_decode_stay_apart(hotwarp):
    draw, program = random.Random(1), Program()
    for _ in range(4):
        for each in [500 * US] + [20 * US] * draw.randint(80, 120):
            run(program, ["embed", *NAMES[:4] * 4, "head", "sample"], each)
            program.copy(8, DOWN, PINNED)
    found = steady_state(hotwarp, program)
    assert found["max_ns"] < 0.5 * MS
    assert found["other_kinds"][0]["median_ns"] == pytest.approx(9.5 * MS, rel=0.1)


def test_steps_that_cover_little_do_not_stand_for_the_run(hotwarp):
    program = Program()
    train(program, 20)
    run(program, ["render"], 60 * MS)
    program.wait()
    report = analyze(hotwarp, program)
    found = report["steady_state"]
    assert not found["judged"] and found["covered_pct"] < 30
    assert report["findings"][0]["kernel"] == "render"


@pytest.mark.parametrize(("megabytes", "is_judged"), [(150, True), (400, False)])
def test_fetching_the_results_counts_against_the_steps_only_if_it_takes_longer(hotwarp, megabytes, is_judged):
    program = Program()
    train(program, 20)
    program.copy(megabytes * 10**6, DOWN, PAGEABLE)
    assert steady_state(hotwarp, program)["judged"] == is_judged


def test_freeing_a_null_pointer_is_no_wait_and_fits_in_a_graph(hotwarp):
    program = Program()
    for _ in range(20):
        for name in NAMES[:20]:
            program.call("cudaFree", cost=US // 2)
            program.launch(name, US)
        program.wait()
    assert analyze(hotwarp, program)["findings"][0]["fix"]["name"] == "cuda_graph"


def test_a_range_marks_the_step_by_how_it_repeats(hotwarp):
    program = Program()
    with program.stage("step"):
        for _ in range(12):
            with program.stage("tick"):
                train(program, 1)
    found = steady_state(hotwarp, program)
    assert (found["source"], found["name"], found["steps"]) == ("nvtx", "tick", 12)


@pytest.mark.parametrize("name", ["ncclCommInitRankConfig", "cub::DeviceReduce::Sum", "XlaModule:#hlo_module=jit_f#"])
def test_a_librarys_range_is_no_stage(hotwarp, name):
    program = Program()
    with program.stage(name):
        train(program, 12)
    report = analyze(hotwarp, program)
    assert report["stages"] == [] and report["steady_state"]["steps"] == 12


def test_findings_are_priced_on_the_steady_steps_inside_a_range(hotwarp):
    program = Program()
    train(program, 50, 30 * US)
    with program.stage("fit"):
        for step in range(21):
            program.work(MS if step else 0)
            run(program, NAMES[:5])
            program.work(0 if step else 500 * MS)
            run(program, NAMES[5:10])
            program.wait()
    report = analyze(hotwarp, program, "--range", "fit")
    found, finding = report["steady_state"], report["findings"][0]
    assert found["median_ns"] == pytest.approx(2 * MS, rel=0.02)
    assert finding["saving_pct"] == pytest.approx(50, abs=4)
    assert finding["saving_ns"] == pytest.approx(finding["saving_per_step_ns"] * found["steps"], rel=1e-3)
    assert report["plan"][0]["remaining_ns"] == pytest.approx(
        report["time"]["span_ns"] - finding["saving_ns"], rel=0.01
    )


def test_a_summary_keeps_the_steps(hotwarp):
    program = Program()
    train(program, 12)
    report = analyze(hotwarp, program)
    hotwarp("reduce", "t.sqlite", "--output", "summaries")
    assert hotwarp.json("analyze", "summaries")["steady_state"] == report["steady_state"]


def save_run(path, step, steps=40, compiling=0):
    program = Program()
    run(program, ["initialise"])
    compile_kernels(program, compiling)
    for _ in range(steps):
        step(program)
    program.wait()
    return program.export.save(path)


def test_a_faster_step_is_a_gain_that_repays_its_compilation(hotwarp, tmp_path):
    before = save_run(tmp_path / "a.sqlite", lambda program: train(program, 1, 200 * US))
    after = save_run(tmp_path / "b.sqlite", lambda program: train(program, 1), compiling=500 * MS)
    result = hotwarp.json("compare", before, after, "--gate", 5)
    change = result["end_to_end"]
    assert result["verdict"] == "improved" and change["delta_pct"] == pytest.approx(-50, abs=1)
    assert (change["interval_from"], change["noise"]) == ("steps", "unknown")
    assert change["interval_pct"][0] <= change["delta_pct"] <= change["interval_pct"][1]
    assert result["one_time"]["repaid_after_steps"] == pytest.approx(500, rel=0.02)
    assert hotwarp.json("compare", before, after, "--whole-run")["one_time"] is None


@pytest.mark.parametrize(
    ("count", "extra"),
    [
        ("launches", lambda program: program.launch("tiny", US)),
        ("waits", Program.wait),
        ("copied_bytes", lambda program: program.copy(4, DOWN, PINNED)),
        ("allocations", lambda program: program.call("cudaMallocAsync")),
    ],
)
def test_a_gate_holds_a_count(hotwarp, tmp_path, count, extra):
    before = save_run(tmp_path / "a.sqlite", lambda program: train(program, 1))
    longer = save_run(tmp_path / "b.sqlite", lambda program: train(program, 1), steps=70)
    worse = save_run(tmp_path / "c.sqlite", lambda program: (train(program, 1), extra(program)))
    hotwarp("compare", before, longer, "--gate-count", count)
    hotwarp("compare", before, worse, "--gate", 5)
    [gate] = hotwarp.json("compare", before, worse, "--gate-count", count, status=1)["gates"]
    assert (gate["subject"], gate["name"], gate["verdict"]) == ("count", count, "regressed")


def test_a_switch_to_tensor_cores_is_named(hotwarp, tmp_path):
    def step_with(gemm, each):
        return lambda program: (run(program, [gemm] * 4, each), run(program, NAMES[:4], 20 * US), program.wait())

    before = save_run(tmp_path / "a.sqlite", step_with("ampere_sgemm_128x64_nn", 800 * US))
    after = save_run(tmp_path / "b.sqlite", step_with("sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n", 200 * US))
    assert hotwarp.json("compare", before, after)["cause"] == "tensor_cores_unused"


def test_a_cause_whose_evidence_stayed_is_not_credited(hotwarp, tmp_path):
    def step_with(each):
        return lambda program: [(run(program, [name], each), program.wait()) for name in NAMES[:10]]

    before = save_run(tmp_path / "a.sqlite", step_with(900 * US))
    after = save_run(tmp_path / "b.sqlite", step_with(20 * US))
    assert hotwarp.json("compare", after, before)["cause"] is None
    assert hotwarp.json("compare", before, after)["cause"] is None


def test_a_graph_that_starts_with_the_fill_of_the_autotuning_is_still_the_step(hotwarp):
    program, fill = Program(), "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<int>>(int)"
    for candidate in NAMES[:8]:
        compile_kernels(program, 300 * MS)
        run(program, [fill, candidate] * 100, 20 * US)
    for _ in range(30):
        replay = program.call("cudaGraphLaunch")
        for name in [fill, *NAMES[:9]]:
            program.export.kernel(name, *program.queue(999 * US), replay)
        program.wait()
    report = analyze(hotwarp, program)
    assert report["steady_state"]["median_ns"] == pytest.approx(10 * MS, rel=0.02)
    assert "host_bound" not in [finding["cause"] for finding in report["findings"]]


def test_graphs_count_as_steps_while_the_tracer_still_waits_for_operators_to_describe(hotwarp):
    trace = Trace()
    trace.record(DETAIL_START, trace.now)
    trace.launch("warm_up", 10 * US, MS)
    for _ in range(30):
        trace.launch("replayed", 10 * US, 5 * MS, call="cudaGraphLaunch")
        trace.wait()
    assert hotwarp.json("analyze", trace.save(hotwarp.folder / "t.hwtrace"))["steady_state"]["steps"] >= 29


def test_each_replay_of_a_graph_is_a_step(hotwarp):
    program = Program()
    for _ in range(30):
        replay = program.call("cudaGraphLaunch")
        for name in NAMES[:10] * 2:
            program.export.kernel(name, *program.queue(99 * US), replay)
        program.wait()
    steps = steady_state(hotwarp, program)
    assert steps["judged"] and steps["median_ns"] == pytest.approx(2 * MS, rel=0.02)


def test_a_step_spans_the_threads_that_launch_it(hotwarp):
    program = Program()
    for start in range(MS, 31 * MS, MS):
        for i, name in enumerate(NAMES[:10]):
            at = start + i * 100 * US
            program.export.launch(name, at, at + 6 * US, at + 96 * US, tid=1 if i < 4 else 2)
    steps = steady_state(hotwarp, program)
    assert steps["judged"] and steps["median_ns"] == pytest.approx(MS, rel=0.02)


def test_ranks_that_warm_up_differently_have_one_step(hotwarp):
    (hotwarp.folder / "job").mkdir()
    for rank in range(3):
        program = Program()
        train(program, 1)
        compile_kernels(program, (rank + 1) * 200 * MS)
        train(program, 30)
        program.export.save(hotwarp.folder / "job" / f"rank{rank}.sqlite")
    steps = hotwarp.json("analyze", hotwarp.folder / "job")["steady_state"]
    assert steps["judged"] and steps["median_ns"] == pytest.approx(MS, rel=0.02)


def test_a_graph_saves_the_calls_between_launches_and_no_other_change_gets_the_credit(hotwarp):
    program = Program()
    for _ in range(30):
        for name in NAMES[:50]:
            program.launch(name, US)
            for _ in range(4):
                program.call("cudaEventRecord")
        program.work(200 * US)
    report = analyze(hotwarp, program)
    graph, host = report["findings"][:2]
    assert (graph["cause"], host["cause"]) == ("launch_overhead", "host_bound")
    assert graph["saving_pct"] > 60
    assert report["plan"][1]["saving_ns"] == pytest.approx(host["saving_ns"], rel=0.2)

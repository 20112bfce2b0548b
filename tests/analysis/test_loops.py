"""Loops are read from stacks, and the step is the one that the program's author would name."""

import random
import sys
import textwrap

import pytest
from exports import MS, US, Program
from hwtrace import DETACH, NATIVE_SITE, SAMPLE, SYMBOL, Trace, sized, varint

MODULE = ("/x/site-packages/torch/nn/modules/module.py", "Module._call_impl", 10)
OPTIMISER = ("/x/site-packages/torch/optim/adam.py", "Adam.step", 10)
LOADER = ("/x/site-packages/torch/utils/data/dataloader.py", "next", 10)


class Stop(Exception):
    pass


def record(path, source, kept="source", launches=10**9, **values):
    """Runs Python in which `launch` makes up a kernel under the real stack, and stops the trace after `launches`.

    Of the program, the trace keeps its "source", only its "lines", or only "addresses" in no order, as a binary does.
    """
    trace, source = Trace(), textwrap.dedent(source)
    made = []

    def stack(inner):
        frames, frame = [], sys._getframe(2)
        while frame.f_code.co_filename == "/work/main.py" or frame.f_code is model.__code__:
            own = frame.f_code is not model.__code__
            frames.insert(0, ("/work/main.py", frame.f_code.co_name, frame.f_lineno) if own else MODULE)
            frame = frame.f_back
        if kept != "addresses":
            return trace.at(*frames, *inner)
        trace.site = 0
        for _, function, line in frames:
            address, name = 1 + line * 7919 % 1009, function.replace("<module>", "main")
            trace.number("symbol", SYMBOL, sized("/work/cuda/sim") + varint(address) + sized(name) + b"\0\0")
            fields = trace.site, trace.text("/work/cuda/sim"), trace.text(""), address
            trace.site = 1 + trace.number("site", NATIVE_SITE, *fields)
        return trace

    def launch(name, ns=100 * US, *inner):
        if len(made) == launches:
            raise Stop
        made.append(stack(inner).launch(name, 4 * US, int(ns)))

    def pause(ns, *inner):
        trace.wait()
        stack(inner).record(SAMPLE, trace.now + int(ns) // 2, 77, trace.site)
        trace.now += int(ns)

    def model(forward, *arguments):
        forward(*arguments)

    names = {"launch": launch, "pause": pause, "model": model, "MS": MS, "US": US, "OPTIMISER": OPTIMISER}
    try:
        exec(compile(source, "/work/main.py", "exec"), names | {"LOADER": LOADER} | values)
    except Stop:
        trace.record(DETACH, trace.now)
    if kept == "source":
        trace.source("/work/main.py", source)
    return trace.save(path)


def analyze(hotwarp, source, *flags, **options):
    return hotwarp.json("analyze", record(hotwarp.folder / "t.hwtrace", source, **options), *flags)


def step_of(report):
    loop = report["loops"][report["steady_state"]["loop"]]
    return loop["name"], loop["source"]["line"], pytest.approx(report["steady_state"]["mean_ns"], rel=0.02)


SOLVER = """\
    def pcg(iterations):
        for _ in range(iterations):
            launch("matvec", each)
            launch("dot", each)
    launch("initialise")
    for frame in range(frames):
        launch("predict")
        for newton in range(3):
            launch("assemble")
            pcg(iterations)
        launch("advect")
"""
SOLVING = {"frames": 12, "iterations": 20, "each": 100 * US}


def test_a_loop_over_a_list_of_one_does_not_hide_the_step_within_it(hotwarp):
    source = """\
        for protein in range(4):
            launch("featurise")
            for temperature in [0.1]:
                launch("scale")
                for residue in range(50):
                    model(launch, "attend")
                    model(launch, "project")
    """
    assert step_of(analyze(hotwarp, source)) == ("residue", 5, 200 * US)


def test_a_solver_has_iterations_and_a_cost_at_each_level(hotwarp):
    report = analyze(hotwarp, SOLVER, **SOLVING)
    rows = [(one["name"], one["source"]["line"], one["parent"], one["per_parent"]) for one in report["loops"]]
    assert rows == [("frame", 6, None, None), ("newton", 8, 0, 3), ("pcg", 2, 1, 20)]
    assert [one["iterations"] for one in report["loops"]] == [12, 36, 720]
    assert [one["mean_ns"] for one in report["loops"]] == pytest.approx([12.5 * MS, 4.1 * MS, 200 * US], rel=0.01)
    text = hotwarp("analyze", "t.hwtrace").stdout
    assert "12.5 ms a step (main.py:6; 12 steps" in text and "3 x `newton` (main.py:8) 4.1 ms" in text
    hotwarp("reduce", "t.hwtrace", "--output", "summaries")
    assert hotwarp.json("analyze", "summaries")["loops"] == report["loops"]


@pytest.mark.parametrize(("place", "line"), [("main.py:8", 8), ("main.py:9", 8), ("newton", 8), ("pcg", 2)])
def test_step_at_chooses_another_loop(hotwarp, place, line):
    assert step_of(analyze(hotwarp, SOLVER, "--step-at", place, **SOLVING))[1] == line


def test_step_at_takes_a_function_that_a_loop_calls_and_lists_the_loops_if_nothing_fits(hotwarp):
    source = """\
        def sweep():
            launch("a")
            launch("b")
        for frame in range(5):
            launch("c")
            for _ in range(9):
                sweep()
    """
    assert step_of(analyze(hotwarp, source, "--step-at", "sweep"))[1:] == (6, 200 * US)
    assert "frame (main.py:4)" in hotwarp("analyze", "t.hwtrace", "--step-at", "other.py:4", status=2).stderr


@pytest.mark.parametrize("flags", [[], ["--step-at", "pcg"]])
def test_more_and_cheaper_iterations_are_a_regression(hotwarp, tmp_path, flags):
    few = record(tmp_path / "a.hwtrace", SOLVER, **SOLVING)
    many = record(tmp_path / "b.hwtrace", "\n" + SOLVER, frames=30, iterations=40, each=75 * US)
    result = hotwarp.json("compare", few, many, "--gate", 5, *flags, status=1)
    assert result["end_to_end"]["delta_pct"] == pytest.approx(48, abs=1)
    pcg = result["loops"][-1]
    assert (pcg["per_parent"]["delta_pct"], pcg["mean_ns"]["delta_pct"]) == pytest.approx((100, -25), abs=1)
    assert "`pcg` went from 20 iterations to 40" in hotwarp("compare", few, many, *flags).stdout
    assert hotwarp.json("compare", many, few, "--gate", 5, *flags)["verdict"] == "improved"


def nested_program(draw):
    """Its source, and the variables of its loops. Each loop has work at both ends, and some lie in functions."""
    functions, variables = [], []

    def work():
        return [f'launch("{draw.choice("abcd")}", {draw.randint(20, 200)} * US * scale)'] * draw.randint(1, 3)

    def loop(depth):
        variables.append(name := f"level{len(variables)}")
        body = work()
        for _ in range(draw.randint(1, 2) if depth < 2 else 0):
            body += loop(depth + 1) + work()
        count = "turns" if depth == 0 else draw.randint(2, 5)
        lines = [f"for {name} in range({count}):", *(f"  {line}" for line in body + work())]
        if depth == 0 or draw.random() < 0.5:
            return lines
        functions.extend([f"def run_{name}():", *(f"  {line}" for line in lines)])
        return [f"run_{name}()"]

    main = loop(0)
    return "\n".join([*functions, 'launch("set_up")', *main, 'launch("finish")']), variables


@pytest.mark.parametrize("seed", range(24))
def test_no_verdict_depends_on_the_step_or_on_the_length_of_the_capture(hotwarp, tmp_path, seed):
    draw = random.Random(seed)
    source, variables = nested_program(draw)
    kept = ["source", "lines", "addresses"][seed % 3]
    scale, verdict = draw.choice([(0.8, "improved"), (1, "unchanged"), (1.25, "regressed")])
    before = record(tmp_path / "a.hwtrace", source, kept, turns=draw.randint(4, 9), scale=1)
    loops = hotwarp.json("analyze", before)["loops"]
    assert len(loops) == len(variables) and loops[0]["per_parent"] is None
    assert loops[0]["source"]["function"] in ("main", "<module>")  # Though the binary lies in a folder named cuda.
    for turns, launches in (draw.randint(4, 30), 10**9), (10**9, draw.randint(3000, 4000)):
        after = record(tmp_path / "b.hwtrace", source, kept, launches, turns=turns, scale=scale)
        for flags in [[], ["--step-at", draw.choice(variables)]][: 2 if kept == "source" else 1]:
            result = hotwarp.json("compare", before, after, *flags)
            assert result["verdict"] == verdict
            assert result["end_to_end"]["delta_pct"] == pytest.approx(100 * (scale - 1), abs=1)


TRAINING = """\
    def forward():
        launch("embed")
        for layer in range(6):
            launch("attend")
            launch("mix")
    def evaluate():
        for _ in range(200):
            model(forward)
            launch("loss")
    for epoch in range(2):
        for index in range(40):
            if index == 0:
                evaluate()
            model(forward)
            launch("loss")
            if index % 4 == 3:
                launch("update", 400 * US, OPTIMISER)
            if False: optimizer.step()
"""


def test_an_update_with_its_micro_batches_is_the_step_however_long_the_evaluation(hotwarp):
    trace = TRAINING.replace('launch("loss")\n            if', 'launch("loss", 100 * US, BACKWARD)\n            if')
    report = analyze(hotwarp, trace, BACKWARD=("/x/site-packages/torch/autograd/graph.py", "run_backward", 1))
    assert step_of(report) == ("update", 11, 6 * MS) and report["steady_state"]["judged"]
    assert [period["mean_ns"] for period in report["steady_state"]["nested"]][-1] == pytest.approx(200 * US, rel=0.02)


@pytest.mark.parametrize(("source", "launches"), [(TRAINING, 2000), (SOLVER, 100)])
def test_a_capture_that_ends_in_the_first_step_promises_nothing_per_step(hotwarp, source, launches):
    report = analyze(hotwarp, source, launches=launches, **SOLVING)
    assert report["steady_state"] is None and "ended inside the first step" in " ".join(report["warnings"])
    assert all(finding["saving_per_step_ns"] is None for finding in report["findings"])


def test_training_code_that_never_runs_does_not_hide_a_servers_step(hotwarp):
    source = """\
        def train():
            optimizer.step()
        while True:
            launch("a")
            launch("b")
    """
    assert step_of(analyze(hotwarp, source, launches=200))[1:] == (3, 200 * US)


@pytest.mark.parametrize(
    "body",
    [
        "advance()",
        "advance(); launch('c', 0)",
        "advance()\n    if step % 10 == 0:\n        launch('summary', 0)",
        "if step % 10 == 0:\n        launch('summary', 0)\n    advance()",
        "[launch('a') for _ in range(2)]\n    launch('c', 0)",
    ],
)
def test_a_body_of_one_call_and_a_branch_do_not_hide_the_loop(hotwarp, body):
    source = f"def advance():\n    launch('a')\n    launch('b')\nfor step in range(60):\n    {body}\n"
    report = analyze(hotwarp, source)
    assert step_of(report) == ("step", 4, 200 * US) and report["loops"][0]["iterations"] == 60


SERVER = """\
    def forward(each):
        launch("embed", each)
        for layer in range(4):
            launch("attend", each)
    for request in range(8):
        pause(wait * (1 + request % 3))
        model(forward, prefill)
        for _ in range(20 + request):
            model(forward, 40 * US)
            launch("sample", 50 * US)
"""


def test_a_token_is_the_step_and_neither_prefill_nor_waiting_is(hotwarp, tmp_path):
    report = analyze(hotwarp, SERVER, wait=50 * MS, prefill=2 * MS)
    [prefill] = report["steady_state"]["other_kinds"]
    assert step_of(report)[1:] == (8, 250 * US) and report["steady_state"]["p99_ns"] < 260 * US
    assert prefill["name"] == "prefill"
    assert (prefill["median_ns"], prefill["p99_ns"]) == pytest.approx((10 * MS, 10 * MS), rel=0.01)
    busier = record(tmp_path / "b.hwtrace", SERVER, wait=MS, prefill=2 * MS)
    assert hotwarp.json("compare", "t.hwtrace", busier, "--gate", 5)["verdict"] == "unchanged"
    slower = record(tmp_path / "c.hwtrace", SERVER, wait=50 * MS, prefill=3 * MS)
    assert hotwarp.json("compare", "t.hwtrace", slower, "--gate", 5, status=1)["gates"][1]["name"] == "prefill"


@pytest.mark.parametrize(("prefill", "doubt"), [(2 * MS, "between the steps, it is 1"), (40 * US, None)])
def test_a_step_is_unsure_if_much_work_recurs_between_the_steps(hotwarp, prefill, doubt):
    steady = analyze(hotwarp, SERVER, wait=0, prefill=prefill)["steady_state"]
    assert doubt in steady["doubt"] if doubt else steady["doubt"] is None
    assert ("a step (unsure; " in hotwarp("analyze", "t.hwtrace").stdout) == bool(doubt)


def test_a_step_is_unsure_if_the_trace_ended_before_a_later_loop_could_begin(hotwarp):
    source = """\
        for i in range(50):
            launch("a")
            launch("b")
        for j in range(50):
            launch("c")
    """
    assert "--step-at settles" in analyze(hotwarp, source, launches=60)["steady_state"]["doubt"]
    assert analyze(hotwarp, source, "--step-at", "main.py:1", launches=60)["steady_state"]["doubt"] is None


def test_waiting_for_the_network_is_no_part_of_a_step_and_waiting_for_a_loader_is(hotwarp):
    source = """\
        for index in range(41):
            launch("a", MS)
            launch("b", MS)
            if index > 8 and index % 4 == 0:
                pause(40 * MS, *frames, ("/usr/lib/python3.12/selectors.py", "select", 1))
    """
    assert step_of(analyze(hotwarp, source, frames=[]))[2] == 2 * MS
    assert step_of(analyze(hotwarp, source, frames=[LOADER]))[2] == 12 * MS
    assert "12 ms a step (main.py:1; median 2 ms" in hotwarp("analyze", "t.hwtrace").stdout


def test_replaying_a_graph_is_running_a_model(hotwarp):
    source = """\
        def finish():
            while is_busy():
                launch("decode", MS, ("/x/site-packages/torch/cuda/graphs.py", "CUDAGraph.replay", 10))
                launch("pick", 10 * US)
        for as_graph in False, True:
            for _ in range(2):
                finish()
    """
    assert step_of(analyze(hotwarp, source, launches=600, is_busy=lambda: True))[1:] == (2, 1010 * US)


def test_the_tail_of_a_wide_spread_is_no_one_off(hotwarp):
    source = """\
        for index in range(41):
            launch("a", MS)
            launch("b", MS)
            pause({9: 3, 14: 5, 19: 3, 24: 3, 34: 200}.get(index, 0) * MS)
    """
    assert [round(one["extra_ns"] / MS) for one in analyze(hotwarp, source)["steady_state"]["one_offs"]] == [200]


def test_stalls_in_one_phase_of_a_run_do_not_stand_for_all_of_it(hotwarp):
    source = """\
        for index in range(200):
            launch("a", MS)
            launch("b", MS)
            if 40 <= index < 120 and index % 4 == 0:
                pause(40 * MS)
    """
    assert step_of(analyze(hotwarp, source))[2] == 6 * MS


def test_slow_first_steps_are_warm_up_though_the_host_is_far_ahead(hotwarp):
    source = """\
        for step in range(40):
            launch("a", (3 if step < 5 else 1) * MS)
            launch("b", MS)
    """
    steps = analyze(hotwarp, source)["steady_state"]
    assert (steps["warm_up_steps"], steps["steps"], steps["max_ns"]) == (5, 35, pytest.approx(2 * MS, rel=0.01))
    assert steps["time"]["kernel_ns"] == 70 * MS


def test_a_pause_that_ends_in_mid_step_does_not_hide_the_steps_after_it(hotwarp):
    trace = Trace()
    trace.source("/work/main.py", "for step in range(99):\n    second(first(x))\n")
    for step in range(60):
        for name in "first", "second":
            if name == "second" and step in (10, 20):
                trace.detach() if step == 10 else trace.attach()
            trace.at(("/work/main.py", "<module>", 2), ("/x/site-packages/lib.py", name, 1)).launch(name, MS, MS)
    steady = hotwarp.json("analyze", trace.save(hotwarp.folder / "t.hwtrace"))["steady_state"]
    assert steady["judged"] and steady["steps"] > 40


def test_a_librarys_range_does_not_hide_the_users_functions(hotwarp):
    trace = Trace()
    trace.push("thrust::reduce"), trace.launch("reduce", US, US), trace.pop()
    for _ in range(10):
        for line, function in enumerate(["assemble", "solve"]):
            trace.at(("a.py", "<module>", 1 + line), ("a.py", function, 9)).launch(function, US, MS)
    stages = hotwarp.json("analyze", trace.save(hotwarp.folder / "t.hwtrace"))["stages"]
    assert [stage["name"] for stage in stages] == ["assemble", "solve"]


def test_one_profiler_step_is_one_step(hotwarp, tmp_path):
    def save(name, host_ns):
        program = Program()
        with program.stage("ProfilerStep#3"):
            for kernel in ["norm", "attend", "mix"] * 12:
                program.launch(kernel, MS)
            program.wait()
            program.work(host_ns)
            program.launch("finish", US)
            program.wait()
        return program.export.save(tmp_path / name)

    before, after = save("a.sqlite", 0), save("b.sqlite", 20 * MS)
    assert hotwarp.json("analyze", after)["steady_state"]["steps"] == 1
    hotwarp("compare", before, after, "--gate", 5, status=1)


def test_a_step_with_no_stacks_says_that_it_is_a_guess(hotwarp):
    program = Program()
    for kernel in ["a", "b", "c"] * 20:
        program.launch(kernel, MS)
    assert "a step (a guess;" in hotwarp("analyze", program.export.save(hotwarp.folder / "t.sqlite")).stdout


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("stopped", [240, 241])
def test_a_loop_that_enters_another_from_several_lines_is_the_step_wherever_the_trace_ends(hotwarp, times, stopped):
    source = """\
        def repeat(name):
            for _ in range(times):
                launch(name)
        while True:
            repeat("smooth")
            repeat("correct")
    """
    assert step_of(analyze(hotwarp, source, times=times, launches=stopped))[1:] == (4, 200 * US * times)


@pytest.mark.parametrize(
    "stubs",
    [
        ["update_grid", "__device_stub__Z11update_gridPf"],
        ["update_grid", "__wrapper__device_stub_update_grid", "__device_stub__Z11update_gridILb1EEvPf"],
        ["__device_stub__Z11update_gridPf"],
    ],
)
def test_a_function_whose_name_is_part_of_its_kernels_keeps_its_lines(hotwarp, stubs):
    trace = Trace()
    for _ in range(20):
        for line in 11, 12, 13, 14:
            trace.site = 0
            inner = [(name, 3) for name in stubs] if line % 2 == 0 else []
            for function, number in [("main", 30), ("update", line), *inner]:
                address = 100 * trace.text(function) + number
                symbol = sized("/work/sim") + varint(address) + sized(function) + sized("/work/a.cu") + varint(number)
                trace.number("symbol", SYMBOL, symbol)
                fields = trace.site, trace.text("/work/sim"), trace.text(""), address
                trace.site = 1 + trace.number("site", NATIVE_SITE, *fields)
            trace.launch("update_grid" if inner else "draw", 4 * US, MS)
    text = hotwarp("analyze", trace.save(hotwarp.folder / "t.hwtrace"), "--detail").stdout
    assert all(f"\na.cu:{line} " in text for line in (11, 12, 13, 14))


BACKWARD = ("/x/site-packages/torch/autograd/graph.py", "run_backward", 1)


@pytest.mark.parametrize("epochs", [1, 3])
def test_an_update_with_many_launches_still_ends_a_step_of_micro_batches(hotwarp, epochs):
    source = """\
        for epoch in range(epochs):
            for index in range(80):
                model(lambda: launch("forward"))
                launch("backward", 100 * US, BACKWARD)
                if index % 8 == 7:
                    launch("scale", 100 * US, OPTIMISER)
                    launch("root", 100 * US, OPTIMISER)
                    launch("update", 100 * US, OPTIMISER)
    """
    report = analyze(hotwarp, source, epochs=epochs, BACKWARD=BACKWARD)
    assert step_of(report) == ("update", 2, 1900 * US) and not report["steady_state"]["other_kinds"]


@pytest.mark.parametrize(("learns", "step_ns"), [("index % 10 == 9", 2200 * US), ("index % 50 < 20", 400 * US)])
def test_an_update_is_the_step_though_most_iterations_only_run_the_model(hotwarp, learns, step_ns):
    source = f"""\
        for index in range(200):
            model(lambda: launch("forward"))
            launch("loss")
            if {learns}:
                launch("backward", 100 * US, BACKWARD)
                launch("update", 100 * US, OPTIMISER)
    """
    assert step_of(analyze(hotwarp, source, BACKWARD=BACKWARD)) == ("update", 1, step_ns)


@pytest.mark.parametrize(("build", "line", "step_ns"), [(1200 * US, 1, 3200 * US), (100 * US, 3, 200 * US)])
def test_a_repetition_is_the_step_unless_one_loop_is_most_of_it(hotwarp, build, line, step_ns):
    source = """\
        for rep in range(20):
            launch("build", build)
            for _ in range(10):
                launch("a")
                launch("b")
    """
    report = analyze(hotwarp, source, build=build)
    assert step_of(report)[1:] == (line, step_ns) and report["steady_state"]["judged"]


def test_a_loop_that_is_never_seen_to_go_round_is_not_listed(hotwarp):
    source = """\
        for rollout in range(12):
            launch("act")
            for epoch in range(2):
                for start in range(4):
                    launch("backward", 100 * US, BACKWARD)
                    launch("update", 100 * US, OPTIMISER)
    """
    loops = analyze(hotwarp, source, BACKWARD=BACKWARD)["loops"]
    assert [(one["name"], one["iterations"]) for one in loops] == [("rollout", 12), ("start", 96)]

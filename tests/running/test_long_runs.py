"""Programs that are not traced from start to end: `--steps` and its kin, and `launch` with `attach`."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest
from machine import Machine, is_running, launches, warned

# It notes in `state` whether CUPTI is attached, and how often it was detached.
SERVER = """
    import signal
    start()
    def note(text):
        open(f"state{os.getpid()}", "w").write(text)
        os.rename(f"state{os.getpid()}", "state" + os.environ.get("RANK", ""))
    try:
        for step in range(1_000_000):
            for layer in range(6):
                launch(DIFFUSE, 5000, grid=64)
                launch(SOURCES, 5000, grid=64)
                launch(PROBES, 5000, grid=1)
            launch("sample", 5000, grid=1)
            wait()
            time.sleep(0.004)
            detachments = f"{cupti.fake_detachments()} {cupti.fake_slow_detachments()}"
            note(f"{os.getpid()} {step} {cupti.fake_is_attached()} {detachments}")
            if os.path.exists("stop"): break
    except KeyboardInterrupt:
        print("interrupted")
        note("saved a checkpoint")
"""


@pytest.fixture
def machine(hotwarp):
    machine = Machine(hotwarp).use_real_time()
    machine.env["HOTWARP_JOBS"] = str(machine.folder / "jobs")
    yield machine
    (machine.folder / "stop").touch()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def state(machine, rank=""):
    path = machine.folder / f"state{rank}"
    wait_until(path.exists)
    return dict(
        zip(("pid", "step", "attached", "detachments", "slow"), map(int, path.read_text().split()), strict=True)
    )


def goes_on_detached(machine, rank=""):
    step = state(machine, rank)["step"]
    wait_until(lambda: (now := state(machine, rank))["step"] > step and not now["attached"])


@contextmanager
def started(machine, *words, env=None, **options):
    command = [machine.hotwarp.binary, *words]
    environment = os.environ | machine.env | (env or {})
    with subprocess.Popen(command, cwd=machine.folder, env=environment, stdin=subprocess.DEVNULL, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def job(machine, *flags, source=SERVER, **options):
    return started(machine, "launch", *flags, "--", *machine.program(source), **options)


def test_steps_are_traced_more_are_timed_and_the_program_is_ended_politely(machine):
    done = machine.run(SERVER, "--steps", "15", "--format", "json")
    analysis = json.loads(done.stdout)
    steps = analysis["steady_state"]
    assert steps["steps"] >= 15 and steps["untraced_steps"] >= 5 and steps["counts"]["launches"] == 19
    assert (analysis["warnings"], analysis["wall"]["plain_ns"]) == ([], [])
    assert (machine.folder / "state").read_text() == "saved a checkpoint" and "interrupted" not in done.stderr
    assert "--output after --steps 15 --" in analysis["findings"][0]["validation"]


def test_loading_a_model_is_not_taken_for_its_steps(machine):
    loading = """
    start()
    for tensor in range(300):
        cupti.fake_upload(4096, 2000)
        launch("_ZN2at6native18direct_copy_kernelEv", 5000, grid=64)
        time.sleep(0.002)
    """
    analysis = machine.profile(loading + SERVER.replace("start()", ""), "--steps", "5", "--timeline-only")
    assert analysis["steady_state"]["counts"]["launches"] == 19


def test_delay_and_duration_go_by_the_clock(machine):
    source = SERVER.replace("start()", "start(); launch('set_up', 5000)")
    analysis = machine.profile(source, "--delay", "1.5", "--duration", "0.5", "--timeline-only")
    assert "set_up" not in launches(analysis) and analysis["steady_state"]["steps"] > 2
    assert (analysis["environment"]["gpu"], analysis["warnings"]) == ("NVIDIA H100 80GB HBM3", [])
    assert "--delay" in machine.run("start(); launch(PROBES, 2000)", "--delay", "30", status=4).stderr
    assert "own tracer" in machine.run(SERVER, "--steps", "5", "--tracer", "nsys", status=2).stderr


def test_a_program_that_is_left_running_goes_on_and_can_still_print(machine):
    done = machine.run(
        SERVER + "    print('the end')", "--keep-running", "--output", "out", env={"FAKE_NVIDIA_SMI": "busy"}
    )
    goes_on_detached(machine)
    pid = state(machine)["pid"]
    assert state(machine)["slow"] == 0
    assert f"process {pid}" in done.stderr and machine.calls("ncu") == [] and "other process" not in done.stdout
    (machine.folder / "stop").touch()
    wait_until(lambda: not is_running(pid))
    assert (machine.folder / "out/program.log").read_text() == "the end\n"


def test_a_long_run_is_paused_once_shows_its_steps_and_is_not_run_again(machine):
    source = SERVER.replace(
        'if os.path.exists("stop"): break',
        "if cupti.fake_detachments() and os.path.exists('shown') and cupti.fake_is_tracing(): break",
    )
    words = [
        "profile",
        "--format",
        "json",
        "--",
        *machine.program(source + "    time.sleep(0.1); launch('save', 5000)"),
    ]
    with started(machine, *words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        shown = next(line for line in child.stderr if "of tracing" in line)
        (machine.folder / "shown").touch()
        analysis = json.loads(child.stdout.read())
    assert " steps of " in shown and "--steps 20" in shown
    assert analysis["time"]["untraced_basis"] == "detached" and analysis["time"]["paused_ns"] > 0
    assert (launches(analysis)["save"], analysis["wall"]["plain_ns"], analysis["warnings"]) == (1, [], [])


def test_a_cupti_that_cannot_detach_is_never_asked_to(machine):
    analysis = machine.profile(SERVER, "--keep-running", env={"FAKE_CUPTI_IS_OLD": "1"})
    goes_on_detached(machine)
    assert (state(machine)["detachments"], analysis["time"]["untraced_basis"]) == (0, "estimated")


def test_a_kernel_that_never_ends_does_not_hang_the_program(machine):
    with job(machine, source=SERVER.replace("start()", "start(); launch('persistent', 0)")):
        state(machine)
        assert "sample" in launches(machine.hotwarp.json("attach", "--duration", "0.3", env=machine.env))
        goes_on_detached(machine)
        assert state(machine)["detachments"] == 0


def test_a_dormant_job_gives_a_window_as_often_as_wanted(machine, hotwarp):
    with job(machine) as server:
        assert state(machine) | {"step": 0} == {
            "pid": server.pid,
            "step": 0,
            "attached": 0,
            "detachments": 0,
            "slow": 0,
        }
        for flags in ["--steps", "10"], ["--duration", "0.5"]:
            analysis = hotwarp.json("attach", *flags, env=machine.env)
            assert (analysis["steady_state"]["counts"]["launches"], analysis["warnings"]) == (19, [])
            assert analysis["findings"][0]["validation"].startswith("hotwarp attach --output after " + flags[0])
            goes_on_detached(machine)
        assert (state(machine)["detachments"], state(machine)["slow"]) == (2, 0)
        (machine.folder / "stop").touch()
        assert server.wait() == 0
    assert (
        "no process of the job answered" in hotwarp("attach", f"program-{server.pid}", env=machine.env, status=4).stderr
    )


def test_a_job_that_launches_graphs_is_traced_and_never_has_cupti_torn_down(machine, hotwarp):
    with job(
        machine, source=SERVER.replace('launch("sample", 5000, grid=1)', "cupti.fake_launch_graph(5000)")
    ) as server:
        for _ in range(2):
            state(machine)
            analysis = hotwarp.json("attach", "--overwrite", "--steps", "10", env=machine.env)
            assert (analysis["steady_state"]["untraced_steps"], analysis["warnings"]) == (0, [])
            assert analysis["steady_state"]["steps"] >= 10 and launches(analysis)["node"] >= 10
        (machine.folder / "stop").touch()
        assert server.wait() == 0 and state(machine)["detachments"] == 0


def test_every_rank_answers_and_jobs_are_told_apart(machine, hotwarp):
    with (
        job(machine, "--name", "train", env={"RANK": "0"}),
        job(machine, "--name", "train", env={"RANK": "1"}),
        job(machine, "--name", "serve"),
    ):
        state(machine, 0), state(machine, 1), state(machine)
        assert "serve, train" in hotwarp("attach", env=machine.env, status=2).stderr
        analysis = hotwarp.json("attach", "train", "--duration", "1", env=machine.env)
        assert [rank["rank"] for rank in analysis["ranks"]] == [0, 1] and state(machine)["detachments"] == 0
    assert "not a valid job name" in hotwarp("attach", "../train", env=machine.env, status=2).stderr


def test_the_tracer_sleeps_again_when_whoever_asked_is_killed(machine, hotwarp):
    with job(machine):
        state(machine)
        with started(machine, "attach", "--duration", "100") as first:
            wait_until(lambda: state(machine)["attached"])
            assert "another `hotwarp attach`" in hotwarp("attach", env=machine.env, status=2).stderr
            first.kill()
        goes_on_detached(machine)


def test_ctrl_c_ends_a_window_and_not_the_job(machine):
    with job(machine):
        state(machine)
        with started(machine, "attach", "--duration", "100", "--format", "json", stdout=subprocess.PIPE) as window:
            wait_until(lambda: state(machine)["attached"])
            step = state(machine)["step"]
            wait_until(lambda: state(machine)["step"] > step + 10)
            window.send_signal(signal.SIGINT)
            assert "sample" in launches(json.loads(window.communicate()[0])) and window.returncode == 0
        goes_on_detached(machine)


def test_a_folder_that_others_can_write_to_is_not_heeded(machine, hotwarp):
    with job(machine, "--name", "open"):
        state(machine)
        folder = machine.folder / "jobs/open"
        folder.chmod(0o777)
        assert "writable by others" in hotwarp("attach", env=machine.env, status=2).stderr
        (folder / "window-1").mkdir(mode=0o700)
        (folder / "order").write_text("t 1")
        step = state(machine)["step"]
        wait_until(lambda: state(machine)["step"] > step + 150)
        assert not any((folder / "window-1").iterdir())
        folder.chmod(0o700)
        wait_until(lambda: state(machine)["attached"])


def test_a_trace_that_runs_out_of_room_ends_and_the_program_goes_on(machine):
    source = """
        import resource, signal
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))
        start()
        while cupti.fake_is_attached():
            launch(PROBES, 2000, times=10, grid=1)
            wait()
            time.sleep(0.001)
    """
    analysis = machine.profile(source, "--timeline-only")
    assert warned(analysis, "nearly full") and launches(analysis)["read_probes"] > 100


def test_memory_stays_bounded_when_no_name_repeats(machine):
    source = """
        import resource
        start()
        launch(PROBES, 2000)
        for step in range(200_000):
            with stage(f"{step:0600}"): pass
            if step == 50_000: before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print("grew by", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, "kB")
        sys.exit(1)
    """
    assert int(machine.run(source, status=4).stderr.split("grew by ")[1].split()[0]) < 10_000


# A file that is there once the program has passed the loop that is not its step.
NOT_YET_THE_STEP = {
    "evaluation": """
        def evaluate():
            for _ in range(300):
                work()
        for step in range(10**6):
            if step == 0:
                evaluate()
                open("passed", "w")
            work()
            work()
    """,
    "warm-up": """
        for _ in range(300):
            work()
        open("passed", "w")
        while True:
            work()
    """,
}


@pytest.mark.parametrize("source", NOT_YET_THE_STEP.values(), ids=NOT_YET_THE_STEP)
def test_steps_waits_for_the_loop_that_is_the_step(machine, source):
    work = """
        start()
        def work():
            launch(DIFFUSE, 5000)
            launch(SOURCES, 5000)
            wait()
            time.sleep(0.004)
    """
    analysis = machine.profile(work.rstrip() + source, "--steps", "20", "--timeline-only")
    assert (machine.folder / "passed").exists() and analysis["steady_state"]["steps"] >= 20
    assert analysis["loops"][analysis["steady_state"]["loop"]]["source"]["text"].startswith(("for step", "while"))


def test_steps_stops_at_the_loop_that_the_user_chooses(machine):
    source = """
        start()
        for frame in range(3):
            launch(SOURCES, 5000)
            for sweep in range(10**6):
                launch(DIFFUSE, 5000)
                wait()
                time.sleep(0.004)
    """
    analysis = machine.profile(source, "--steps", "20", "--step-at", "sweep", "--timeline-only")
    assert analysis["steady_state"]["name"] == "sweep" and analysis["steady_state"]["steps"] >= 20

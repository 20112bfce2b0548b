"""However hotwarp is ended, it stops, its children stop, and its temporary files go."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

import pytest
from test_profile import is_running
from test_run import script

INTERRUPTS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def lines_of(path):
    return path.read_text().split() if path.exists() else []


@contextmanager
def started(hotwarp, *args, before=(), **options):
    """Standard error closes only when all is cleared up, so `communicate` waits for that."""
    temporary = hotwarp.folder / "tmp"
    temporary.mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(temporary), "PATH": f"{hotwarp.folder}/tools:{os.environ['PATH']}"}
    environment["NSYS_PATH"] = ""
    command = [*before, hotwarp.binary, *map(str, args)]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(command, cwd=hotwarp.folder, env=environment, **options) as child:
        try:
            yield child
            child.wait(timeout=60)
            child.stderr.read()
        finally:
            child.kill()
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("ending", [*INTERRUPTS, signal.SIGKILL], ids=lambda ending: ending.name)
def test_children_and_theirs_end_with_us(hotwarp, tmp_path, ending):
    script(tmp_path / "worker", "echo $$ >> pids; exec sleep 100")
    with started(hotwarp, "run", "--", "sh", "-c", "echo $$ >> pids; setsid -w ./worker; true") as child:
        wait_until(lambda: len(lines_of(tmp_path / "pids")) == 2)
        child.send_signal(ending)
    assert child.returncode == (-ending if ending == signal.SIGKILL else 4)
    wait_until(lambda: not any(map(is_running, lines_of(tmp_path / "pids"))))


def test_an_interrupt_between_short_processes_is_never_lost(hotwarp, tmp_path):
    for attempt in range(15):
        log = tmp_path / f"log{attempt}"
        with started(hotwarp, "run", "--repeat", 1_000_000, "--", "sh", "-c", f"echo . >> {log.name}") as child:
            wait_until(log.exists)
            child.send_signal(signal.SIGINT)
        assert child.returncode == 4


@pytest.mark.parametrize("tool", ["ldd", "nvidia-smi"])
def test_an_interrupt_during_a_helper_ends_the_command(hotwarp, tmp_path, tool):
    script(tmp_path / "tools" / tool, "echo $$ >> pids; exec sleep 100")
    with started(hotwarp, "run", "--", "touch", "ran") as child:
        wait_until(lambda: lines_of(tmp_path / "pids"))
        child.terminate()
    assert child.returncode in (4, -signal.SIGTERM) and not (tmp_path / "ran").exists()


def test_nohup_is_respected(hotwarp, tmp_path):
    program = "echo $$ >> pids; until [ -e go ]; do sleep 0.01; done"
    with started(hotwarp, "run", "--repeat", 1, "--", "sh", "-c", program, before=["nohup"]) as child:
        wait_until(lambda: lines_of(tmp_path / "pids"))
        child.send_signal(signal.SIGHUP)
        (tmp_path / "go").touch()
    assert child.returncode == 0


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda ending: ending.name)
def test_parallel_exports_all_end(hotwarp, tmp_path, ending):
    # The janitor hears of a child just after it has started.
    script(tmp_path / "tools/nsys", 'echo part > "$5"; sleep 1; echo $$ >> pids; exec sleep 100')
    for rank in range(4):
        (tmp_path / f"rank{rank}.nsys-rep").write_text("NVIDIA Tegra Profiler Report")
    with started(hotwarp, "reduce", ".") as child:
        wait_until(lambda: len(lines_of(tmp_path / "pids")) >= min(2, len(os.sched_getaffinity(0))))
        child.send_signal(ending)
    assert child.returncode == -ending
    wait_until(lambda: not any(map(is_running, lines_of(tmp_path / "pids"))))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_an_unpacked_input_and_a_draft_are_removed(hotwarp, data, tmp_path, ending):
    with started(hotwarp, "export", "-", "--output", "out/t.json", stdin=subprocess.PIPE) as child:
        child.stdin.write((data / "heat-slow.sqlite").read_bytes() + bytes(1 << 20))
        child.stdin.flush()
        wait_until(lambda: list(tmp_path.glob("tmp/*/*")))
        child.send_signal(ending)
    assert child.returncode == -ending and not list((tmp_path / "out").iterdir())

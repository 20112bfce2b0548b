"""A program runs for real at most once, on every kind of machine. These tests need one that allows namespaces."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from machine import FAKES, HEAT, Machine, is_running, warned
from test_try import LOOP, attempt, outcomes, words

OVERLAYS = ["", "unprivileged"]
COPY, NO_VIEW = "no-namespaces", "no-namespaces,no-landlock"

# The build writes its flags to kernel.ptx, and the program acts on them.
BUILD = 'echo "$NVCC_APPEND_FLAGS" > kernel.ptx; mkdir -p new/deep; date > new/deep/kernel.cpp; rm -f stale.o'
BUILT = (
    "flags = open('kernel.ptx').read()\nms = 6 if 'fast' in flags else 15 if 'regcount' in flags else 10"
    + LOOP.format("launch(DIFFUSE, ms * 1_000_000)")
)
KNOB = LOOP.format("launch(DIFFUSE, int(os.environ.get('MS', 9)) * 1_000_000)")


@pytest.fixture
def machine(hotwarp):
    return Machine(hotwarp)


def confine(machine, limits):
    machine.hotwarp.launcher = [sys.executable, "-S", FAKES / "container.py", limits]


def snapshot(folder):
    paths = [path for path in folder.rglob("*") if not {"out", "program.py"} & set(path.relative_to(folder).parts)]
    return {
        path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_mode) for path in paths
    }


@pytest.mark.parametrize("limits", [*OVERLAYS, COPY])
def test_profile_leaves_the_files_of_one_run(machine, limits):
    confine(machine, limits)
    source = "open('runs', 'a').write('.'); open(TALK + '/runs', 'a').write('.')" + HEAT
    analysis = machine.profile(source)
    assert (analysis["warnings"], analysis["kernels"][0]["profiled_launches"]) == ([], 1)
    assert ((machine.folder / "runs").read_text(), (machine.talk / "runs").read_text()) == (".", "..")


@pytest.mark.parametrize("limits", [*OVERLAYS, COPY])
def test_no_kind_of_write_gets_out_of_a_trial(machine, limits, tmp_path_factory):
    confine(machine, limits)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    for folder in (machine.folder, elsewhere):
        (folder / "old").mkdir()
        for name in ("model.ckpt", "log", "gone", "moved", "short", "mode", "old/file"):
            (folder / name).write_text("the user's")
    (machine.folder / "link").symlink_to(elsewhere)
    source = f"""
import shutil
assert open("model.ckpt").read() == "the user's" == open("../{elsewhere.name}/log").read(), "each run starts afresh"
for folder in (".", "link", {str(elsewhere)!r}, {str(machine.folder)!r}):
    for act in (lambda at: open(at("model.ckpt"), "w").write("x"), lambda at: open(at("log"), "a").write("x"),
                lambda at: os.remove(at("gone")), lambda at: os.rename(at("moved"), at("here")),
                lambda at: os.truncate(at("short"), 1), lambda at: os.chmod(at("mode"), 0o400),
                lambda at: os.utime(at("mode"), (1, 1)), lambda at: shutil.rmtree(at("old")),
                lambda at: os.mkdir(at("new")), lambda at: os.symlink("log", at("alias"))):
        try: act(lambda name: os.path.join(folder, name))
        except OSError: pass
assert open("model.ckpt").read() == "x"
"""
    before = snapshot(machine.folder), snapshot(elsewhere)
    result = attempt(machine, source + KNOB, "--set", "MS=3", "--check", "grep -q x model.ckpt")
    assert outcomes(result) == {"MS=3": "faster"}
    assert (snapshot(machine.folder), snapshot(elsewhere)) == before


@pytest.mark.parametrize("limits", ["", "unprivileged", "nobody"])
def test_mounts_in_and_around_the_folder_are_seen_and_spared(hotwarp, limits):
    """As in a container: the folder holds a volume and a mounted file, and TMPDIR cannot hold an overlay's layers."""
    script = """
        set -e
        mkdir -p work/data lower upper scratch tmp
        mount -t tmpfs none work/data
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=scratch none tmp
        echo | tee work/data/log work/log work/config config > /dev/null
        mount --bind config work/config
        chmod -R a+rwX .
        [ "$1" != nobody ] || chown -R 65534:65534 work config
        cd work && shift
        TMPDIR=$PWD/../tmp HOME=$PWD "$@" run --repeat 2 --check "grep -qx [69]" -- \
            sh -ec 'for f in data/log log config; do echo >> $f; done; cat data/log log config | wc -l' > /dev/null
        cat data/log log config | wc -l
        ls -A ../tmp
    """
    is_root = os.geteuid() == 0
    limits = limits if is_root else "unprivileged"
    command = [sys.executable, "-S", FAKES / "container.py", limits, hotwarp.binary]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Pytest's own are closed to other users.
        own_mounts = ["unshare", "-m" if is_root else "-Urm", "sh", "-c", script, "sh", limits]
        done = subprocess.run([*own_mounts, *command], cwd=folder, capture_output=True, text=True)
    assert done.stdout == "6\n" and "every run writes" not in done.stderr, done.stderr


def test_a_folder_in_shared_memory_is_spared_too(machine):
    machine.folder = machine.hotwarp.folder = machine.talk / "work"
    machine.folder.mkdir()
    attempt(machine, "open('model.ckpt', 'w')" + KNOB, "--set", "MS=3")
    assert not (machine.folder / "model.ckpt").exists()


@pytest.mark.parametrize("limits", ["", COPY])
def test_nothing_that_a_repeat_starts_outlives_it(machine, limits):
    confine(machine, limits)
    daemon = f"setsid sleep 600 > /dev/null 2>&1 & echo $! >> {machine.talk}/daemons"
    machine.profile(f"os.system({daemon!r})" + HEAT, "--timeline-only")
    real, repeat = (machine.talk / "daemons").read_text().split()
    assert is_running(real) and not is_running(repeat)
    os.kill(int(real), signal.SIGKILL)


def test_an_inherited_file_is_written_once(hotwarp):
    script = 'exec 7> log; "$0" run --repeat 3 -- sh -c "echo line >&7"'
    subprocess.run(["sh", "-c", script, hotwarp.binary], cwd=hotwarp.folder, check=True, capture_output=True)
    assert (hotwarp.folder / "log").read_text() == "line\n"


@pytest.mark.parametrize("limits", ["", COPY])
def test_compilers_keep_their_caches_but_a_folder_that_holds_more_is_spared(machine, limits):
    confine(machine, limits)
    for name in ("triton-cache", "scratch"):
        (machine.folder / name).mkdir()
    machine.env |= {"TRITON_CACHE_DIR": f"{machine.folder}/triton-cache", "CUPY_CACHE_DIR": f"{machine.folder}/scratch"}
    attempt(machine, "open('triton-cache/kernel', 'w'), open('scratch/model.ckpt', 'w')" + KNOB, "--set", "MS=3")
    assert (machine.folder / "triton-cache/kernel").exists() and not (machine.folder / "scratch/model.ckpt").exists()


@pytest.mark.parametrize("limits", ["", COPY])
@pytest.mark.parametrize("command", [["srun"], ["sh", "-c", "srun"]])
def test_a_launcher_that_would_leave_the_view_is_stopped(machine, limits, command):
    confine(machine, limits)
    (machine.tools / "srun").write_text(f"#!/bin/sh\ntouch {machine.talk}/left\n")
    (machine.tools / "srun").chmod(0o755)
    said = machine.hotwarp("try", "--", *command, env=machine.env, status=4).stderr
    assert "srun would leave the private view" in said and "--in-place" in said
    assert not (machine.talk / "left").exists()


def test_in_a_copy_lines_and_edits_name_the_real_files(machine):
    confine(machine, COPY)
    machine.env["PYTHONPATH"] += f":{FAKES}/pytorch"
    (trial,) = attempt(machine, "import torch\nmodel = torch.nn.Module()" + LOOP.format("model()"), "--fix", "tf32")[
        "trials"
    ]
    assert trial["edits"][0]["file"] == str(machine.folder / "program.py")
    assert str(machine.folder / "program.py").encode() in (
        trace := (machine.folder / "out/timeline.hwtrace").read_bytes()
    )
    assert b"/root" + str(machine.folder).encode() not in trace


def test_without_any_view_profile_runs_once_and_says_what_is_missing(machine):
    confine(machine, NO_VIEW)
    source = "open('runs', 'a').write('.')" + HEAT
    analysis = machine.profile(source, "--sanitize")
    assert warned(analysis, "no counters") and warned(analysis, "--in-place") and warned(analysis, "did not check it")
    assert ((machine.folder / "runs").read_text(), machine.calls("ncu")) == (".", [])
    assert analysis["kernels"][0]["name"] == "diffuse"

    assert machine.profile(source, "--in-place")["warnings"] == []
    assert ((machine.folder / "runs").read_text(), machine.ncu("--kill")) == ("...", ["no"])


@pytest.mark.parametrize(("limits", "flags"), [(NO_VIEW, ["--set", "MS=3"]), (COPY, ["--build", "touch built"])])
def test_try_refuses_what_it_cannot_keep_from_the_files(machine, limits, flags):
    confine(machine, limits)
    command = words(machine, "open('ran', 'w')", *flags)
    before = snapshot(machine.folder)
    assert "--in-place" in machine.hotwarp(*command, env=machine.env, status=2).stderr
    assert snapshot(machine.folder) == before and not (machine.folder / "out").exists()


def test_in_place_each_variant_runs_its_own_build_and_the_plain_one_stays(machine):
    confine(machine, NO_VIEW)
    result = attempt(machine, BUILT, "--in-place", "--build", BUILD, "--fix", "fast_math,registers_32")
    assert outcomes(result) == {"fast_math": "faster", "registers_32": "slower"}
    assert (machine.folder / "kernel.ptx").read_text() == "\n"


@pytest.mark.parametrize(("limits", "status"), [("", "ok"), (COPY, "warning"), (NO_VIEW, "missing")])
def test_doctor_says_which_case_applies(machine, limits, status):
    confine(machine, limits)
    checks = {check["name"]: check for check in machine.hotwarp.json("doctor", env=machine.env)["checks"]}
    assert checks["private_view"]["status"] == status


@pytest.mark.parametrize(("limits", "flags", "runs"), [("", [], 1), ("", ["--in-place"], 4), (COPY, [], 4)])
def test_run_writes_the_files_of_its_first_process(machine, limits, flags, runs):
    confine(machine, limits)
    done = machine.hotwarp("run", "--repeat", 3, *flags, "--check", "test -e made", "--", "sh", "-c", "echo >> made")
    assert (machine.folder / "made").read_text() == "\n" * runs
    assert ("every run writes" in done.stderr) == (limits == COPY)


@pytest.mark.parametrize("limits", OVERLAYS)
def test_builds_are_tried_and_the_tree_is_left_as_it_was(machine, limits):
    confine(machine, limits)
    (machine.folder / "new").mkdir()
    for name in ("kernel.ptx", "stale.o", "new/stale"):
        (machine.folder / name).write_text("the user's")
    before = snapshot(machine.folder)
    build = f'rm -r new; {BUILD}; case "$NVCC_APPEND_FLAGS" in *native*) echo "error: no GPU"; exit 2; esac'
    source = "assert os.listdir('new') == ['deep'] and not os.path.exists('stale.o')\n" + BUILT
    result = attempt(machine, source, "--build", build, "--fix", "fast_math,registers_32,native_arch")
    assert outcomes(result) == {"fast_math": "faster", "registers_32": "slower", "native_arch": "build_failed"}
    assert "no GPU" in result["by_name"]["native_arch"]["reason"]
    assert snapshot(machine.folder) == before


def test_a_program_that_exists_only_in_the_view_has_its_lines(machine):
    (machine.folder / "solver.cpp").write_text("""
        extern "C" void fake_start(), fake_launch(const char*, int, int, int), fake_synchronize();
        int main() { fake_start(); for (int i = 0; i < 12; ++i) fake_launch("k", 9, 9, MS * 1e6), fake_synchronize(); }
    """)
    build = f"g++ -g -DMS={{MS}} solver.cpp {machine.cupti} -o solver && echo {{MS}} > kernel.ptx"
    flags = "--timeline-only", "--output", "out", "--set", "MS=8,4", "--build", build
    assert machine.hotwarp.json("try", *flags, "--", "./solver", env=machine.env)["best"] == "MS=4"
    assert {(Path(row["file"]).name, row["line"]) for row in machine.hotwarp.json("analyze", "out")["lines"]} == {
        ("solver.cpp", 3)
    }
    assert not (machine.folder / "solver").exists()


def test_a_macro_reaches_the_build(machine):
    source = BUILT.replace("'fast'", "'-DBLOCK=64'")
    result = attempt(machine, source, "--build", BUILD, "--set", "BLOCK=64")
    assert result["best"] == "BLOCK=64" and result["trials"][0]["edits"][0]["text"] == "-DBLOCK=64"


def test_a_command_that_rebuilds_nothing_is_noticed(machine):
    assert "make -B" in machine.hotwarp(*words(machine, BUILT, "--build", "true"), env=machine.env, status=2).stderr


def test_flags_that_leave_the_device_code_alone_have_no_effect(machine):
    (trial,) = attempt(machine, BUILT, "--build", "echo same > kernel.ptx", "--fix", "fast_math")["trials"]
    assert (trial["outcome"], trial["reason"]) == ("no_effect", "the device code is the same")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("during", ["build", "run"])
def test_however_it_ends_the_users_edit_stays_and_no_build_does(machine, during, ending):
    (machine.folder / "kernel.ptx").write_text("the user's")
    (scratch := machine.talk / "tmp").mkdir()
    pause = f"touch {machine.talk}/paused; tail -f /dev/null"
    build = BUILD + (f'; case "$NVCC_APPEND_FLAGS" in *fast*) {pause}; esac' if during == "build" else "")
    source = BUILT + (f"if 'fast' in flags: os.system('{pause}')" if during == "run" else "")
    command = [machine.hotwarp.binary, *words(machine, source, "--build", build, "--fix", "fast_math")]
    environment = os.environ | machine.env | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        command, cwd=machine.folder, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as child:
        while not (machine.talk / "paused").exists() and child.poll() is None:
            time.sleep(0.02)
        (machine.folder / "kernel.cu").write_text("edited")
        before = snapshot(machine.folder)
        child.send_signal(ending)
        child.stderr.read()  # The janitor holds it until it has cleared up.
    assert snapshot(machine.folder) == before and not any(scratch.iterdir())
    assert (machine.folder / "kernel.ptx").read_text() == "the user's"
    if ending == signal.SIGINT:
        assert child.returncode == 4
        assert json.loads((machine.folder / "out/trials.json").read_text())["warnings"] == [
            "The trials did not finish."
        ]

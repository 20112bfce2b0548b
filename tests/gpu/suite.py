#!/usr/bin/env python3
"""The live suite: `suite.py HOTWARP [CASE...]` runs our own programs on a real GPU, and prints a table.

It needs nvcc, ncu and this Python with PyTorch. A case passes by returning, with a figure or a remark for its row.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
HOTWARP = os.path.abspath(sys.argv[1])
TRAINING = [sys.executable, str(HERE / "training.py")]
IN_CONTAINER = [sys.executable, str(HERE.parent / "fakes/container.py"), "no-namespaces"]
LONGEST_CASE_S = 240  # `try` starts PyTorch ten times, which takes 8 to 13 s each time.
WORK = Path(tempfile.mkdtemp(prefix="hotwarp-gpu-"))
PROGRAM = str(WORK / "program")
os.environ["HOTWARP_RECORDINGS"] = str(WORK / "recordings")
# Where PyTorch is installed without its compiled modules, each start would take four times as long.
os.environ.setdefault("PYTHONPYCACHEPREFIX", str(WORK / "pycache"))
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def run(folder, *words, status=0, **options):
    with open(log := folder / "log", "a") as file:  # So that a run that overstays leaves its messages too.
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": file}
        done = subprocess.run(words, cwd=folder, text=True, timeout=LONGEST_CASE_S, **streams, **options)
        assert done.returncode == status, f"status {done.returncode}: {log.read_text(errors='replace')[-400:]}"
        file.write(done.stdout)
    return done.stdout


def hotwarp(folder, command, *words, launcher=(), **options):
    return json.loads(
        run(folder, *launcher, HOTWARP, command, "--output", "out", "--format", "json", *words, **options)
    )


def warned(analysis, text):
    return any(text in warning for warning in analysis["warnings"])


def is_replayed(folder):
    commands = json.loads((folder / "out/hotwarp.json").read_text())["environment"]["capture_commands"]
    return all("hotwarp_player" in command for command in commands if "--clock-control" in command)


def every_pass(mode, launches, folder, *flags, launcher=()):
    analysis = hotwarp(folder, "profile", *flags, "--", PROGRAM, mode, launcher=launcher)
    (kernel,) = analysis["kernels"]
    assert (folder / "result.txt").read_text() == "2\n"
    assert kernel["launches"] == launches
    assert analysis["wall"]["plain_ns"] or analysis["wall"]["traced_ns"] > 2e9, analysis["warnings"]
    assert kernel["profiled_launches"], analysis["warnings"]
    assert kernel["accesses"] and kernel["accesses"]["arrays"][0]["written_bytes"] == 2**24, analysis["warnings"]
    assert is_replayed(folder) == ("--no-recording" not in flags)
    assert analysis["findings"][0]["cause"] == "uncoalesced"
    return analysis


def stream(mode, launches, folder):
    every_pass(mode, launches, folder)


def unrecorded(folder):
    every_pass("created", 200, folder, "--no-recording")


def tensor_cores(folder):
    analysis = hotwarp(folder, "profile", "--", PROGRAM, "wmma")
    (kernel,) = analysis["kernels"]
    assert kernel["profiled_launches"] and kernel["accesses"], analysis["warnings"]
    generic = [one for one in kernel["accesses"]["instructions"] if one["space"] == "shared" and one["reads"]]
    assert generic and sum(array["written_bytes"] for array in kernel["accesses"]["arrays"]) == 4 * 1024**2
    assert (folder / "result.txt").read_text() == "0\n"


def sanitizer(folder):
    assert every_pass("created", 200, folder, "--sanitize")["sanitizer"]["verdict"] == "clean"


def in_a_container(folder):
    checks = json.loads(run(folder, *IN_CONTAINER, HOTWARP, "doctor", "--format", "json"))["checks"]
    if checks[-1]["status"] == "missing":
        assert warned(hotwarp(folder, "profile", "--", PROGRAM, "created", launcher=IN_CONTAINER), "--in-place")
        return "no Landlock here, so it ran once"
    every_pass("created", 200, folder, launcher=IN_CONTAINER)


def in_a_user_namespace(folder):
    every_pass("created", 200, folder, launcher=[*IN_CONTAINER[:2], "unprivileged"])


def in_place(folder):
    every_pass("created", 200, folder, "--in-place")


def over_budget(folder):
    analysis = hotwarp(folder, "profile", "--pass-budget", "0.1", "--", PROGRAM, "legacy")
    assert warned(analysis, "dropped the counter pass") and warned(analysis, "dropped the access pass")
    assert (folder / "result.txt").read_text() == "2\n"


def memory_peak(folder):
    memory = hotwarp(folder, "profile", "--steps", "20", "--", *TRAINING, "endless")["memory"]
    assert memory["split"]["parameters_bytes"] == 4 * 4 * (2048 * 2048 + 2048), memory
    assert memory["split"]["activations_bytes"] > 0 and memory["growth"] is None, memory


def model_flops(folder):
    analysis = hotwarp(folder, "profile", "--steps", "20", "--", *TRAINING, "layers")
    flops = {one["flops"] for one in analysis["operators"]}
    convolution, attention = 2 * 32 * 64**3 * 9, 4 * 32 * 4 * 1024 * 64 * 1025 / 2
    assert {convolution, 64 * convolution, attention} <= flops and analysis["mfu_pct"], analysis["operators"][:8]


def out_of_memory(folder):
    analysis = hotwarp(folder, "profile", "--", *TRAINING, "leaky", status=4)
    first = analysis["findings"][0]
    assert first["cause"] == "out_of_memory" and "kept.append" in first["source"]["text"], first
    assert analysis["memory"]["growth"]["bytes"] == 4096 * 2048 * 4, analysis["memory"]


def launcher(words, folder):
    analysis = hotwarp(folder, "profile", "--steps", "20", "--", *words)
    assert analysis["steady_state"]["steps"] >= 20 and "Segmentation" not in (folder / "out/timeline.log").read_text()
    assert any(row["inputs"] for row in analysis["operators"])


def graph_pause(folder):
    for delay in ("0", "12"):
        flags = "--overwrite", "--delay", delay, "--steps", "200", "--step-at", "serve"
        analysis = hotwarp(folder, "profile", *flags, "--", *TRAINING, "graph-server")
        assert analysis["steady_state"]["untraced_steps"], analysis["warnings"]
        assert (folder / "out/timeline.log").read_text().endswith("KeyboardInterrupt\n"), "it did not outlive the pause"


def loader_workers(folder):
    analysis = hotwarp(folder, "profile", "--", *TRAINING, "loader")
    assert analysis["steady_state"]["steps"] > 100 and (folder / "model.pt").exists()
    (first_steps,) = json.loads((folder / "out/outputs.json").read_text())["first_steps"]
    assert {"loss", "gradients"} <= {tensor["kind"] for tensor in first_steps["tensors"]}
    # Reading them is none of the program's work, which downloads one loss a step.
    downloads = [row["count"] for row in analysis["transfers"] if row["direction"] == "device_to_host"]
    assert sum(downloads) <= 200 + 8, downloads


def own_profiler(folder):
    def kernels():
        events = json.loads((folder / "own.json").read_text())["traceEvents"]
        return sum(event.get("cat") == "kernel" for event in events)

    run(folder, *TRAINING, "profiler")
    expected = kernels()
    analysis = hotwarp(folder, "profile", "--", *TRAINING, "profiler")
    assert kernels() == expected > 0, f"{kernels()} of {expected} kernels"
    assert warned(analysis, "stepped aside") and analysis["steady_state"]["steps"] > 100
    return f"its profile has all {expected} kernels"


def attach(mode, folder):
    environment = os.environ | {"HOTWARP_JOBS": str(folder / "jobs")}
    words = [HOTWARP, "launch", "--", *TRAINING, mode]
    log = folder / "server.log"
    with subprocess.Popen(words, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log.open("w")) as server:
        try:
            while not (folder / "ready").exists() and server.poll() is None:
                time.sleep(0.1)
            for _ in range(2):
                analysis = hotwarp(folder, "attach", "--overwrite", "--duration", "1", env=environment)
                assert not analysis["warnings"], analysis["warnings"]
                assert server.poll() is None, f"the server ended: {log.read_text()[-400:]}"
                # CUPTI is never torn down under a graph, so no step of such a server is untraced.
                assert bool(analysis["steady_state"]["untraced_steps"]) == (mode == "server")
        finally:
            (folder / "stop").touch()
        assert server.wait() == 0, f"the server failed: {log.read_text()[-400:]}"
        longest_ms = 1e3 * json.load(server.stdout)["longest_s"]
    assert longest_ms < 100, f"the server was held for {longest_ms:.0f} ms"
    return f"the longest step took {longest_ms:.0f} ms"


def try_switch(folder):
    (folder / "model.pt").write_text("trained")
    (trial,) = hotwarp(folder, "try", "--fix", "tf32", "--budget", "1", "--", *TRAINING, "short")["trials"]
    assert (trial["outcome"], (folder / "model.pt").read_text()) == ("faster", "trained"), trial
    assert trial["results"] == "agree" and "gradients" in trial["compared"], trial
    return f"tf32 {trial['change_pct']:.0f}%, {trial['results_text']}"


def try_build(folder):
    build = f"nvcc -O3 -arch=native {HERE / 'switches.cu'} -o switches"
    flags = "--timeline-only", "--fix", "fast_math", "--budget", "1", "--build", build
    (trial,) = hotwarp(folder, "try", *flags, "--", "./switches")["trials"]
    assert trial["outcome"] == "faster" and not (folder / "switches").exists(), trial
    return f"fast_math {trial['change_pct']:.0f}%"


def build_replayed(folder, old="", new=""):
    (source := folder / "replayed.cu").write_text((HERE / "replayed.cu").read_text().replace(old, new))
    run(folder, "nvcc", "-O3", "-lineinfo", "-arch=native", source, "-o", "program", "-lcuda")
    return source


def replayed_kernel(folder, *flags):
    (kernel,) = json.loads(run(folder, HOTWARP, "replay", "out", "--format", "json", *flags))["kernels"]
    assert kernel["is_faithful"], kernel["reason"]
    return kernel


def replay(mode, folder, *flags):
    source = build_replayed(folder)
    printed = run(folder, "./program", mode)
    analysis = hotwarp(folder, "profile", "--no-accesses", "--ncu-path", "true", *flags, "--", "./program", mode)
    assert flags or (folder / "out/timeline.log").read_text() == printed
    assert mode != "long" or not (folder / "out/recording.log").exists()
    assert not [row for row in analysis["transfers"] if row["direction"] == "device_to_host" and row["count"] > 1]
    rows = {}
    for name, old, new in ("right", "kStride = 32", "kStride = 1"), ("wrong", "at >= count", "at >= count - 1"):
        source.write_text((HERE / "replayed.cu").read_text().replace(old, new))
        kernel = replayed_kernel(folder)
        (rows[name],) = kernel["variants"]
    assert (rows["right"]["outcome"], rows["right"]["results"]) == ("faster", "agree"), rows["right"]
    assert rows["wrong"]["outcome"] == "different_results", rows["wrong"]
    assert "`out` is 0, not 59.55" in rows["wrong"]["results_text"], rows["wrong"]
    return f"{kernel['baseline_ns'] / kernel['program_ns']:.3f} of its time; {rows['right']['results_text']}"


def replay_cache_preference(folder):
    build_replayed(folder, "kStride = 32", "kStride = 1")
    for mode in "l1_for_all", "l1_for_one":
        finding = hotwarp(folder, "profile", "--overwrite", "--no-accesses", "--", "./program", mode)["findings"][0]
        kernel = replayed_kernel(folder)
        assert 0.8 < kernel["baseline_ns"] / kernel["program_ns"] < 1.2, (mode, kernel)
        assert (finding["basis"], finding["fix"]["name"]) == ("measured", "no_cache_preference"), (mode, finding)


def replay_padding(folder):
    unset = "__shared__ volatile float unset[kBlock]; out[at] = at % 64 == 1 ? unset[threadIdx.x] : weights[0]"
    build_replayed(folder, "out[at] = weights[0]", unset)
    hotwarp(folder, "profile", "--no-accesses", "--ncu-path", "true", "--", "./program", "plain")
    (row,) = replayed_kernel(folder, "--block", "128")["variants"]
    assert row["results"] == "unchecked", row


def replay_launcher(folder):
    build_replayed(folder, "__constant__ float weights[2];", "namespace { __constant__ float weights[2]; }")
    hotwarp(folder, "profile", "--no-accesses", "--ncu-path", "true", "--", "./program", "plain")
    kernel = replayed_kernel(folder, "--with", shutil.copy(HERE / "launcher.cu", folder), "--set", "STRAY=0,1")
    right, stray = kernel["variants"]
    assert (right["outcome"], right["results"]) == ("faster", "agree"), right
    assert "leaves work on a stream" in stray["reason"], stray
    return f"{right['change_pct']:.0f}%"


def replay_linked(folder):
    main = (HERE / "replayed.cu").read_text().replace("__global__ void smooth", "static __global__ void smooth")
    main = main.replace("__constant__ float", "__device__ float weigh(float);\nextern __constant__ float")
    main = main.replace("__device__ const Fields* fields;", "namespace { __device__ const Fields* fields; }")
    files = {
        "replayed.cu": main.replace("weights[0] * value", "weigh(value)"),
        "weigh.cu": "extern __constant__ float weights[2];\n__device__ float weigh(float x) { return weights[0] * x; }",
        "data.cu": "__constant__ float weights[2];",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    run(folder, "nvcc", "-O3", "-lineinfo", "-arch=native", "-rdc=true", *files, "-o", "program", "-lcuda")
    hotwarp(folder, "profile", "--no-accesses", "--ncu-path", "true", "--", "./program", "plain")
    (folder / "other.cu").write_text(files["replayed.cu"].replace("kStride = 32", "kStride = 1"))
    (right,) = replayed_kernel(folder, "--with", "other.cu")["variants"]
    assert (right["outcome"], right["results"]) == ("faster", "agree"), right
    (folder / "weigh.cu").write_text(files["weigh.cu"].replace("* x", "+ x"))
    (wrong,) = replayed_kernel(folder)["variants"]
    assert wrong["outcome"] == "different_results", wrong


def replay_advice(folder):
    source = build_replayed(folder, "kBlock = 256, kStride = 32", "kBlock = 32, kStride = 1")
    finding = hotwarp(folder, "profile", "--steps", "20", "--sanitize", "--", "./program", "server")["findings"][0]
    assert (finding["basis"], finding["trial"]["name"]) == ("measured", "block_size"), finding
    assert "ERROR SUMMARY: 0" in (folder / "out/sanitizer.txt").read_text()
    source.write_text(source.read_text().replace("kStride = 1", "kStride = 32"))
    diagnosis = replayed_kernel(folder, "--block", "256", "--diagnose")["diagnosis"]
    assert (diagnosis["findings"][0]["cause"], diagnosis["memory_errors"]) == ("uncoalesced", []), diagnosis
    return f"blocks of 256 {-finding['trial']['saving_pct']:.0f}%"


def replay_flag(mode, flag, name, folder):
    run(folder, "nvcc", flag, "-arch=native", HERE / "switches.cu", "-o", "program")
    analysis = hotwarp(folder, "profile", "--no-accesses", "--", "./program", mode)
    if name is None:
        assert any("changed its results" in one["reason"] for one in analysis["set_aside"]), analysis["set_aside"]
        assert not any(one["trial"] for one in analysis["findings"]), analysis["findings"]
        return None
    finding = analysis["findings"][0]
    assert (finding["basis"], finding["trial"]["name"]) == ("measured", name), finding
    return f"{-finding['trial']['saving_pct']:.0f}%"


def idle_copies(folder):
    build_replayed(folder)
    for mode in "idle", "fed":
        analysis = hotwarp(folder, "profile", "--overwrite", "--timeline-only", "--", "./program", mode)
        assert (analysis["findings"][0]["cause"] == "needless_copies") == (mode == "idle"), analysis["findings"][0]


def replay_files(folder):
    source = build_replayed(folder)
    hotwarp(folder, "profile", "--no-accesses", "--ncu-path", "true", "--", "./program", "plain")
    words = HOTWARP, "replay", "out", "--watch", "--format", "brief"
    with subprocess.Popen(words, cwd=folder, stdout=-1, stderr=-2, text=True) as watcher:
        try:
            assert any("Waiting" in line for line in watcher.stdout)
            source.write_text(source.read_text().replace("kStride = 32", "kStride = 1"))
            assert "with the same outputs" in next(line for line in watcher.stdout if line.startswith("smooth"))
        finally:
            watcher.terminate()
    for kind in "ptx", "cubin":
        run(folder, "nvcc", "-arch=native", f"-{kind}", source)
    rows = replayed_kernel(folder, "--with", "replayed.ptx", "--with", "replayed.cubin")["variants"]
    assert [(row["outcome"], row["results"]) for row in rows] == [("faster", "agree")] * 2, rows


def replay_ranks(folder):
    build_replayed(folder)
    both = "echo >> runs; RANK=0 ./program server & RANK=1 ./program server; wait"
    analysis = hotwarp(folder, "profile", "--steps", "20", "--", "sh", "-c", both)
    assert len(list(folder.glob("out/timeline-*.hwtrace"))) == 2 and (folder / "runs").read_text() == "\n"
    assert analysis["kernels"][0]["profiled_launches"] and analysis["kernels"][0]["accesses"], analysis["warnings"]
    assert is_replayed(folder) and replayed_kernel(folder)


def replay_attached(folder):
    build_replayed(folder)
    environment = os.environ | {"HOTWARP_JOBS": str(folder / "jobs")}
    words = HOTWARP, "launch", "--", "./program", "server"
    with subprocess.Popen(words, cwd=folder, env=environment, stdout=-1, stderr=-3, text=True) as server:
        try:
            time.sleep(2)
            for flag in "--record", "--counters":
                analysis = hotwarp(folder, "attach", "--overwrite", "--duration", "1", flag, env=environment)
                assert replayed_kernel(folder)["launches"] == 2
        finally:
            (folder / "stop").touch()
        assert (server.wait(), server.stdout.read()) == (0, "59.555\n")
    assert analysis["findings"][0]["cause"] == "uncoalesced", analysis["warnings"]


def replay_triton(folder):
    source = Path(shutil.copy(HERE / "softmax.py", folder))
    analysis = hotwarp(folder, "profile", "--steps", "20", "--", sys.executable, source)
    assert analysis["kernels"][0]["profiled_launches"] and analysis["kernels"][0]["accesses"] and is_replayed(folder), (
        analysis["warnings"]
    )
    same, more = replayed_kernel(folder, "--set", "num_warps=1,16")["variants"]
    assert (same["outcome"], more["outcome"], more["results"]) == ("no_effect", "faster", "agree"), (same, more)
    source.write_text(source.read_text().replace('-float("inf")', "0"))
    assert replayed_kernel(folder)["variants"][0]["outcome"] == "different_results"
    assert (folder / "runs").read_text() == "ran\n"
    return f"16 warps {more['change_pct']:.0f}%"


def timers(folder):
    environment = os.environ | {"HOTWARP_TIMER_OUTPUT": "/dev/null", "HOTWARP_TIMER_MODE": "sync"}
    return run(folder, WORK / "timer_check", env=environment).strip()


TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=2"]
STREAMS = "legacy", "created", "non-blocking", "per-thread", "graph", "forks"
REPLAYED = ["plain", "once", "long", "pool", "virtual", "pinned", "atomics", "cooperative", "texture", "image", "graph"]
REPLAYED += ["cluster", "large"]
CASES = {
    "attach": partial(attach, "server"),
    "attach_graph": partial(attach, "graph-server"),
    **{mode: partial(stream, mode, 200) for mode in STREAMS},
    "threads": partial(stream, "threads", 400),
    **{
        case.__name__: case
        for case in (unrecorded, tensor_cores, sanitizer, in_a_container, in_a_user_namespace, in_place)
    },
    "over_budget": over_budget,
    **{f"replay_{mode}": partial(replay, mode) for mode in REPLAYED},
    "replay_steps": lambda folder: replay("long", folder, "--steps", "20"),
    **{
        case.__name__: case for case in (replay_launcher, replay_padding, replay_advice, replay_attached, replay_triton)
    },
    **{
        case.__name__: case
        for case in (replay_files, replay_linked, replay_ranks, replay_cache_preference, idle_copies)
    },
    "replay_fast_math": partial(replay_flag, "tones", "-lineinfo", "math_intrinsics"),
    "replay_harm": partial(replay_flag, "turns", "-lineinfo", None),
    "replay_registers": partial(replay_flag, "bypass", "-lineinfo", "launch_bounds"),
    "replay_restrict": partial(replay_flag, "totals", "-lineinfo", "restrict_pointers"),
    "replay_debug": partial(replay_flag, "cascade", "-G", "drop_debug_flag"),
    **{case.__name__: case for case in (memory_peak, model_flops, out_of_memory)},
    "torchrun": partial(launcher, [*TORCHRUN, TRAINING[1], "ranks"]),
    "idle_parent": partial(launcher, [*TRAINING, "parent"]),
    **{case.__name__: case for case in (graph_pause, loader_workers, own_profiler, try_switch, try_build, timers)},
}
# These mostly import PyTorch or compile, and need the GPU neither for counters nor for fine timing.
SIDE_BY_SIDE = {
    "torchrun",
    "idle_parent",
    "graph_pause",
    "memory_peak",
    "model_flops",
    "out_of_memory",
}
SIDE_BY_SIDE |= {f"replay_{mode}" for mode in [*REPLAYED[3:], "launcher", "padding", "files", "linked"]}
# These take turns at ncu and time nothing, so they run while `try_switch` starts PyTorch again and again.
UNTIMED = {*STREAMS, "threads", "unrecorded", "tensor_cores", "sanitizer", "in_a_container", "in_a_user_namespace"}


def left_running(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if Path(os.readlink(process / "cwd")).is_relative_to(folder):
                found.append((process / "cmdline").read_text().replace("\0", " ")[:100])
    return found


def compile_program(name):
    flags = ["-std=c++17", "-O3", "-lineinfo", "-arch=native", f"-I{HERE.parents[1] / 'include'}"]
    subprocess.run(["nvcc", *flags, HERE / f"{name}.cu", "-o", WORK / name], check=True)


def passes(name):
    (folder := WORK / name).mkdir()
    start = time.monotonic()
    try:
        verdict, remark = "ok", CASES[name](folder) or ""
        assert not (strays := left_running(folder)), f"left running: {strays}"
    except Exception as error:
        line = traceback.extract_tb(error.__traceback__)[-1].lineno
        verdict, remark = "FAIL", f"line {line}: {error!r:.600}"
    print(f"{name:20} {verdict:4} {time.monotonic() - start:5.1f} s  {remark}", flush=True)
    return verdict == "ok"


def main():
    names, begun = sys.argv[2:] or list(CASES), time.monotonic()
    list(ThreadPoolExecutor().map(compile_program, ["program", "timer_check"]))
    verdicts = list(ThreadPoolExecutor().map(passes, [name for name in names if name in SIDE_BY_SIDE]))
    beside = ThreadPoolExecutor().map(passes, {"try_switch"}.intersection(names))
    verdicts += [*(passes(name) for name in names if name in UNTIMED), *beside]
    verdicts += [passes(name) for name in names if name not in {*SIDE_BY_SIDE, *UNTIMED, "try_switch"}]
    failures = verdicts.count(False)
    print(f"{len(names) - failures} of {len(names)} passed in {time.monotonic() - begun:.0f} s")
    print(f"The results and logs are in {WORK}.") if failures else shutil.rmtree(WORK)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

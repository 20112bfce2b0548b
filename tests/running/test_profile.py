"""`profile` and `doctor`."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest
from machine import HEAT, Machine, is_running, launches, stages, warned


@pytest.fixture
def machine(hotwarp):
    return Machine(hotwarp)


def test_one_command_gives_the_timeline_the_counters_and_a_folder(machine, hotwarp):
    machine.use_real_time()
    done = machine.run(HEAT, "--format", "json", env={"API_TOKEN": "hunter2"})
    analysis = json.loads(done.stdout)
    assert "runs once for real" in done.stderr.splitlines()[0]
    assert done.stderr.count("converged") == 1
    assert launches(analysis) == {"diffuse": 16, "add_sources": 8, "read_probes": 8}
    hottest = analysis["kernels"][0]
    assert (hottest["total_duration_ns"], hottest["profiled_launches"]) == (160_000_000, 1)
    assert stages(analysis) == {"step": 8}
    assert {call["name"] for call in analysis["api_calls"]} == {"cudaLaunchKernel", "cudaDeviceSynchronize"}
    assert analysis["warnings"] == []
    finding = analysis["findings"][0]
    assert (finding["kernel"], finding["cause"], finding["stage"]) == ("diffuse", "uncoalesced", "step")
    assert finding["validation"].startswith("hotwarp profile --like hotwarp-results/")

    assert machine.ncu("--kernel-id") == ["::regex:^(_Z7diffusePKfPff|_Z11add_sourcesP6float4PKS_)$:^(2)$"]
    assert (machine.ncu("--clock-control"), machine.ncu("--cache-control")) == (["none"], ["all"])
    assert (machine.ncu("--launch-count"), machine.ncu("--target-processes")) == (["2"], ["all"])

    (folder,) = (machine.folder / "hotwarp-results").iterdir()
    manifest = json.loads((folder / "hotwarp.json").read_text())
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {str(path.relative_to(folder)) for path in files} == {"hotwarp.json"} | {
        file["path"] for file in manifest["files"]
    }
    assert not any(b"hunter2" in path.read_bytes() for path in files)
    environment = manifest["environment"]
    assert (environment["driver"], environment["devices"][0]["sm_count"]) == ("580.1", 132)
    assert (environment["settings"]["throttling"], environment["tools"]["ncu"]) == ("none", "2025.3.1")
    assert len(environment["capture_commands"]) == 3
    assert min(manifest["wall"]["plain_ns"][0], manifest["wall"]["traced_ns"]) > 184_000_000

    moved = shutil.move(folder, machine.folder / "moved")
    assert hotwarp.json("analyze", moved)["kernels"] == analysis["kernels"]


def test_an_earlier_result_is_replaced_only_when_asked(machine):
    machine.run(HEAT, "--output", "100%out")
    (machine.folder / "100%out/notes.txt").write_text("mine")
    assert "--overwrite" in machine.run(HEAT, "--output", "100%out", status=2).stderr
    assert (machine.folder / "100%out/counters.ncu-rep").exists()
    machine.run(HEAT, "--output", "100%out", "--overwrite", "--timeline-only")
    assert not (machine.folder / "100%out/counters.ncu-rep").exists()
    assert (machine.folder / "100%out/notes.txt").read_text() == "mine"
    assert "other files" in machine.run(HEAT, "--output", "tools", "--overwrite", status=2).stderr


def test_copies_fills_and_unified_memory(machine):
    analysis = machine.profile("""
        start()
        cupti.fake_upload(4096, 2000)
        cupti.fake_fill(512, 1000)
        for counter, value in (1, 65536), (2, 8192), (3, 0x7f001234), (4, 5):
            cupti.fake_unified_memory(counter, value)
        wait()
    """)
    assert {(row["direction"], row["memory"]): row["bytes"] for row in analysis["transfers"]} == {
        ("host_to_device", "pageable"): 4096,
        ("fill", "device"): 512,
        ("host_to_device", "unified"): 65536,
        ("device_to_host", "unified"): 8192,
    }
    assert analysis["page_faults"] == {"gpu": 5, "cpu": 1}
    assert machine.calls("ncu") == []


def test_a_wait_for_an_event_is_for_the_work_before_its_record(machine):
    """Two buffers in turn keep the GPU busy, so the waits cost nothing."""
    analysis = machine.profile("""
        start()
        for step in range(12):
            launch(DIFFUSE, 20_000_000)
            cupti.fake_record(step % 2)
            if step > 0: cupti.fake_wait_for(1 - step % 2)
        wait()
    """)
    calls = {call["name"]: call["count"] for call in analysis["api_calls"]}
    assert (calls["cudaEventRecord"], calls["cudaEventSynchronize"]) == (12, 11)
    assert [finding["kernel"] for finding in analysis["findings"]] == ["diffuse"]


def test_every_kind_of_range_is_kept_even_from_before_cuda_starts(machine):
    analysis = machine.profile("""
        cupti.fake_pop()
        cupti.fake_push(b"main")
        start()
        job = cupti.fake_range_start("job")
        cupti.fake_push_in_domain(b"library", b"registered")
        launch(PROBES, 2000)
        wait()
        cupti.fake_pop_in_domain(b"library")
        cupti.fake_range_end(job)
    """)
    assert {stage["name"] for stage in analysis["stages"]} == {"main", "job", "registered"}


def test_profiler_start_and_stop_bound_the_trace_and_the_counters(machine):
    analysis = machine.profile("""
        start()
        for step in range(8):
            if step in (2, 6): cupti.fake_profiler(1)
            with stage("step"):
                launch(DIFFUSE, 20_000_000)
                wait()
            if step in (3, 6):
                cupti.fake_profiler(0)
                time.sleep(0.3)
    """)
    assert (launches(analysis), stages(analysis)) == ({"diffuse": 3}, {"step": 3})
    assert {call["name"]: call["count"] for call in analysis["api_calls"]}["cudaLaunchKernel"] == 3
    assert analysis["time"]["startup_ns"] > 300_000_000
    assert machine.ncu("--profile-from-start") == ["off"]


def test_starting_the_profiler_in_each_step_leaves_the_steps_whole(machine):
    analysis = machine.profile("""
        start()
        for step in range(40):
            with stage("step"):
                launch(SOURCES, 10_000_000)
                wait()
                cupti.fake_profiler(1)
                launch(DIFFUSE, 20_000_000)
                wait()
                cupti.fake_profiler(0)
    """)
    assert analysis["steady_state"]["median_ns"] == pytest.approx(30_000_000, rel=0.05)
    assert len(launches(analysis)) == 2


def test_a_range_restricts_the_counters(machine):
    source = """
        start()
        launch(SOURCES, 20_000_000, times=4)
        wait()
        for step in range(2):
            with stage(f"frame {step} [a/b]"):
                launch(DIFFUSE, 20_000_000)
                wait()
    """
    assert launches(machine.profile(source, "--range", "frame [a/b]")) == {"diffuse": 2}
    assert machine.ncu("--kernel-id") == ["::regex:^(_Z7diffusePKfPff)$:^(2)$"]
    (expression,) = (text.removeprefix("regex:.*@").removesuffix("/") for text in machine.ncu("--nvtx-include"))
    assert not set("/,[]@") & set(expression)
    assert re.search(expression, "frame 12 [a/b]")
    assert not any(re.search(expression, name) for name in ("frames [a/b]", "subframe [a/b]", "frame [a/b] copy"))
    assert "kept in" in machine.run(source, "--range", "fame", status=2).stderr


def test_counters_come_from_a_steady_step(machine):
    source = """
        import time
        start()
        for step in range(12):
            launch(DIFFUSE, 20_000_000)
            time.sleep(0.2 if step < 4 else 0)
            wait()
    """
    machine.run(source)
    machine.run(source, "--whole-run")
    steady, whole = (int(re.search(r"\((\d+)\)", launch)[1]) for launch in machine.ncu("--kernel-id"))
    assert whole == 2 and steady > 4


def test_skip_count_kernel_and_set(machine):
    analysis = machine.profile(HEAT, "--skip", "5", "--count", "1", "--set", "default")
    assert warned(analysis, "--count")
    machine.profile(HEAT, "--kernel", "probes", "--skip", "100")
    assert machine.ncu("--kernel-id") == [
        "::regex:^(_Z7diffusePKfPff)$:^(6)$",
        "::regex:^(_Z11read_probesPKfPf)$:^(8)$",
    ]
    assert machine.ncu("--set")[0] == "basic"


def test_like_reuses_kernels_that_are_no_longer_hot(machine):
    machine.run(HEAT, "--output", "before", "--set", "detailed", "--cache-control", "none")
    fixed = HEAT.replace("10_000_000", "3000").replace("launch(PROBES", "#")
    assert warned(machine.profile(fixed, "--like", "before"), "read_probes ran in before but not here")
    assert "diffuse" in machine.ncu("--kernel-id")[1]
    assert (machine.ncu("--set"), machine.ncu("--cache-control")) == (["detailed"] * 2, ["none"] * 2)


def test_kernels_that_cannot_matter_or_be_replayed_get_no_counters(machine):
    analysis = machine.profile("""
        start()
        launch(PROBES, 1200, times=3000)
        launch("my_all_reduce", 50_000_000)
        launch("nvjet_tst_128x128_64x6_2x1_v_bz_TNT", 50_000_000)
        wait()
    """)
    assert launches(analysis)["read_probes"] == 3000
    assert warned(analysis, "cannot be replayed") and machine.calls("ncu") == []


def test_a_hot_kernel_that_the_host_hides_gets_no_counters(machine):
    source = """
        start()
        for step in range(12):
            launch(DIFFUSE, 5_000_000)
            time.sleep(0.02)
    """
    assert machine.profile(source)["kernels"][0]["name"] == "diffuse" and machine.calls("ncu") == []
    machine.run(source, "--kernel", "diffuse")
    assert machine.ncu("--kill") == ["yes"]


RANKS = """
    with stage("launcher"):
        for rank in range(2):
            if os.fork() == 0:
                os.environ["RANK"] = str(1 - rank)
                start()
                launch(DIFFUSE, 30_000_000, times=1 + rank)
                wait()
                sys.exit()
        os.wait(), os.wait()
"""


def test_several_ranks_get_a_trace_each_and_no_counters_unless_forced(machine):
    analysis = machine.profile(RANKS, "--output", "out")
    assert [rank["rank"] for rank in analysis["ranks"]] == [0, 1]
    assert launches(analysis) == {"diffuse": 3}
    assert warned(analysis, "--force-counters") and machine.calls("ncu") == []
    files = json.loads((machine.folder / "out/hotwarp.json").read_text())["files"]
    assert [file["rank"] for file in files if file["role"] == "timeline"] == [0, 1]
    machine.profile(RANKS, "--force-counters")
    assert len(machine.calls("ncu")) == 1


def test_a_child_forked_after_cuda_started_writes_nothing(machine):
    analysis = machine.profile("""
        start()
        launch(PROBES, 2000)
        if os.fork() == 0:
            with stage("worker"): sys.exit()
        os.wait()
    """)
    assert (launches(analysis), analysis["warnings"]) == ({"read_probes": 1}, [])
    assert "worker" not in stages(analysis)


def test_a_program_that_reuses_our_descriptor_keeps_its_own_file_clean(machine):
    machine.use_real_time()
    source = """
        start()
        launch(PROBES, 2000)
        time.sleep(1)
        os.closerange(3, 64)
        mine = os.open("mine", os.O_WRONLY | os.O_CREAT)
        launch(PROBES, 2000)
    """
    assert warned(machine.profile(source), "no end")
    assert (machine.folder / "mine").read_bytes() == b""


def test_losses_are_counted(machine):
    analysis = machine.profile("start(); launch(PROBES, 2000); launch(DIFFUSE, 0, times=2); cupti.fake_drop(7)")
    assert warned(analysis, "dropped 7 records") and warned(analysis, "2 GPU operations without times")


def test_another_profiler_taking_over_is_reported(machine):
    source = "start(); launch(PROBES, 2000); cupti.cuptiActivityFlushAll(0); cupti.fake_take_over()"
    assert warned(machine.profile(source), "took CUPTI over")


def test_a_killed_program_leaves_a_readable_trace(machine, hotwarp):
    machine.use_real_time()
    source = """
        start()
        launch(DIFFUSE, 5000, times=3)
        time.sleep(1.5)
        print("last words", flush=True)
        os.kill(os.getpid(), 9)
    """
    done = machine.run(source, "--output", "out", status=4)
    assert "killed by signal 9" in done.stderr and "  last words" in done.stderr and done.stdout == ""
    analysis = hotwarp.json("analyze", "out")
    assert launches(analysis) == {"diffuse": 3}
    assert warned(analysis, "no end") and warned(analysis, "signal 9")


ENDLESS = """
    start()
    launch(DIFFUSE, 0)
    launch(DIFFUSE, 5000, times=3)
    if (child := os.fork()) == 0:
        os.setsid()
    else:
        open("pids", "w").write(f"{os.getpid()} {child}")
    import signal
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    time.sleep(100)
"""


@pytest.mark.parametrize("flags", [[], ["--timeout", "3"]], ids=["ctrl-c", "timeout"])
def test_being_cut_short_ends_the_children_and_keeps_the_capture(machine, hotwarp, flags):
    machine.use_real_time()
    command = [hotwarp.binary, "profile", "--format", "json", *flags, "--", *machine.program(ENDLESS)]
    pids = machine.folder / "pids"
    with subprocess.Popen(
        command, cwd=machine.folder, env=os.environ | machine.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as child:
        while not (pids.exists() and pids.read_text()) and child.poll() is None:
            time.sleep(0.02)
        if not flags:
            child.send_signal(signal.SIGINT)
        analysis = json.loads(child.communicate(timeout=60)[0])
    assert child.returncode == 4
    assert launches(analysis) == {"diffuse": 3}
    assert warned(analysis, "ran out of time" if flags else "was interrupted")
    assert not any(map(is_running, pids.read_text().split()))


def test_a_time_out_under_ncu_keeps_its_report(machine):
    machine.use_real_time()
    analysis = machine.profile(HEAT, "--timeout", "3", env={"FAKE_NCU": "slow"}, status=4)
    assert analysis["kernels"][0]["profiled_launches"] == 1


def test_a_pass_that_overruns_is_dropped_and_the_answer_still_comes(machine):
    machine.use_real_time()
    done = machine.run(HEAT, "--pass-budget", "1", "--format", "json", env={"FAKE_NCU": "slow"})
    analysis = json.loads(done.stdout)
    assert launches(analysis)["diffuse"] == 16 and "(run 1 of 1), in at most 1 s" in done.stderr
    assert warned(analysis, "dropped the counter pass, which had not finished within its budget of 1 s")


@pytest.mark.parametrize(
    ("mood", "remedy"), [("forbidden", "NVreg_RestrictProfilingToAdminUsers=0"), ("broken", "LaunchFailed")]
)
def test_without_counters_the_timeline_still_answers(machine, mood, remedy):
    analysis = machine.profile(HEAT, env={"FAKE_NCU": mood})
    assert warned(analysis, remedy)
    assert (analysis["kernels"][0]["name"], analysis["kernels"][0]["profiled_launches"]) == ("diffuse", 0)


def test_a_gpu_that_lacks_one_of_our_metrics_gets_the_full_set(machine):
    analysis = machine.profile(HEAT, env={"FAKE_NCU": "other gpu"})
    assert (len(machine.ncu("--metrics")), machine.ncu("--set")) == (1, ["full"])
    assert (analysis["environment"]["settings"]["metric_set"], analysis["warnings"]) == ("full", [])


def test_ncu_is_found_by_flag_then_variable(machine):
    (machine.folder / "elsewhere").mkdir()
    moved = shutil.move(machine.tools / "ncu", machine.folder / "elsewhere")
    machine.run(HEAT, "--ncu-path", "elsewhere", env={"NCU_PATH": "/nowhere"})
    machine.run(HEAT, env={"NCU_PATH": str(moved)})
    assert len(machine.calls("ncu")) == 2
    assert "--ncu-path" in machine.run(HEAT, "--ncu-path", "nowhere", status=2).stderr
    if "not found" in machine.hotwarp.json("doctor", env=machine.env)["checks"][3]["detail"]:
        assert warned(machine.profile(HEAT), "ncu was not found")


@pytest.mark.parametrize(
    ("source", "env", "why"),
    [
        ("sys.exit('no such mesh')", {}, "exited with status 1\n  no such mesh"),
        ("pass", {}, "never started CUDA"),
        ("start(); wait()", {}, "ran no kernel"),
        (HEAT, {"FAKE_CUPTI_IS_TAKEN": "1"}, "Another profiler"),
        ("sys.exit(1)", {"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES is empty"),
        ("pass", {"CUDA_VISIBLE_DEVICES": "3"}, "--tracer cupti -- "),
    ],
)
def test_a_program_that_gives_nothing_is_explained(machine, source, env, why):
    assert why in machine.run(source, "--tracer", "cupti", env=env, status=4).stderr


def test_a_missing_program_leaves_no_folder(hotwarp):
    assert "./absent" in hotwarp("profile", "--", "./absent", status=4).stderr
    assert not any(hotwarp.folder.iterdir())


def test_every_run_gets_the_same_input(machine):
    source = "open(TALK + '/seen', 'a').write(sys.stdin.read()); start(); launch(PROBES, 2000)"
    machine.run(source, stdin=b"mesh\n")
    assert (machine.talk / "seen").read_text() == "mesh\nmesh\n"


def test_the_tracers_cost_is_measured_in_ranges(machine):
    source = """
        start()
        for step in range(15):
            with stage("step"):
                end = time.monotonic() + (0.035 if "CUDA_INJECTION64_PATH" in os.environ else 0.025)
                launch(PROBES, 1000, times=1000)
                while time.monotonic() < end: pass
    """
    machine.run(source, "--output", "out")
    assert json.loads((machine.folder / "out/hotwarp.json").read_text())["wall"]["tracing_ns_per_call"] is not None


def test_sanitizer_errors_lead_the_report_even_if_the_program_fails(machine):
    assert machine.profile(HEAT, "--sanitize")["sanitizer"]["verdict"] == "clean"
    done = machine.run(HEAT + "sys.exit(1)", "--sanitize", env={"FAKE_COMPUTE_SANITIZER": "overrun"}, status=4)
    assert "sanitizer" in done.stdout.splitlines()[0].lower()


def test_nsys_traces_when_asked_or_when_cupti_is_taken(machine):
    assert launches(machine.profile(HEAT, "--tracer", "nsys", "--output", "100%"))["diffuse"] == 16
    assert "diffuse" in machine.ncu("--kernel-id")[0]
    assert machine.profile(HEAT, env={"FAKE_CUPTI_IS_TAKEN": "1"})["environment"]["settings"]["tracer"] == "nsys"
    assert "QdstrmImporter" in machine.run(HEAT, "--tracer", "nsys", env={"FAKE_NSYS": "no importer"}, status=4).stderr


def test_nothing_that_nsys_leaves_holds_the_environment(machine):
    machine.run(HEAT, "--tracer", "nsys", "--output", "out", env={"SOME_SETTING": "hunter2"})
    files = list((machine.folder / "out").iterdir())
    assert "timeline.sqlite" in [path.name for path in files]
    assert not any(b"hunter2" in path.read_bytes() for path in files)


def test_a_disturbed_gpu_is_reported(machine, hotwarp):
    analysis = machine.profile(HEAT, "--timeline-only", env={"FAKE_NVIDIA_SMI": "busy"})
    assert warned(analysis, "power cap, thermal slowdown") and warned(analysis, "1 other process")
    checks = hotwarp.json("doctor", env=machine.env | {"FAKE_NVIDIA_SMI": "busy"})["checks"]
    assert {check["name"]: check["status"] for check in checks}["gpu_state"] == "warning"


def test_doctor(machine, hotwarp):
    checkup = hotwarp.json("doctor", env=machine.env)
    details = {check["name"]: check["detail"] for check in checkup["checks"]}
    assert checkup["can_trace"] and details["gpu"] == "NVIDIA H100 80GB HBM3; driver 580.1, CUDA 13.0"
    assert details["ncu"] == f"2025.3.1 at {machine.tools}/ncu"
    text = hotwarp("doctor", env=machine.env | {"CUDA_VISIBLE_DEVICES": "", "NCU_PATH": "/nowhere"}).stdout
    assert "cannot profile" in text and "CUDA_VISIBLE_DEVICES is empty" in text and "NCU_PATH is /nowhere" in text


def test_the_tracer_shows_two_symbols_and_needs_no_version_of_libc(machine):
    symbols = subprocess.check_output(["nm", "-D", machine.tracer], text=True)
    defined = {line.split()[-1] for line in symbols.splitlines() if not line.startswith(" ")}
    assert defined == {"InitializeInjection", "InitializeInjectionNvtx2"}
    assert not re.search("GLIBC|CXXABI|cupti", symbols)


def test_what_loads_into_a_program_needs_nothing_that_came_after_glibc_2_28(machine, hotwarp):
    for library in (machine.tracer, hotwarp.binary.with_name("libhotwarp_timer.so")):
        needed = subprocess.check_output(["nm", "-D", "--undefined-only", library], text=True)
        assert not re.search(
            r"_dl_find_object|__libc_single_threaded|arc4random|__isoc2|\b(f?stat(64)?|gettid)\b", needed
        )


def test_a_benchmark_is_profiled_by_name(machine, hotwarp):
    machine.program("start(); launch(PROBES, 2000, times=int(sys.argv[1]))")
    entry = {"name": "heat", "entrypoint": "program.py", "arguments": ["{frames}"], "defaultFrames": 9}
    (machine.folder / "benchmarks").mkdir()
    (machine.folder / "benchmarks/manifest.json").write_text(json.dumps({"schemaVersion": 1, "benchmarks": [entry]}))
    analysis = hotwarp.json("profile", "heat", "--frames", "4", env=machine.env)
    assert launches(analysis) == {"read_probes": 4}
    assert analysis["environment"]["settings"]["frames"] == "4"


def test_each_hot_shape_gets_a_warm_and_typical_launch_in_one_run(machine):
    machine.run("""
        start()
        launch(DIFFUSE, 100_000, times=2)
        for step in range(3):
            launch(DIFFUSE, 10_000_000)
            launch(DIFFUSE, 8_000_000, grid=64)
            launch(DIFFUSE, 5000, grid=1)
            launch(SOURCES, 5_000_000, times=4)
        wait()
    """)
    assert machine.ncu("--kernel-id") == ["::regex:^(_Z11add_sourcesP6float4PKS_|_Z7diffusePKfPff)$:^(6|7)$"]
    assert machine.ncu("--launch-count") == ["4"]


def test_a_real_trace_whole_cut_and_compressed(hotwarp, data):
    trace = (data / "traces" / "vector_add.hwtrace").read_bytes()
    analysis = hotwarp.json("analyze", "-", stdin=gzip.compress(trace))
    (kernel,) = analysis["kernels"]
    assert (kernel["full_names"], kernel["launches"]) == (["add(float const*, float const*, float*, int)"], 10)
    assert (kernel["total_duration_ns"], kernel["shapes"][0]["block"]) == (7053462, [256, 1, 1])
    assert {(row["direction"], row["memory"]): row["bytes"] for row in analysis["transfers"]} == {
        ("host_to_device", "pageable"): 8 << 20,
        ("device_to_host", "pageable"): 4 << 20,
    }
    assert stages(analysis) == {"upload": 1, "add": 1, "download": 1}
    assert (analysis["environment"]["gpu"], analysis["warnings"]) == ("NVIDIA H100 80GB HBM3", [])
    assert warned(hotwarp.json("analyze", "-", stdin=trace[:-30]), "no end")


def test_launches_that_ran_nothing_are_not_called_no_launches(machine):
    done = machine.run("start(); [cupti.fake_failed_launch() for _ in range(3)]; wait()", status=4)
    assert "made 3 launches, but no work on the GPU was recorded" in done.stderr and "--sanitize" in done.stderr

"""A finding never contradicts the report around it."""

import itertools
import random

import pytest
from exports import DOWN, MIGRATE_UP, MS, PAGEABLE, PINNED, UP, US, Program

HOST_SIDE = {"launch_overhead", "synchronization", "allocation", "host_bound"}
NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def random_program(seed):
    draw, program = random.Random(seed), Program()

    def some(most):
        return int(most ** draw.random()) * US

    def fault():
        program.launch("paged", 300 * US)
        program.export.copy(program.gpu - 200 * US, program.gpu - 150 * US, None, 4096, MIGRATE_UP)

    names = (f"part_{a}{b}{c}" for a, b, c in itertools.product("abcdefghijkl", repeat=3))
    actions = [
        lambda: program.launch("own", some(300)),
        lambda: program.launch("ampere_sgemm_128x64_nn", some(300)),
        lambda: program.launch(NCCL, some(3000)),
        lambda: program.copy(int(2 ** draw.uniform(2, 23)), draw.choice([UP, DOWN]), draw.choice([PAGEABLE, PINNED])),
        lambda: program.work(some(3000)),
        lambda: program.work(some(3000), next(names)),
        lambda: (program.call("cudaMalloc", cost=some(500)), program.call("cudaFree", program.gpu, some(500))),
        program.wait,
        fault,
    ]
    body = [actions[0], *draw.choices(actions, [draw.random() ** 3 for _ in actions], k=draw.randint(1, 12))]
    for action in body * draw.randint(1, 30):
        action()
    program.wait()
    if draw.random() < 0.3:
        program.work(some(100_000), "write results")
    return program.export


@pytest.mark.parametrize("seed", range(80))
def test_random_programs(hotwarp, tmp_path, seed):
    report = hotwarp.json("analyze", random_program(seed).save(tmp_path / "t.sqlite"))
    time, findings = (report["steady_state"] or {}).get("time") or report["time"], report["findings"]
    assert [notice for notice in report["notices"] if notice["severity"] == "data_loss"] == []
    for finding in (finding for finding in findings if finding["saving_ns"] is not None):
        assert finding["saving_low_ns"] <= finding["saving_ns"] <= finding["saving_high_ns"] <= time["span_ns"]
        assert finding["saving_pct"] == pytest.approx(100 * finding["saving_ns"] / time["span_ns"], abs=0.02)
        assert finding["cause"] not in HOST_SIDE or finding["saving_high_ns"] <= time["idle_ns"] + 1
    exposed_ns = (time["communication"] or {}).get("exposed_ns", 0)
    if max(time["idle_ns"], exposed_ns) > time["span_ns"] / 2:
        assert any(finding["kernel"] is None for finding in findings)


def first_finding(hotwarp, program):
    return hotwarp.json("analyze", program.export.save(hotwarp.folder / "t.sqlite"))["findings"][0]


def test_host_work_spread_over_many_stages_is_one_finding(hotwarp):
    program = Program()
    for a, b in itertools.product("abcdef", repeat=2):
        program.launch("own", 20 * US)
        program.work(MS, f"load_{a}{b}")
    finding = first_finding(hotwarp, program)
    assert finding["cause"] == "host_bound" and finding["saving_pct"] > 90 and "35 stages" in finding["summary"]


def test_host_work_after_the_gpu_has_finished(hotwarp):
    program = Program()
    program.launch("ampere_h16816gemm", MS)
    program.wait()
    program.work(9 * MS, "save")
    finding = first_finding(hotwarp, program)
    assert (finding["cause"], finding["basis"]) == ("host_bound", "hypothesis")
    assert finding["saving_pct"] == pytest.approx(90, abs=1)


@pytest.mark.parametrize(
    "collective",
    [
        NCCL,
        "void deep_ep::internode_ll::dispatch<true, 7168>(void*)",
        "void vllm::cross_device_reduce_2stage<__nv_bfloat16, 8>(vllm::RankData*)",
        "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)",
    ],
)
def test_exposed_communication(hotwarp, collective):
    program = Program()
    for _ in range(10):
        program.launch("ampere_h16816gemm", 600 * US)
        program.launch(collective, 400 * US)
    program.wait()
    finding = first_finding(hotwarp, program)
    assert finding["cause"] == "exposed_communication" and finding["saving_pct"] == pytest.approx(40, abs=1)


def test_dependent_launches_keep_the_gpu_busy(hotwarp, export, tmp_path):
    for i in range(300):
        export.launch("nvjet_tst_128x64", 8 * US * i, 60 * US * i + (10 if i == 0 else -20) * US, (60 * i + 70) * US)
    assert hotwarp.json("analyze", export.save(tmp_path / "t.sqlite"))["findings"] == []


@pytest.mark.parametrize(
    ("allocate", "free", "fix"),
    [
        (["cudaMallocAsync"], ["cudaFreeAsync"], "raise_release_threshold"),
        (["cuMemCreate", "cuMemMap", "cuMemSetAccess"], ["cuMemUnmap", "cuMemRelease"], "reuse_buffers"),
    ],
)
def test_time_in_pools_and_virtual_memory_is_allocation(hotwarp, allocate, free, fix):
    program = Program()
    for _ in range(30):
        for name in allocate:
            program.call(name, cost=400 * US)
        program.launch("ampere_h16816gemm", 100 * US)
        program.wait()
        for name in free:
            program.call(name, cost=100 * US)
    finding = first_finding(hotwarp, program)
    assert (finding["cause"], finding["fix"]["name"]) == ("allocation", fix) and finding["saving_pct"] > 70


def test_a_pool_that_keeps_its_memory_is_not_blamed(hotwarp, tmp_path):
    program = Program()
    for turn in range(30):
        program.call("cudaMallocAsync", cost=900 * US if turn == 0 else 2 * US)
        program.launch("ampere_h16816gemm", 500 * US)
        program.call("cudaFreeAsync", cost=2 * US)
        program.wait()
    assert hotwarp.json("analyze", program.export.save(tmp_path / "t.sqlite"))["findings"] == []


def test_hip_calls_are_understood_and_nvidias_tools_not_advised(hotwarp, tmp_path):
    program = Program()
    for _ in range(50):
        program.export.kernel("own", *program.queue(20 * US), program.call("hipExtModuleLaunchKernel"))
        program.call("hipStreamSynchronize", program.gpu)
    report = hotwarp.json("analyze", program.export.save(tmp_path / "t.sqlite"))
    assert report["findings"][0]["cause"] == "synchronization" and report["next_command"] is None


def test_an_integrated_gpu_is_promised_no_bus(hotwarp):
    program = Program()
    program.export.tables["TARGET_INFO_GPU"][0].update(name="Orin", computeMajor=8, computeMinor=7)
    for _ in range(10):
        program.copy(30_000_000, UP, PAGEABLE)
        program.launch("ampere_h16816gemm", MS)
    assert first_finding(hotwarp, program)["fix"]["name"] == "share_memory"

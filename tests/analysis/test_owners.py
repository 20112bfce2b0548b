"""Whose each kernel and line is, in a real trace of tests/record/owners.cu and in other inputs."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from hwtrace import Trace

TRACE = "owners.hwtrace.zst"
OWN = {
    "gemvx_naive",
    "relax::lambda<int>#1 in each_index",
    "relax::lambda<int>#2 in each_index",
    "each_index<Damp>",
    "smooth::lambda<int>#1",
    "Clamp",
}


def owners(analysis):
    return {kernel["short_name"]: kernel["library"] for kernel in analysis["kernels"]}


def test_lambdas_and_functors_are_the_users_and_algorithms_are_not(hotwarp, data):
    found = owners(hotwarp.json("analyze", data / TRACE))
    assert {name for name, library in found.items() if library is None} == OWN
    assert found.pop("swap_kernel<float>") == "cuBLAS"
    assert set(found.values()) == {None, "CUB"}


def test_launches_and_waits_are_placed_outside_the_projects_own_wrapper(hotwarp, data):
    analysis = hotwarp.json("analyze", data / TRACE)
    launches = {line["line"]: line["launches"] for line in analysis["lines"]}
    assert launches[48] == launches[52] == launches[53] == analysis["steady_state"]["steps"]
    assert not {23, 24} & launches.keys()
    assert {stage["name"] for stage in analysis["stages"]} == {"relax", "smooth"}


def test_a_lambda_is_chosen_by_what_it_is_shown_as_or_by_its_whole_name(hotwarp, data):
    for pattern in ("relax::lambda<int>#2", "each_index.*#2"):
        assert set(owners(hotwarp.json("analyze", "--kernel", pattern, data / TRACE))) == {
            "relax::lambda<int>#2 in each_index"
        }


def test_a_summary_keeps_the_owners(hotwarp, data):
    hotwarp("reduce", data / TRACE, "--output", "summaries")
    assert owners(hotwarp.json("analyze", "summaries")) == owners(hotwarp.json("analyze", data / TRACE))


def test_backtraces_of_nsight_systems_give_owners_and_no_lines(hotwarp, data):
    with closing(sqlite3.connect(shutil.copy(data / "heat-slow.sqlite", hotwarp.folder))) as export:
        export.executescript("""
            INSERT INTO StringIds VALUES (9001, '0x7f10'), (9002, '/opt/libcufft.so.12'), (9003, 'main'), (9004, '/a');
            CREATE TABLE CUDA_CALLCHAINS (id, symbol, module, unresolved, stackDepth);
            INSERT INTO CUDA_CALLCHAINS VALUES (1, 9001, 9002, 1, 0), (1, 9003, 9004, NULL, 1);
            UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET callchainId = 1 WHERE correlationId =
                (SELECT correlationId FROM CUPTI_ACTIVITY_KIND_KERNEL ORDER BY end - start LIMIT 1);
        """)
    analysis = hotwarp.json("analyze", "heat-slow.sqlite")
    assert owners(analysis) == {"diffuse": None, "add_sources": None, "read_probes": "cuFFT"}
    assert not analysis["lines"]


@pytest.mark.parametrize(
    ("file", "is_own"), [("torch_helpers/metrics.py", True), ("torchvision/ops.py", False), ("torch\\amp.py", False)]
)
def test_a_package_is_told_from_a_folder_of_the_project(hotwarp, file, is_own):
    trace = Trace()
    trace.at(("train.py", "step", 3), (file, "update", 7)).launch("scale", 10_000, 10_000)
    (line,) = hotwarp.json("analyze", trace.save(hotwarp.folder / "run.hwtrace"))["lines"]
    assert line["line"] == (7 if is_own else 3)


def test_what_thrust_does_in_each_call_gets_thrusts_own_remedies(hotwarp, data):
    findings = {one["cause"]: one for one in hotwarp.json("analyze", "--min-share", "0", data / TRACE)["findings"]}
    assert findings["allocation"]["fix"]["name"] == "pool_for_thrust"
    assert [site["line"] for site in findings["allocation"]["sites"]] == [62, 64]
    assert "par_nosync" in findings["synchronization"]["action"]

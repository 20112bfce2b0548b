"""The access pass: the real probe, compiled by nvcc, over a made-up Sanitizer API."""

import json
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from machine import FAKES, HEAT, Machine, warned

HEADERS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/include"


@pytest.fixture(scope="module")
def toolkit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuda") / "a $toolkit's folder"
    nvcc = shutil.which("nvcc")
    for name in ("bin", "lib"):
        (folder / name).mkdir(parents=True)
    (folder / "include").symlink_to(HEADERS)
    (folder / "bin/nvcc").write_text(f'#!/bin/sh\nexec "{nvcc}" "$@"\n')
    (folder / "bin/nvcc").chmod(0o755)
    flags = ["-std=c++20", "-shared", "-cudart", "none", "-Xcompiler", "-fPIC", f"-I{HEADERS}"]
    subprocess.run(
        [nvcc, *flags, FAKES / "sanitizer.cpp", "-o", "libsanitizer-public.so"], cwd=folder / "lib", check=True
    )
    return folder


@pytest.fixture
def machine(hotwarp, toolkit):
    machine = Machine(hotwarp)
    machine.env["CUDA_HOME"] = str(toolkit)
    machine.flags = []
    return machine


def accesses(analysis):
    return {kernel["name"]: kernel["accesses"] for kernel in analysis["kernels"] if kernel["accesses"]}


def test_hot_kernels_are_recorded_and_the_program_ends_after_the_last(machine, hotwarp):
    analysis = machine.profile(HEAT + "open(TALK + '/ends', 'a').write('.')", "--output", "out")
    assert set(accesses(analysis)) == {"diffuse", "add_sources"}
    seen = accesses(analysis)["diffuse"]
    (load,), (array,) = seen["instructions"], seen["arrays"]
    assert (load["lane_stride_bytes"], load["cost"], load["ideal_cost"], load["requests"]) == (4096, 32, 4, 65536)
    assert (array["bytes"], array["read_bytes"], array["written_bytes"]) == (2**21, 32 * 32, 0)
    assert seen["kernels"] == [{"name": "add_sources", "is_dependent": False, "fed_bytes": 0}]
    assert (machine.talk / "ends").read_text() == ".."  # Traced, and untraced.
    assert accesses(hotwarp.json("analyze", "out")) == accesses(analysis)
    assert not [path for path in (machine.folder / "out").iterdir() if path.is_dir()]


def test_a_kernel_past_the_limits_has_no_footprint(machine):
    analysis = machine.profile(HEAT, env={"FAKE_KERNEL_IS_LONG": "1"})
    assert warned(analysis, "saw only part of diffuse")
    assert not accesses(analysis)["diffuse"]["is_whole"] and not accesses(analysis)["diffuse"]["kernels"]


@pytest.mark.parametrize(
    ("fault", "why"),
    [
        ("FAKE_PATCHING_FAILS", "patching it failed with SANITIZER_ERROR_NOT_SUPPORTED"),
        ("FAKE_KERNEL_HANGS", "once patched, it did not end in time"),
    ],
)
def test_a_kernel_that_cannot_be_patched_keeps_its_counters(machine, fault, why):
    analysis = machine.profile(HEAT, env={fault: "1"})
    assert len([text for text in analysis["warnings"] if f": {why}." in text]) == 1
    assert not accesses(analysis) and analysis["findings"][0]["cause"] == "uncoalesced"


def test_a_lambdas_lines_are_not_those_of_the_framework_that_the_project_holds(machine):
    (machine.folder / "Kokkos_Launch.hpp").write_text(
        "namespace Kokkos::Impl { template <class F> __global__ void cuda_parallel_launch(F f) { f(threadIdx.x); } }"
    )
    (machine.folder / "sim.cu").write_text(
        '#include "Kokkos_Launch.hpp"\n'
        "void step(int* x) { Kokkos::Impl::cuda_parallel_launch<<<1, 1>>>([=] __device__(int i) { x[i] = i; }); }"
    )
    flags = ["-arch=sm_90", "-cubin", "-lineinfo", "--extended-lambda"]
    subprocess.run(["nvcc", *flags, "sim.cu"], cwd=machine.folder, check=True)
    cubin = machine.folder / "sim.cubin"
    symbol = re.search(rb"_ZN6Kokkos\w+", cubin.read_bytes())[0].decode()
    analysis = machine.profile(HEAT.replace("DIFFUSE", repr(symbol)), env={"FAKE_CUBIN": str(cubin)})
    source = analysis["kernels"][0]["accesses"]["instructions"][0]["source"]
    assert (Path(source["file"]).name, source["line"]) == ("sim.cu", 2)


def test_in_place_the_program_is_left_to_finish_its_files(machine):
    analysis = machine.profile("out = open('result', 'w')" + HEAT + "out.write('whole'); out.close()", "--in-place")
    assert accesses(analysis) and (machine.folder / "result").read_text() == "whole"


def test_a_compiler_that_fails_costs_only_the_pass(machine):
    (machine.tools / "gcc").write_text("#!/bin/sh\necho no such compiler >&2; exit 1\n")
    (machine.tools / "gcc").chmod(0o755)
    analysis = machine.profile(HEAT)
    assert warned(analysis, "The access pass was skipped") and analysis["findings"][0]["cause"] == "uncoalesced"


def test_it_can_be_left_out(machine):
    analysis = machine.profile(HEAT, "--no-accesses")
    assert not accesses(analysis) and not warned(analysis, "access pass")


def test_doctor_names_the_toolkit(machine, hotwarp, toolkit):
    checks = json.loads(hotwarp("doctor", "--format", "json", env=machine.env).stdout)["checks"]
    assert (checks[7]["name"], checks[7]["status"]) == ("access_pass", "ok") and str(toolkit) in checks[7]["detail"]

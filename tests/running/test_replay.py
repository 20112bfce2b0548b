"""The real recorder, player and nvcc, over the made-up driver of tests/fakes/replay_driver.cpp."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from machine import Machine, launches, warned
from test_schemas import ROOT, check
from test_triton_compiler import FILES, PYTHON

KERNEL = """\
#include "settings.h"
#define QUOTED(...) #__VA_ARGS__
#define SCRIPT(...) QUOTED(FAKE __VA_ARGS__)
__device__ char script[] = SCRIPT(FACTOR NS EXTRA ACT);
__constant__ float bias;
__global__ void scale(const float* x /* (in) */, float* y, int n) {
  y[threadIdx.x] = FACTOR * x[n + NS + EXTRA] / bias + script[n];
}
"""
SETTINGS = {"FACTOR": 2, "NS": 400_000, "EXTRA": 0, "ACT": "none"}
PROGRAM = """
import itertools
from ctypes import *
cuda = CDLL("libcuda.so.1")
start()
open(TALK + "/starts", "a").write(".")
def allocate(values, kind=c_float):
    address = c_uint64()
    spare = int(os.environ.get("SPARE_GIB", 0)) << 30
    cuda.cuMemAlloc_v2(byref(address), c_size_t(len(values) * sizeof(kind) + 2 * spare))
    array = (kind * len(values)).from_address(address.value + spare)
    array[:] = values
    return array
module, function, bias, size = c_void_p(), c_void_p(), c_uint64(), c_size_t()
cuda.cuModuleLoadData(byref(module), open("scale.cubin", "rb").read())
cuda.cuModuleGetFunction(byref(function), module, os.environ.get("SYMBOL", "_Z5scalePKfPfi").encode())
cuda.cuModuleGetGlobal_v2(byref(bias), byref(size), module, os.environ.get("BIAS", "bias").encode())
c_float.from_address(bias.value).value = 0.25 if "TRITON_CACHE_DIR" not in os.environ else 0
x, y = allocate([1.5 + i for i in range(10_000)]), allocate([0] * 10_000)
first = allocate([addressof(x)], c_uint64) if "INDIRECT" in os.environ else x
values = [c_uint64(addressof(first)), c_uint64(addressof(y)), c_int(10_000)]
arguments, config = (c_void_p * 3)(*map(addressof, values)), (c_uint32 * 16)(40, 1, 1, 256, 1, 1)
for step in itertools.count() if "ENDLESS" in os.environ else range(20):
    with stage("step"):
        x[0] += 0 if "BENCHMARK" in os.environ else 1
        cuda.cuLaunchKernelEx(config, function, arguments, None)
        launch("ampere_sgemm_128x64_nn", 100_000)
        wait()
print(y[0], y[9999])
"""
SHIFT = KERNEL.replace("scale", "shift")
LOAD_SHIFT = """
shift = c_void_p()
cuda.cuModuleLoadData(byref(module), open("shift.cubin", "rb").read())
cuda.cuModuleGetFunction(byref(shift), module, b"_Z5shiftPKfPfi")
"""


class Project(Machine):
    def __init__(self, hotwarp):
        super().__init__(hotwarp)
        self.recordings = self.folder.parent / f"{self.folder.name}-recordings"
        self.env |= {"LD_LIBRARY_PATH": str(self.cupti.parent / "driver"), "HOTWARP_RECORDINGS": str(self.recordings)}
        self.env["PATH"] += f":{Path(shutil.which('nvcc')).parent}"
        (self.folder / "scale.cu").write_text(KERNEL)

    def edit(self, **changes):
        lines = [f"#ifndef {name}\n#define {name} {value}\n#endif\n" for name, value in (SETTINGS | changes).items()]
        (self.folder / "settings.h").write_text("".join(lines))

    def build(self, output="scale.cubin", flags=("-lineinfo",), **changes):
        self.edit(**changes)
        words = "nvcc", "-O3", "-arch=sm_90", "-cubin", *flags, "scale.cu", "-o", output
        subprocess.run(words, cwd=self.folder, check=True)

    def link(self, **sources):
        """With -rdc, and without the kernels that the program's host code would not launch."""
        self.edit()
        for name, text in sources.items():
            (self.folder / f"{name}.cu").write_text(text)
        words = "nvcc", "-O3", "-arch=sm_90", "-lineinfo", "-rdc=true", "-dlink", "-cubin", "-o", "scale.cubin"
        subprocess.run([*words, *(f"{name}.cu" for name in sources)], cwd=self.folder, check=True)

    def symbol_with(self, text):
        return re.search(rb"\0(_\w*%s\w*)\0" % text, (self.folder / "scale.cubin").read_bytes())[1].decode()

    def record(self, *flags, **variables):
        if not (self.folder / "scale.cubin").exists():
            self.build()
        return self.run(PROGRAM, "--output", "before", "--format", "json", *flags, env=variables)

    def record_two(self):
        """`shift`, of shift.cu, then follows `scale` in each step."""
        self.build()
        (self.folder / "shift.cu").write_text(SHIFT)
        subprocess.run(["nvcc", "-O3", "-arch=sm_90", "-cubin", "-lineinfo", "shift.cu"], cwd=self.folder, check=True)
        program = PROGRAM.replace("\nfor step", LOAD_SHIFT + "for step").replace(
            'launch("ampere', 'cuda.cuLaunchKernelEx(config, shift, arguments, None)\n        launch("ampere'
        )
        self.run(program, "--output", "before")

    def replay(self, *flags, **variables):
        return check(self.hotwarp.json("replay", "before", *flags, env=self.env | variables), "replay")

    def variants(self, *flags):
        (kernel,) = self.replay(*flags)["kernels"]
        assert kernel["is_faithful"], kernel["reason"]
        return {variant["name"]: variant for variant in kernel["variants"]}


@pytest.fixture
def project(hotwarp):
    return Project(hotwarp)


def test_an_edit_is_timed_checked_and_turned_into_a_step(project, hotwarp):
    messages = project.record().stderr
    assert "43.25 20001.25" in messages and "hotwarp replay before" in messages
    text = hotwarp("replay", "before", env=project.env).stdout
    assert "scale replays with the same outputs, in 400 us (400 us in the program)" in text and "Edit one" in text
    project.edit(NS=100_000)
    result = project.replay()
    (kernel,) = result["kernels"]
    (variant,) = kernel["variants"]
    assert (kernel["launches"], kernel["baseline_ns"], variant["time_ns"]) == pytest.approx((2, 400_000, 100_000))
    assert (variant["outcome"], variant["results_text"], result["warnings"]) == ("faster", "`y` bit for bit", [])
    assert result["step_ns"] - result["predicted_step_ns"] == pytest.approx(300_000, rel=0.02)
    text = hotwarp("replay", "before", "--format", "brief", env=project.env).stdout
    assert "scale: 400 us to 100 us (-75%), with the same outputs" in text and "A step should go from 5" in text


def test_a_preference_for_l1_is_replayed(project):
    project.record(FAKE_PREFERS_L1="1")
    assert project.replay()["kernels"][0]["baseline_ns"] == pytest.approx(
        800_000
    )  # The made-up GPU's is twice as slow.


def test_an_edit_that_reaches_no_recorded_kernel_says_so(project):
    project.record()
    (project.folder / "scale.cu").write_text(KERNEL + "__global__ void other(int* count) { *count = 1; }")
    result = project.replay()
    assert not result["kernels"] and "no recorded kernel (scale)" in result["warnings"][0]


def test_an_edit_of_a_literal_is_seen_where_it_is_not_in_the_instructions(project):
    source = KERNEL.replace("+ script[n]", "+ script[n] * 0.1234 + 0.5678")
    (project.folder / "scale.cu").write_text(source)
    project.build(flags=("-lineinfo", "-arch=sm_80"))
    project.record()
    (project.folder / "scale.cu").write_text(source.replace("0.5678", "0.8765"))
    assert list(project.variants()) == ["edited"]


def test_an_edit_of_a_table_is_checked_beside_an_edit_of_another_kernel(project):
    project.record_two()
    (project.folder / "scale.cu").write_text("#define NS 300000\n" + KERNEL)
    (project.folder / "shift.cu").write_text(SHIFT.replace("SCRIPT(FACTOR", "SCRIPT(3"))
    outcomes = {one["name"]: one["variants"][0]["outcome"] for one in project.replay()["kernels"]}
    assert outcomes == {"scale": "faster", "shift": "different_results"}


def test_a_sweep_says_so_if_its_step_needs_another_value_for_each_kernel(project):
    project.record_two()
    (project.folder / "scale.cu").write_text("#if TILE == 1\n#define NS 100000\n#endif\n" + KERNEL)
    (project.folder / "shift.cu").write_text("#if TILE == 2\n#define NS 100000\n#endif\n" + SHIFT)
    text = project.hotwarp("replay", "before", "--set", "TILE=1,2", env=project.env).stdout
    assert "if each kernel gets its own fastest variant" in text


def test_the_predicted_step_counts_what_an_edit_does_to_the_other_kernels(project):
    project.record_two()
    (project.folder / "scale.cu").write_text("#define NS 300000\n" + KERNEL)
    (project.folder / "shift.cu").write_text("#define NS 900000\n" + SHIFT)
    result = project.replay()
    assert result["predicted_step_ns"] - result["step_ns"] == pytest.approx(400_000, rel=0.02)
    (project.folder / "shift.cu").write_text("#define FACTOR 3\n" + SHIFT)
    assert project.replay().get("predicted_step_ns") is None


@pytest.mark.parametrize(
    ("flag", "old", "new"),
    [("-G", "x + 1", "x + 7"), ("-lineinfo", "[256]", "[9000]"), ("-lineinfo", "(256)", "(128)")],
)
def test_an_edit_of_a_callee_an_array_or_a_bound_is_seen_though_the_instructions_stay(project, flag, old, new):
    body = "{\n  __shared__ float tile[256];\n  tile[threadIdx.x] = next(bias), __syncthreads();\n"
    source = KERNEL.replace("{\n", body).replace("/ bias", "* tile[n]").replace("void", "void __launch_bounds__(256)")
    source = "__device__ float next(float x) { return x + 1; }\n" + source
    (project.folder / "scale.cu").write_text(source)
    project.build(flags=(flag,))
    project.record()
    (project.folder / "scale.cu").write_text(source.replace(old, new))
    assert project.variants()["edited"]["outcome"] != "no_effect"


@pytest.mark.parametrize(("element", "mangled"), [("unsigned char", "h"), ("c10::Half", "N3c104HalfE")])
def test_narrow_values_are_not_taken_for_the_low_bits_of_a_float(project, element, mangled):
    half = "namespace c10 { struct Half { short x; __device__ void operator=(float f) { x = f; } }; }\n"
    (project.folder / "scale.cu").write_text(half + KERNEL.replace("float* y", f"{element}* y"))
    project.record(SYMBOL=f"_Z5scalePKfP{mangled}i")
    project.edit(FACTOR=2.000004)
    assert project.variants()["edited"]["results"] == "differ"


@pytest.mark.parametrize(("folder", "is_described"), [("my headers", True), ("include", False)])
@pytest.mark.parametrize("name", ['"lib/factor.h"', "<lib/factor.h>"])
def test_an_edit_of_a_macro_on_the_include_path_is_seen(project, name, folder, is_described):
    (header := project.folder / folder / "lib/factor.h").parent.mkdir(parents=True)
    header.write_text("#define FACTOR 2\n")
    (project.folder / "scale.cu").write_text(f"#include {name}\n{KERNEL}")
    if is_described:
        entry = {"directory": str(project.folder), "file": "scale.cu", "command": f'nvcc "-I{folder}" -c scale.cu'}
        (project.folder / "compile_commands.json").write_text(json.dumps([entry]))
    project.build(flags=("-lineinfo", f"-I{folder}"))
    project.record()
    header.write_text("#define FACTOR 3\n")
    assert {name: one["outcome"] for name, one in project.variants().items()} == {"edited": "different_results"}


def test_a_header_of_the_project_hides_none_of_the_system(project):
    (project.folder / "time.h").write_text("#pragma once\n__device__ inline float root(float x) { return sqrtf(x); }\n")
    (project.folder / "scale.cu").write_text('#include "time.h"\n' + KERNEL)
    project.record()
    project.edit(NS=1000)
    assert {name: one["outcome"] for name, one in project.variants().items()} == {"edited": "faster"}


def test_a_template_in_include_is_compiled_through_its_unit_in_src(project):
    for folder in "include/lib", "src":
        (project.folder / folder).mkdir(parents=True)
    (project.folder / "include/lib/scale.cuh").write_text(KERNEL.replace("__global__", "template <int N> __global__"))
    (project.folder / "src/main.cu").write_text('#include "lib/scale.cuh"\nvoid go() { scale<4><<<1, 1>>>(0, 0, 0); }')
    project.edit()
    words = "nvcc", "-arch=sm_90", "-cubin", "-lineinfo", "-I.", "-Iinclude", "src/main.cu", "-o", "scale.cubin"
    subprocess.run(words, cwd=project.folder, check=True)
    project.record(SYMBOL="_Z5scaleILi4EEvPKfPfi")
    project.edit(NS=1000)
    assert {name: one["outcome"] for name, one in project.variants().items()} == {"edited": "faster"}


def test_another_instance_of_a_template_is_not_timed_in_its_place(project):
    template = KERNEL.replace("__global__", "template <int N> __global__").replace("/ bias", "/ bias * N")
    (project.folder / "scale.cuh").write_text(template)
    for name, size in ("scale.cu", 4), ("bench.cu", 8):
        (project.folder / name).write_text(f'#include "scale.cuh"\nvoid go() {{ scale<{size}><<<1, 1>>>(0, 0, 0); }}')
    project.record(SYMBOL="_Z5scaleILi4EEvPKfPfi")
    project.edit(NS=1000)
    (variant,) = project.variants().values()
    assert variant["outcome"] == "build_failed" and "bench.cu did not make this kernel" in variant["reason"]
    assert {name: one["outcome"] for name, one in project.variants("--with", "scale.cu").items()} == {
        "scale.cu": "faster"
    }


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_variable_that_is_private_to_its_file_keeps_its_value_in_another_file(project, is_linked):
    source = KERNEL.replace("__constant__ float bias;", "namespace { __constant__ float bias; }")
    (project.folder / "scale.cu").write_text(source)
    project.link(scale=source) if is_linked else project.build()
    project.record(BIAS=project.symbol_with(b"bias"))
    (project.folder / "second try.cu").write_text("#define NS 1000\n" + source)
    (variant,) = project.variants("--with", "second try.cu").values()
    assert (variant["outcome"], variant["results"]) == ("faster", "agree")


# The made-up driver reads its script from the file of a function that the kernel calls through another.
LINKED = {
    "data": "__constant__ float padding[9], bias;\n__device__ float unrelated(float x) { return x; }\n",
    "scale": """
        extern __constant__ float bias;
        __device__ float outer(float), unrelated(float);
        static __global__ void scale(const float* x, float* y, int n) { y[threadIdx.x] = outer(x[n]) / bias; }
        __global__ void other(float* y) { y[0] = unrelated(y[1]); }
        void go() { scale<<<1, 1>>>(0, 0, 0); }
    """,
    "outer": "__device__ float inner(float);\n__device__ float outer(float x) { return inner(x) + 1; }\n",
    "inner": KERNEL[: KERNEL.index("__constant__")] + "__device__ float inner(float x) { return script[NS % 7] * x; }",
}


def test_separately_compiled_files_are_linked_and_an_edit_of_any_is_seen(project):
    project.link(**LINKED)
    project.record(SYMBOL=project.symbol_with(b"_Z5scale"))
    project.edit(NS=1000)
    result = project.replay()
    (kernel,) = result["kernels"]
    (variant,) = kernel["variants"]
    assert (kernel["name"], variant["outcome"], variant["results_text"]) == ("scale", "faster", "`y` bit for bit")
    assert result["warnings"] == []  # The unedited files gave the recorded instructions.


def test_only_the_edited_one_of_linked_files_is_compiled_again(project):
    project.link(**LINKED)
    project.record(SYMBOL=project.symbol_with(b"_Z5scale"))
    (spy := project.folder / "tools/nvcc").write_text(f'#!/bin/sh\necho "$@" >>{spy}.log\n{shutil.which("nvcc")} "$@"')
    spy.chmod(0o755)
    for ns in 1000, 800_000:
        (log := spy.with_suffix(".log")).write_text("")
        (project.folder / "inner.cu").write_text(f"#define NS {ns}\n" + LINKED["inner"])
        assert project.variants()["edited"]["time_ns"] == pytest.approx(ns)
    assert re.findall(r"(\w+)\.cu\n", log.read_text()) == ["inner"]
    (project.folder / "outer.cu").write_text(LINKED["outer"].replace("+ 1", "+ typo"))
    assert '"typo" is undefined' in project.variants()["edited"]["reason"]


def test_a_run_that_lasts_is_recorded_as_it_goes_and_its_trace_shows_no_pause(project):
    analysis = json.loads(project.record("--steps", 5, ENDLESS="1").stdout)
    assert not (project.folder / "before/recording.log").exists() and project.replay()["kernels"][0]["launches"] == 2
    assert [stage["name"] for stage in analysis["stages"]] == ["step"] and not analysis["steady_state"]["one_offs"]
    counts = launches(analysis)
    assert counts["scale"] == pytest.approx(counts["ampere_sgemm_128x64_nn"], abs=1)


@pytest.mark.parametrize(("target", "changes", "is_idle"), [("halo", 0, True), ("halo", 1, False), ("x", 0, False)])
def test_an_upload_is_needless_only_if_it_never_changes_and_no_kernel_is_given_it(project, target, changes, is_idle):
    upload = f"""
        staged[9999] += {changes} * (step == 11)
        CDLL("libcupti.so.13").fake_upload_to({target}, staged, 40_000, 300_000)
        wait()
"""
    program = PROGRAM.replace("\n        wait()\n", upload).replace(
        "\nfor step", "\nhalo, staged = allocate([0] * 10_000), (c_float * 10_000)()\nfor step"
    )
    project.build()
    analysis = json.loads(project.run(program, "--timeline-only", "--format", "json").stdout)
    assert ("needless_copies" in [one["cause"] for one in analysis["findings"]]) == is_idle, analysis["findings"]


def test_each_wrong_or_failing_variant_is_a_row_and_the_others_still_run(project):
    project.record()
    faults = {
        "term": ({"FACTOR": 2.01}, "different_results", "`y` is "),
        "short": ({"EXTRA": -1}, "different_results", "at element 9999"),
        "past": ({"EXTRA": 1}, "different_results", "it writes past the end of `y`"),
        "added": ({"ACT": "creep"}, "different_results", "it writes past the end of `y`"),
        "input": ({"ACT": "scribble"}, "different_results", "`x` is 0, not 6.5, at element 5; the original does not"),
        "crash": ({"ACT": "crash"}, "crashed", "illegal memory access"),
        "hang": ({"ACT": "hang"}, "timed_out", "had not finished"),
        "rounding": ({"FACTOR": 2.0000003, "NS": 1000}, "faster", "`y` within"),
    }
    (project.folder / "typo.cu").write_text("__global__ void scale() { oops; }")
    (project.folder / "wide.cu").write_text(KERNEL.replace("int n", "long n"))
    flags = ["--with", "typo.cu", "--with", "wide.cu"]
    for name, (changes, _, _) in faults.items():
        project.build(f"{name}.cubin", **changes)
        flags += ["--with", f"{name}.cubin"]
    variants = project.variants(*flags)
    for name, (_, outcome, text) in faults.items():
        variant = variants[f"{name}.cubin"]
        assert variant["outcome"] == outcome and text in (variant["reason"] or variant["results_text"]), variant
    assert variants["typo.cu"]["outcome"] == "build_failed" and '"oops" is undefined' in variants["typo.cu"]["reason"]
    assert "parameters are not those" in variants["wide.cu"]["reason"]
    assert project.variants("--with", "term.cubin", "--tolerance", 1)["term.cubin"]["results"] == "agree"


def test_outputs_that_were_there_before_the_launch_hide_no_kernel_that_does_nothing(project):
    project.record(BENCHMARK="1")
    variants = project.variants("--set", "ACT=nothing,none")
    assert (variants["ACT=nothing"]["results"], variants["ACT=none"]["results"]) == ("differ", "agree")
    assert variants["ACT=none"]["outcome"] == "no_effect"
    assert project.variants("--set", "FACTOR=2.0000003")["FACTOR=2.0000003"]["results"] == "agree"


def test_a_sweep_keeps_the_threads_and_a_block_may_be_a_macro(project, hotwarp):
    project.record()
    variants = project.variants("--block", "128,512,2048")
    assert [one["outcome"] for one in variants.values()] == ["slower", "faster", "crashed"]
    assert project.variants("--block", 512, "--grid", 10)["block 512, grid 10"]["outcome"] == "different_results"
    assert project.variants("--set", "B=1024", "--block", "B")["B=1024, block B"]["time_ns"] == pytest.approx(100_000)
    assert "16x16" in hotwarp("replay", "before", "--block", "big", env=project.env, status=2).stderr


@pytest.mark.parametrize(("act", "results"), [("indirect", "agree"), ("jitter", "agree"), ("shuffle", "unchecked")])
def test_pointers_in_memory_are_followed_and_the_originals_own_spread_is_allowed(project, act, results):
    project.build(ACT=act)
    project.record(**({"INDIRECT": "1"} if act == "indirect" else {}))
    assert project.variants("--set", "NS=1000")["NS=1000"]["results"] == results


def test_a_kernel_that_does_not_reproduce_its_outputs_is_not_trusted(project):
    project.build(ACT="texture")
    project.record()
    (kernel,) = project.replay("--block", 512)["kernels"]
    assert not kernel["is_faithful"] and "other outputs" in kernel["reason"] and not kernel["variants"]


@pytest.mark.parametrize("described", [True, False])
def test_the_builds_flags_are_proved_on_the_unedited_source(project, described):
    project.build(flags=("-lineinfo", "--use_fast_math", "-DFACTOR=3"))
    command = 'nvcc "-DFACTOR=3" --use_fast_math --generate-code=arch=compute_90,code=[sm_90] -MF deps -c scale.cu'
    if described:
        entry = {"directory": str(project.folder), "file": "scale.cu", "command": command}
        (project.folder / "compile_commands.json").write_text(json.dumps([entry]))
    project.record()
    project.edit(NS=1000)
    outcomes = {name: variant["outcome"] for name, variant in project.variants().items()}
    assert outcomes == (
        {"edited": "faster"} if described else dict.fromkeys(["unedited", "edited"], "different_results")
    )
    assert project.variants("--nvcc-flags=-DFACTOR=3")["edited"]["outcome"] == "faster"
    assert not (project.folder / "deps").exists()


def test_all_options_that_a_cubin_names_are_used_to_rebuild_it(project):
    (project.folder / "scale.cu").write_text(KERNEL.replace("/ bias", "* bias"))
    project.build(flags=("-lineinfo", "-maxrregcount=40", "-fmad=false"))
    project.record()
    project.edit(NS=1000)
    assert list(project.variants()) == ["edited"]


def test_without_line_information_a_file_must_be_named_and_its_flags_are_in_doubt(project):
    project.build(flags=())
    project.record()
    project.edit(NS=1000)
    assert "-lineinfo" in project.replay()["warnings"][0]
    result = project.replay("--with", "scale.cu")
    assert result["kernels"][0]["variants"][0]["outcome"] == "faster" and "--nvcc-flags" in result["warnings"][0]
    subprocess.run(["nvcc", "-ptx", "scale.cu"], cwd=project.folder, check=True)
    assert project.variants("--with", "scale.ptx")["scale.ptx"]["outcome"] == "faster"


@pytest.mark.parametrize(("obstacle", "why"), [("managed", "managed memory"), ("limit", "too little room")])
def test_what_cannot_be_recorded_says_why_and_the_program_ends_as_it_would(project, hotwarp, obstacle, why):
    project.build()
    program = project.program(PROGRAM.replace("10_000", "400_000"))
    limit = ["prlimit", "--fsize=1000000"] if obstacle == "limit" else ["env", "FAKE_IS_MANAGED=1"]
    done = hotwarp("profile", "--no-accesses", "--output", "before", "--", *limit, *program, env=project.env)
    assert why in done.stderr and why in project.replay()["kernels"][0]["reason"]
    assert not list(project.recordings.glob("*/*/before"))


def test_a_refused_address_is_tried_in_another_process_and_damage_is_named(project):
    project.record()
    (refusal := project.folder / "refusal").touch()
    assert project.replay(FAKE_REFUSES_ONCE=str(refusal))["kernels"][0]["is_faithful"] and not refusal.exists()
    for name in "after", "before", "launch":
        for file in project.recordings.glob(f"*/*/{name}"):
            os.truncate(file, file.stat().st_size - 1)
        assert "damaged" in project.replay()["kernels"][0]["reason"]


def test_recordings_are_private_and_go_when_they_are_old_replaced_or_deleted(project, hotwarp):
    def listed(*flags):
        return [line.split()[0] for line in hotwarp("recordings", *flags, env=project.env).stdout.splitlines()[1:]]

    project.record()
    (first,) = listed()
    assert (project.recordings / first).stat().st_mode & 0o777 == 0o700
    project.record("--overwrite")
    (second,) = listed("--keep", "before")
    assert second != first
    project.run(PROGRAM, "--output", "old")
    for file in project.recordings.glob("*/recording.json"):
        os.utime(file, (0, 0))
    (project.recordings / "notes").mkdir()
    project.run(PROGRAM, "--output", "new")
    assert len(listed()) == 2 and second in listed("--delete", "new")
    assert "is gone" in hotwarp("replay", "old", env=project.env, status=2).stderr
    assert listed("--delete-all") == [] and [path.name for path in project.recordings.iterdir()] == ["notes"]


@pytest.mark.parametrize("flag", ["--no-recording", "--timeline-only"])
def test_a_result_with_no_recording_names_the_command_that_makes_one(project, hotwarp, flag):
    project.record(flag)
    error = hotwarp("replay", "before", env=project.env, status=2).stderr
    assert "hotwarp profile --output before --overwrite -- " in error and not project.recordings.exists()


def test_python_gets_the_tables(project, hotwarp):
    project.record()
    script = "import hotwarp; print(hotwarp.replay('before', block=[128, 512]).variants['outcome'])"
    variables = os.environ | project.env | {"PYTHONPATH": str(ROOT / "python"), "HOTWARP_BINARY": str(hotwarp.binary)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=project.folder, env=variables, text=True)
    assert printed == "['slower', 'faster']\n"


def test_the_player_needs_no_version_of_libc(project):
    assert "GLIBC" not in subprocess.check_output(["nm", "-D", project.tracer.parent / "hotwarp_player"], text=True)


def test_watch_replays_each_save_and_leaves_nothing_behind(project, hotwarp):
    project.record()
    words = hotwarp.binary, "replay", "before", "--watch", "--format", "brief"
    with subprocess.Popen(
        words, cwd=project.folder, env=os.environ | project.env, stdout=-1, stderr=-2, text=True
    ) as run:
        assert any("Waiting" in line for line in run.stdout)
        project.edit(NS=200_000)
        assert any("400 us to 200 us" in line for line in run.stdout)
        run.send_signal(signal.SIGTERM)
    assert not list(project.recordings.glob("*/.*"))


def test_counters_come_from_the_replay_and_only_an_unfaithful_kernel_starts_the_program_again(project):
    project.record()
    ((*_, player, _launch),) = project.calls("ncu")
    assert player.endswith("hotwarp_player") and (project.talk / "starts").read_text() == "..."
    assert (project.folder / "before/counters.log").read_text().count("hotwarp-player: done") == 4
    project.build(ACT="texture")
    project.record("--overwrite")
    assert project.calls("ncu")[1][-1] == "program.py"


def test_a_run_that_is_stopped_has_its_recorded_launches_sanitized(project):
    project.build(EXTRA=1)
    analysis = json.loads(project.record("--steps", 5, "--sanitize", ENDLESS="1").stdout)
    assert analysis["sanitizer"] and (project.talk / "starts").read_text() == "."
    assert warned(analysis, "checked only 2 recorded launches") and warned(analysis, "writes past the end of `y`")


def test_only_the_neighbourhood_of_a_pointer_is_taken_from_a_huge_allocation(project):
    project.build(NS=2000)
    project.record("--kernel", "scale", SPARE_GIB="10")
    assert all(file.stat().st_size < 50e6 for file in project.recordings.glob("*/*/before"))
    assert project.variants("--set", "FACTOR=3")["FACTOR=3"]["results_text"].startswith("`y` is ")


def test_attach_records_on_request_in_each_window(project, hotwarp):
    project.build()
    variables = project.env | {"HOTWARP_JOBS": str(project.talk), "ENDLESS": "1"}
    words = hotwarp.binary, "launch", "--name", "job", "--", *project.program(PROGRAM)
    with subprocess.Popen(words, cwd=project.folder, env=os.environ | variables, stderr=-1) as job:
        try:
            job.stderr.readline()
            attach = "attach", "job", "--steps", 5, "--output", "before", "--overwrite"
            hotwarp(*attach, env=variables)
            assert not project.recordings.exists()
            for flag in "--record", "--counters":
                hotwarp(*attach, flag, env=variables)
                assert project.variants("--block", 512)["block 512"]["outcome"] == "faster"
                assert len(project.calls("ncu")) == (flag == "--counters")
            assert job.poll() is None
        finally:
            job.kill()


@pytest.mark.parametrize(
    ("fast", "verdict"), [("2 100000", None), ("2 800000", "gave no gain"), ("3 100000", "changed its results")]
)
def test_advice_is_measured_on_the_replay_and_withheld_if_it_does_harm(project, hotwarp, fast, verdict):
    source = KERNEL.replace("scale", "enzyme_kinetics")
    (project.folder / "scale.cu").write_text(f'{source}__device__ char if_fast[] = "FAST {fast}";')
    project.build(flags=("-lineinfo", "-DEXTRA=0", "-DNS=400000"), NS=1)  # Flags that nothing records.
    project.record(SYMBOL="_Z15enzyme_kineticsPKfPfi", FAKE_REPORT="faults.ncu-repz")
    check(json.loads((project.folder / "before/replay.json").read_text()), "replay")
    analysis = hotwarp.json("analyze", "before")
    findings = [one for one in analysis["findings"] if one["cause"] == "instruction_mix"]
    (kernel,) = json.loads((project.folder / "before/replay.json").read_text())["kernels"]
    trial = kernel["variants"][0]
    assert (trial["results"] == "unchecked") == (verdict == "gave no gain"), "only a gain is worth a check"
    if verdict:
        assert not findings and verdict in analysis["set_aside"][0]["reason"]
    else:
        assert (findings[0]["basis"], findings[0]["trial"]["saving_pct"]) == ("measured", pytest.approx(75))
        assert findings[0]["saving_per_step_ns"] == pytest.approx(300_000, rel=0.02)
        assert "%), measured\n" in hotwarp("analyze", "before", "--format", "brief").stdout


def test_advice_is_measured_on_separately_compiled_code_too(project, hotwarp):
    source = KERNEL.replace("scale", "enzyme_kinetics").replace("__constant__", "extern __constant__")
    project.link(data=LINKED["data"], scale=source + '__device__ char if_fast[] = "FAST 2 100000";')
    project.record(SYMBOL="_Z15enzyme_kineticsPKfPfi", FAKE_REPORT="faults.ncu-repz")
    (finding,) = [one for one in hotwarp.json("analyze", "before")["findings"] if one["cause"] == "instruction_mix"]
    assert (finding["basis"], finding["trial"]["saving_pct"]) == ("measured", pytest.approx(75))


def test_a_cache_preference_is_dropped_on_the_replay_unasked(project, hotwarp):
    (project.folder / "scale.cu").write_text(KERNEL.replace("scale", "dense_layer"))
    project.build()
    variables = {"SYMBOL": "_Z11dense_layerPKfPfi", "FAKE_REPORT": "faults.ncu-repz", "FAKE_PREFERS_L1": "1"}
    program = PROGRAM.replace("\nfor step", "\ncuda.cuFuncSetCacheConfig(function, 2)\nfor step")
    project.run(program, "--output", "before", env=variables)
    (finding,) = [one for one in hotwarp.json("analyze", "before")["findings"] if one["basis"] == "measured"]
    assert (finding["fix"]["name"], finding["trial"]["saving_pct"]) == ("no_cache_preference", pytest.approx(50))
    assert "void dense_layer(" in finding["source"]["text"]


@pytest.mark.parametrize("between", ["", "__syncthreads();"])
def test_restrict_is_timed_unasked_if_a_load_follows_a_store_with_no_barrier(project, hotwarp, between):
    source = KERNEL.replace("scale", "update_cells").replace("{\n", f"{{\n  y[n] = 0;{between}\n")
    (project.folder / "scale.cu").write_text(source + '__device__ char if_fast[] = "FAST 2 100000";')
    project.record("--pass-budget", "600", SYMBOL="_Z12update_cellsPKfPfi", FAKE_REPORT="faults.ncu-repz")
    findings = [one for one in hotwarp.json("analyze", "before")["findings"] if one["basis"] == "measured"]
    assert [one["fix"]["name"] for one in findings] == ["restrict_pointers"] * (not between)
    assert all(one["saving_per_step_ns"] == pytest.approx(300_000, rel=0.02) for one in findings)


@pytest.mark.parametrize("width", ["blockDim.x", "256"])
def test_other_blocks_are_timed_unasked_if_the_kernel_follows_their_size(project, hotwarp, width):
    source = KERNEL.replace("scale", "dense_layer").replace("y[threadIdx.x]", f"y[blockIdx.x * {width} + threadIdx.x]")
    (project.folder / "scale.cu").write_text(source)
    project.record(SYMBOL="_Z11dense_layerPKfPfi", FAKE_REPORT="faults.ncu-repz")
    findings = [one for one in hotwarp.json("analyze", "before")["findings"] if one["basis"] == "measured"]
    assert [one["fix"] for one in findings] == [{"name": "block_size", "settings": {"threads": 512}}] * (width != "256")
    for one in findings:
        assert (
            one["saving_per_step_ns"] == pytest.approx(200_000, rel=0.02) and "= 512 in place of 256" in one["action"]
        )


def test_the_new_kernel_is_diagnosed_on_request(project, hotwarp):
    project.record()
    (kernel,) = project.replay("--set", "NS=1000,2000", "--diagnose", FAKE_COMPUTE_SANITIZER="overrun")["kernels"]
    diagnosis = kernel["diagnosis"]
    assert diagnosis["variant"] == "NS=1000" and diagnosis["findings"][0]["action"] and diagnosis["memory_errors"]
    assert not list(project.recordings.glob("*/.*")) and (project.talk / "starts").read_text() == "..."


def test_the_fields_of_a_struct_are_named_and_typed_from_debug_information(project):
    source = KERNEL.replace("float* y, int n) {", "Mesh mesh, int n) {\n  auto* y = &mesh.cells.ids->id;")
    types = "struct Cell { short id, kind[3]; };\nstruct Mesh { struct { Cell* ids; } cells; };\n"
    (project.folder / "scale.cu").write_text(types + source)
    project.record(SYMBOL="_Z5scalePKf4Meshi")
    words = "nvcc", "-g", "-O3", "-shared", "-cudart", "none", "-Xcompiler", "-fPIC", "scale.cu", "-o", "host"
    subprocess.run(words, cwd=project.folder, check=True)
    (file,) = project.recordings.glob("*/recording.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"program": str(project.folder / "host")}))
    text = project.variants("--set", "FACTOR=2.0000003")["FACTOR=2.0000003"]["results_text"]
    assert text.startswith("`mesh.cells.ids` is 1, not 0, at element 0")


TRITON = """
import no_gpu, triton, triton.language as tl
@triton.jit
def scale(x, ONE: tl.constexpr, y, n):
    tl.device_print("FAKE 2 400000 0 none ", tl.load(x + n) + tl.load(y))
tensor = triton.runtime.jit.MockTensor(tl.float32)
open("scale.cubin", "wb").write(scale.warmup(tensor, 1, tensor, 7, grid=(1,), num_warps=8).asm["cubin"])
"""


def test_a_triton_kernel_is_edited_and_swept_without_running_its_script(project, hotwarp):
    (project.folder / "no_gpu.py").write_text(FILES["no_gpu.py"])
    script = project.folder / project.program(TRITON + PROGRAM)[-1]
    variables = {"SYMBOL": "scale", "TRITON_CACHE_DIR": str(project.talk)}
    hotwarp("profile", "--no-accesses", "--output", "before", "--", PYTHON, script, env=project.env | variables)
    variants = project.variants("--set", "num_warps=8,16", "--set", "ONE=1")
    assert [one["outcome"] for one in variants.values()] == ["no_effect", "faster"]
    script.write_text(script.read_text().replace("FAKE 2", "FAKE 3"))
    assert project.variants()["edited"]["results_text"].startswith("`y` is ")
    assert "num_stages" in project.variants("--set", "typo=1")["edited, typo=1"]["reason"]
    assert len((project.talk / "starts").read_text()) <= 3


def test_a_launcher_is_compiled_with_its_host_code(project):
    project.record()
    launcher = '#include "scale.cu"\nvoid hotwarp_launch(const float* x, float* y{}) {{ scale<<<1, 1>>>(x, y, n); }}'
    (project.folder / "typo.cu").write_text(launcher.format(""))
    (project.folder / "wide.cu").write_text(launcher.format(", long n"))
    variants = project.variants("--with", "typo.cu", "--with", "wide.cu")
    assert '"n" is undefined' in variants["typo.cu"]["reason"]
    assert "launcher's parameters are not those" in variants["wide.cu"]["reason"]

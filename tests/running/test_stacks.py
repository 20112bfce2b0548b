"""The real tracer reads the stacks of real interpreters and compilers, over a made-up GPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from machine import Machine, warned

ROOT = Path(__file__).resolve().parents[2]
INTERPRETERS = [Path(sys.executable), *sorted(ROOT.glob("build/pythons/*/bin/python"))]

# Lines count from 5, after the prelude and the blank line. The long function has a line table of several entries.
PYTHON = (
    """
    class Löser:
        def relax(self):
            launch(DIFFUSE, 400_000)
    def batches():
        while True:
            yield launch(SOURCES, 200_000)
    def prepare():
        end = time.perf_counter() + 0.02
        while time.perf_counter() < end: pass
    def step(source):
        next(source)
        Löser().relax()
"""
    + "        x = 1\n" * 300
    + """\
        launch(PROBES,
               100_000)
        wait()
        prepare()
    start()
    source = batches()
    for _ in range(12): step(source)
"""
)


@pytest.fixture
def machine(hotwarp):
    return Machine(hotwarp).use_real_time()


def profile(machine, *command):
    words = "profile", "--timeline-only", "--format", "json", "--", *command
    return json.loads(machine.hotwarp(*words, env=machine.env).stdout)


def own_lines(analysis):
    return {(row["line"], row["function"].split(".")[-1]): row for row in analysis["lines"]}


@pytest.mark.parametrize("python", INTERPRETERS, ids=lambda path: path.parts[-3])
def test_lines_of_each_interpreter(machine, python):
    library = machine.folder / "site-packages"  # Or the stand-in's own lines would be the user's.
    library.mkdir()
    (library / "gpu.py").write_text((ROOT / "tests/fakes/gpu.py").read_text())
    machine.env["PYTHONPATH"] = str(library)
    analysis = profile(machine, python, *machine.program(PYTHON)[1:])
    lines, steps = own_lines(analysis), analysis["steady_state"]["steps"]
    assert lines[7, "relax"]["gpu_ns"] == 400_000 * steps
    assert lines[7, "relax"]["text"] == "launch(DIFFUSE, 400_000)"
    assert lines[10, "batches"]["gpu_ns"] == 200_000 * steps
    assert lines[317, "step"]["gpu_ns"] == 100_000 * steps
    finding = analysis["findings"][0]
    assert (finding["cause"], finding["source"]["line"], finding["source"]["function"]) == ("host_bound", 13, "prepare")


def test_the_layouts_are_those_of_the_interpreters_headers():
    command = [sys.executable, ROOT / "tools/python_layouts.py", *INTERPRETERS]
    rows = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    assert len(rows) > 1 and set(rows) <= set(
        (ROOT / "inject/tracer/stacks/python_layouts.inc").read_text().splitlines()
    )


CPP = """\
#include <chrono>
extern "C" { void fake_start(); void fake_launch(const char*, int, int, int); void fake_synchronize(); }
namespace solver {
[[gnu::always_inline]] inline void sweep() {
  fake_launch("relax", 65536, 256, 300000);
}
[[gnu::noinline]] void assemble() {
  for (volatile long i = 0; i < 20000000; i = i + 1) {}
}
[[gnu::noinline]] void step() {
  sweep();
  fake_synchronize();
  assemble();
  asm("");
}
}
int main() { fake_start(); for (int i = 0; i < 10; ++i) solver::step(); }
"""
FORTRAN = """\
module solver
  use iso_c_binding
  interface
    subroutine fake_start() bind(c)
    end subroutine
    subroutine fake_launch(name, grid, block, ns) bind(c)
      import
      character(kind=c_char) :: name(*)
      integer(c_int), value :: grid, block, ns
    end subroutine
  end interface
contains
  subroutine sweep()
    call fake_launch("relax" // c_null_char, 65536, 256, 300000)
  end subroutine
end module
program heat
  use solver
  call fake_start()
  do i = 1, 10
    call sweep()
  end do
end program
"""


def build(machine, compiler, name, source, *flags):
    (machine.folder / name).write_text(source)
    cupti = [machine.cupti, f"-Wl,-rpath,{machine.cupti.parent}"]
    subprocess.run([compiler, *flags, name, *cupti, "-o", "solver"], cwd=machine.folder, check=True)
    return "./solver"


def launching_line(analysis):
    row = max(analysis["lines"], key=lambda row: row["gpu_ns"])
    return Path(row["file"]).name, row["line"], row["function"]


def test_optimised_cpp_with_debug_information(machine):
    analysis = profile(machine, build(machine, "g++", "solver.cpp", CPP, "-O2", "-g"))
    assert launching_line(analysis) == ("solver.cpp", 5, "solver::sweep")
    source = analysis["findings"][0]["source"]
    assert (source["line"], source["function"]) == (8, "solver::assemble")
    assert source["text"].startswith("for (volatile long")


def test_an_openmp_region_has_its_function_and_its_inlined_calls(machine):
    region = CPP.replace("  sweep();\n", '  _Pragma("omp parallel num_threads(1)") { sweep(); asm(""); }\n')
    analysis = profile(machine, build(machine, "g++", "solver.cpp", region, "-O2", "-g", "-fopenmp"))
    assert launching_line(analysis) == ("solver.cpp", 5, "solver::sweep")
    analysis = profile(machine, build(machine, "g++", "solver.cpp", region, "-O2", "-fopenmp"))
    assert launching_line(analysis) == ("", 0, "solver::step")


def test_cpp_without_debug_information_gives_functions(machine):
    analysis = profile(machine, build(machine, "g++", "solver.cpp", CPP, "-O2"))
    assert launching_line(analysis) == ("", 0, "solver::step")
    assert analysis["findings"][0]["title"].endswith("in `solver::assemble`")


def test_a_stripped_program_is_still_diagnosed(machine):
    analysis = profile(machine, build(machine, "g++", "solver.cpp", CPP, "-O2", "-s"))
    assert analysis["lines"] == []
    assert analysis["findings"][0]["cause"] == "host_bound"


@pytest.mark.parametrize(("flags", "place"), [(["-g"], ("solver.f90", 14)), ([], ("", 0))])
def test_fortran(machine, flags, place):
    analysis = profile(machine, build(machine, "gfortran", "solver.f90", FORTRAN, *flags))
    assert launching_line(analysis) == (*place, "solver::sweep")


def test_a_result_shows_its_lines_when_the_program_is_gone(machine):
    machine.hotwarp(
        "profile", "--output", "result", "--", build(machine, "g++", "solver.cpp", CPP, "-g"), env=machine.env
    )
    for name in ("solver", "solver.cpp"):
        (machine.folder / name).unlink()
    assert 'fake_launch("relax"' in machine.hotwarp("analyze", "result", "--detail").stdout


def test_an_unknown_interpreter_costs_only_its_lines(machine):
    source = CPP + 'extern "C" const char* Py_GetVersion() { return "3.99.0 (main)"; }\n'
    analysis = profile(machine, build(machine, "g++", "solver.cpp", source, "-rdynamic"))
    assert warned(analysis, "this Python (3.99.0) cannot be read")
    assert analysis["kernels"][0]["launches"] == 10


@pytest.mark.parametrize(
    ("library", "notice"), [("libtorch_cpu.so", "has no source lines"), ("libtorch_python.so", "shapes, FLOPs")]
)
def test_an_unknown_pytorch_costs_only_its_detail(machine, library, notice):
    compiling = ["cc", "-shared", f"-Wl,-soname,{library}", "-x", "c", "/dev/null", "-o", library]
    subprocess.run(compiling, cwd=machine.folder, check=True)
    (machine.folder / "torch").mkdir()
    (machine.folder / "torch/__init__.py").write_text("from gpu import launch\ndef add(): launch('add', 5000)\n")
    program = f"""
        import ctypes, torch
        ctypes.CDLL("./{library}")
        start()
        for step in range(400):
            torch.add()
            launch(DIFFUSE, 5000)
            wait()
            time.sleep(0.005)
    """
    analysis = machine.profile(program, "--timeline-only")
    assert warned(analysis, notice)
    assert [kernel["launches"] for kernel in analysis["kernels"]] == [400, 400]

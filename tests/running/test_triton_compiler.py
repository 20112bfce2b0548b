"""Notes kernels that real Triton compiles without a GPU, and compiles edits of them as `hotwarp replay` does."""

import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
HOOK = ROOT / "inject/switches"
PYTHON = os.environ.get("HOTWARP_TRITON_PYTHON", ROOT / "build/triton/bin/python")

FILES = {
    "no_gpu.py": """
import types, triton
from triton.backends.compiler import GPUTarget
triton.runtime.driver.set_active(types.SimpleNamespace(
    get_current_target=lambda: GPUTarget("cuda", 90, 32), get_current_device=int, get_current_stream=int,
    get_benchmarker=int))
""",
    "layers/__init__.py": "open('ran', 'w')\nfrom .functions import square\n",
    "layers/sizes.py": "import os\nopen('ran', 'w')\nSHIFT = int(os.environ['SHIFT'])\n",
    "layers/functions.py": """
import triton, triton.language as tl
from . import sizes
open('ran', 'w')
if sizes.SHIFT:
    try:
        from triton.language.no_such_module import sqrt
    except ImportError:
        from triton.language.math import sqrt

    @triton.jit
    def square(x):
        return x * x + sqrt(x)
else:
    @triton.jit
    def square(x):
        return x

OFFSET = tl.constexpr(sizes.SHIFT + 1)

@triton.jit
def shift(x):
    return x + OFFSET
""",
    "train.py": """
import math, os
import no_gpu, triton, triton.language as tl
import layers.functions
from layers import square
open('ran', 'w')

size = 3
SCALE: tl.constexpr = tl.constexpr(math.sqrt(triton.next_power_of_2(size)))
size = 100
FLOOR = tl.constexpr(float(os.environ["SHIFT"]))
FIVE = tl.constexpr(5)
@triton.autotune([triton.Config({"BLOCK": 256}, num_warps=2)], key=[])
@triton.heuristics({"KIND": lambda _: "sum"})
@triton.jit
def rows(x, y, bias, n, stride, TYPE: tl.constexpr, ACT: tl.constexpr, RANGE: tl.constexpr, KIND: tl.constexpr,
         BLOCK: tl.constexpr, GAIN: tl.constexpr = FIVE):
    at = tl.arange(0, BLOCK) * stride
    v = ACT(tl.load(x + at, at < n)) * SCALE + FLOOR
    v = tl.minimum(layers.functions.shift(v), RANGE[1]) * GAIN
    if bias is None and KIND == "sum":
        v += tl.sum(v)
    tl.store(y + at, v.to(TYPE))

def make(step):
    from triton import language

    class Kernels:
        @triton.jit
        def fill(x, BLOCK: language.constexpr):
            language.store(x + language.arange(0, BLOCK), step)
    return Kernels.fill

x = triton.runtime.jit.MockTensor(tl.float32)
rows.run(x, x, None, 1024, 1, tl.float16, square, (0, math.inf), grid=(1,), warmup=True)
make(tl.constexpr(7)).warmup(x, 64, grid=(1,))
print("trained")
""",
}


def machine_code(cubin):
    data = cubin.read_bytes()
    table, size, count = struct.unpack_from("<Q10xHH", data, 0x28)
    sections = [struct.unpack_from("<8xQ8xQQ", data, table + size * index) for index in range(count)]
    code = [data[start : start + length] for flags, start, length in sections if flags & 4]
    assert code
    return code


def train(folder, notes, script="train.py"):
    hook = {"PYTHONPATH": str(HOOK), "HOTWARP_TRITON": str(notes), "PYTHONDONTWRITEBYTECODE": "1"}
    env = {**os.environ, **hook, "TRITON_CACHE_DIR": str(folder.parent / "cache"), "SHIFT": "2"}
    env["TRITON_DEFAULT_FP_FUSION"] = "1"  # Triton 3.9 warns without it.
    done = subprocess.run([PYTHON, script], cwd=folder, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "trained\n", "")
    (folder / "ran").unlink()
    return {json.loads(path.read_text())["symbol"]: path for path in notes.glob("*.json")}


class Project:
    def __init__(self, root):
        self.root, self.folder, self.out = root, root / "project", root / "out/new.cubin"
        (root / "notes").mkdir()
        self.reset()
        self.notes = train(self.folder, root / "notes")

    def reset(self):
        for folder in self.folder, self.out.parent:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        (self.folder / "layers").mkdir()
        for name, text in FILES.items():
            (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def compile(self, *settings, kernel="rows", file="train.py", status=0):
        before = set(self.root.rglob("*"))
        command = [PYTHON, HOOK / "hotwarp_triton.py", self.notes[kernel], file, self.out, *settings]
        env = {"HOME": str(self.root), "PATH": os.environ["PATH"]}
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert set(self.root.rglob("*")) - before <= ({self.out} if status == 0 else set())
        return (done.stderr if status else done.stdout).rstrip("\n")

    def is_as_noted(self, kernel="rows"):
        return machine_code(self.out) == machine_code(self.notes[kernel].with_suffix(".cubin"))


@pytest.fixture(scope="module")
def noted(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("triton"))


@pytest.fixture
def project(noted):
    noted.reset()
    return noted


def test_a_note_is_strict_json_that_names_the_source(project):
    note = json.loads(project.notes["rows"].read_text(), parse_constant=pytest.fail)
    assert (note["schema"], note["file"]) == ("hotwarp.triton/1", str(project.folder / "train.py"))
    assert Path(note["python"]).samefile(PYTHON)
    assert sorted(path.suffix for path in (project.root / "notes").iterdir()) == [".cubin"] * 2 + [".json"] * 2


def test_cached_kernels_are_noted_but_not_those_of_inductor(project, tmp_path):
    project.edit("train.py", "make(tl.c", "__name__ = 'torch._inductor.runtime.compile_tasks.c5x'\nmake(tl.c")
    assert train(project.folder, tmp_path) == {"rows": tmp_path / project.notes["rows"].name}


def test_a_failure_to_note_leaves_the_program_alone(project, tmp_path):
    assert train(project.folder, tmp_path / "gone") == {}


@pytest.mark.parametrize(("kernel", "launch"), [("rows", "64 8"), ("fill", "128 0")])
def test_an_unedited_file_gives_the_noted_code_without_running(project, kernel, launch):
    assert project.compile(kernel=kernel) == f"hotwarp-triton: {kernel} {launch}"
    assert project.is_as_noted(kernel)


@pytest.mark.parametrize(
    "edit",
    [
        ("train.py", "size = 3", "size = 30"),
        ("train.py", "= FIVE", "= FIVE + 1"),
        ("layers/functions.py", "x * x", "x"),
    ],
    ids=["constant", "default", "helper"],
)
def test_an_edit_gives_what_the_program_would_compile(project, tmp_path, edit):
    project.edit(*edit)
    project.compile()
    assert not project.is_as_noted()
    if edit[0] != "train.py":
        assert machine_code(project.out) == machine_code(train(project.folder, tmp_path)["rows"].with_suffix(".cubin"))


def test_settings_reach_options_and_parameters(project):
    assert project.compile("num_warps=8", "KIND=plain", "TYPE=tl.bfloat16") == "hotwarp-triton: rows 256 0"


def test_another_file_may_name_its_kernel_otherwise_and_add_a_constexpr(project):
    (project.folder / "other.py").write_text(
        "from triton import jit, language as tl\n"
        "@jit\ndef put(x, v): tl.store(x, v)\n"
        "@jit\ndef set_all(x, VALUE: tl.constexpr, BLOCK: tl.constexpr): put(x + tl.arange(0, BLOCK), VALUE)\n"
    )
    assert "`VALUE` needs a default" in project.compile(kernel="fill", file="other.py", status=1)
    assert project.compile("VALUE=7", kernel="fill", file="other.py") == "hotwarp-triton: set_all 128 0"
    assert project.is_as_noted("fill")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("layers/functions.py", "x * x", "tl.arange(0, 3)"), "functions.py:13: arange's range must be a power of 2"),
        (("train.py", "size = 100", "size = ="), "train.py:10: invalid syntax"),
        (("train.py", "float(os", "2 * float(os"), "train.py:19: `FLOOR` cannot be computed without running"),
        (("train.py", "math.sqrt(", "open('ran', 'w') and math.sqrt("), "train.py:19: `SCALE` cannot be computed"),
        (("train.py", "n, stride,", "stride, n,"), "must stay (x, y, bias, n, stride), but are (x, y, bias, stride"),
    ],
)
def test_a_bad_edit_is_explained_in_one_line(project, edit, message):
    project.edit(*edit)
    said = project.compile(status=1)
    assert said.startswith("error: ") and message in said and "\n" not in said


@pytest.mark.parametrize(
    ("setting", "message"), [("BLOCKS=8", "which are BLOCK, "), ("num_ctas=2", "the cluster must stay [1, 1, 1]")]
)
def test_a_bad_setting_is_refused(project, setting, message):
    assert message in project.compile(setting, kernel="fill", status=1)

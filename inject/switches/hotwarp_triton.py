"""Notes how a program's Triton kernels were compiled, and later compiles an edited one in the same way.

    python hotwarp_triton.py NOTE.json FILE OUT.cubin [NAME=VALUE ...]

FILE is often a whole training script, so neither it nor what it imports is ever run. Each name that the kernel uses is
traced to the statement that binds it. Where that statement is not harmless, the name keeps its value from the program.
"""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import copy
import functools
import importlib
import importlib.machinery
import importlib.util
import json
import linecache
import math
import os
import re
import sys
import tempfile
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

IMPORTED = ("triton", "math")  # All other modules are only parsed.
PURE = re.compile(
    r"(math|triton\.language|triton\.experimental\.gluon\.language)\..*|triton\.(cdiv|next_power_of_2)$"
    r"|builtins\.(abs|all|any|bool|dict|divmod|float|int|len|list|max|min|pow|range|round|sorted|str|sum|tuple)$"
)
ASSIGNMENTS = ast.Assign, ast.AnnAssign, ast.AugAssign
NEEDS_THE_PROGRAM = "cannot be computed without running the program"
JIT = re.compile(r"([\w.]+\.)?(jit|constexpr_function)($|\()")
# What bears on the code, besides the variables in the key of Triton's cache.
VARIABLES = re.compile(r"TRITON_(PTXAS\w*_PATH|ALLOW_NON_CONSTEXPR_GLOBALS|F32_DEFAULT)|DISABLE_PTXAS_OPT")


def start(compiler: Any, folder: str) -> None:
    make = compiler.CompiledKernel.__init__

    @functools.wraps(make)
    def make_and_note(kernel: Any, *args: Any, **keywords: Any) -> None:
        make(kernel, *args, **keywords)
        with contextlib.suppress(Exception):
            path = Path(folder, kernel.hash + ".json")
            if path.exists() or kernel.src.fn.__module__.startswith("torch._inductor."):
                return
            files = {".cubin": kernel.asm["cubin"], ".json": json.dumps(describe(compiler, kernel)).encode()}
            for suffix, data in files.items():
                draft = path.with_suffix(f".{os.getpid()}")  # Each rank compiles the same kernels.
                draft.write_bytes(data)
                draft.replace(path.with_suffix(suffix))

    compiler.CompiledKernel.__init__ = make_and_note


def describe(compiler: Any, kernel: Any) -> dict[str, Any]:
    triton, source, metadata = sys.modules["triton"], kernel.src, kernel.metadata._asdict()
    tl, jit = triton.language, sys.modules["triton.runtime.jit"]
    modules: dict[str, Any] = {}
    seen = set()

    def note_module(space: dict[str, Any], file: str, names: tuple[str, ...]) -> None:
        if (id(space), names) in seen:
            return
        seen.add((id(space), names))
        module = modules.setdefault(space["__name__"], {"file": os.path.abspath(file), "values": {}})
        module.update(package=space.get("__package__"), source="".join(linecache.getlines(file)))
        for name, value in list(space.items()):
            # An edit may use another number. Other strings could be secrets.
            if name in names or issubclass(type(value), (int, float, tl.constexpr, tl.dtype)):
                module["values"][name] = encode(value, names)

    def encode(value: Any, attributes: tuple[str, ...] = ()) -> Any:
        """What cannot be noted becomes {}."""
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, (int, float, str)):
            return value
        if isinstance(value, (tuple, list)):
            return {"tuple": [encode(item) for item in value], "fields": getattr(value, "_fields", None)}
        if isinstance(value, tl.constexpr):
            return {"constexpr": encode(value.value)}
        if isinstance(value, tl.dtype):  # Kernels compare types with `is`.
            return next(({"module": tl.__name__, "name": k} for k, v in vars(tl).items() if v is value), {})
        if isinstance(value, types.ModuleType):
            if not is_imported(value.__name__) and (vars(value).get("__file__") or "").endswith(".py"):
                note_module(vars(value), str(value.__file__), attributes)
            return {"module": value.__name__}
        if is_imported(getattr(value, "__module__", None) or "") and hasattr(value, "__name__"):
            return {"module": value.__module__, "name": value.__name__}
        if not isinstance(value, getattr(jit, "JITCallable", jit.JITFunction)):  # Older Tritons have only the second.
            return {}
        function, code = value.fn, value.fn.__code__
        note_module(function.__globals__, code.co_filename, code.co_names)
        cells = zip(code.co_freevars, function.__closure__ or ())
        closure = {name: encode(cell.cell_contents, code.co_names) for name, cell in cells}
        place = {"module": function.__globals__["__name__"], "line": code.co_firstlineno}
        return {"function": function.__qualname__, "closure": closure, **place}

    if asked := re.search(r'"ttg.num-warps" = (\d+)', kernel.asm.get("ttgir", "")):
        metadata["num_warps"] = int(asked[1])  # Without those that warp specialisation added.
    options = vars(compiler.make_backend(metadata["target"]).parse_options(metadata))
    variables = {name: value for name, value in os.environ.items() if VARIABLES.fullmatch(name)}
    variables.update(compiler.get_cache_invalidating_env_vars())
    parameters = {
        one.name: {
            "type": encode(source.signature.get(one.name, "constexpr")),
            "constants": [[path[1:], encode(value)] for path, value in source.constants.items() if path[0] == one.num],
            "attributes": [[path[1:], value] for path, value in source.attrs.items() if path[0] == one.num],
            "default": encode(one.default),
        }
        for one in source.fn.params
    }
    return {
        "schema": "hotwarp.triton/1",
        "python": sys.executable,
        "file": os.path.abspath(source.fn.fn.__code__.co_filename),
        "symbol": kernel.name,
        "triton": str(Path(triton.__path__[0]).parent),
        "path": [os.path.abspath(folder) for folder in sys.path],
        "environment": {name: value for name, value in variables.items() if "DUMP" not in name},
        "target": vars(metadata["target"]),
        "options": {name: encode(value) for name, value in options.items()},
        "cluster": cluster(kernel),
        "runtime_parameters": runtime_parameters(source.fn),
        "parameters": parameters,
        "source": encode(type(source)),
        "kernel": encode(source.fn),
        "modules": modules,
    }


def is_imported(module: str) -> bool:
    return module.partition(".")[0] in IMPORTED


def cluster(kernel: Any) -> list[int]:
    return list(getattr(kernel.metadata, "cluster_dims", (kernel.metadata.num_ctas, 1, 1)))


def runtime_parameters(function: Any) -> str:
    parameters = (one for one in function.params if not one.is_constexpr)
    return ", ".join(f"{one.name}: {one.annotation_type}".strip(": ") for one in parameters)


class Unknown(AttributeError):
    """Only the program could compute it. Triton probes modules with getattr, hence the base."""


def names(node: ast.AST, use: type = ast.Load) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, use)}


def bindings(node: Any) -> Iterator[tuple[str, Any]]:
    """The names that a module or function binds or alters, each with the statement that does so."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield child.name, child
            yield from ((name, child) for one in ast.walk(child) if isinstance(one, ast.Global) for name in one.names)
        elif isinstance(child, (ast.Import, ast.ImportFrom)):
            for one in child.names:
                single = copy.copy(child)
                single.names = [one]
                yield one.asname or one.name.partition(".")[0], single
        elif isinstance(child, ast.arg):
            yield child.arg, child
        elif isinstance(getattr(child, "ctx", None), ast.Store):
            yield from ((name, node) for name in names(child, ast.Store) or names(getattr(child, "value", child)))
        elif not isinstance(child, ast.expr):
            yield from bindings(child)


def functions(node: Any, prefix: str = "", outer: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
    """Each with its qualified name and the functions around it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield prefix + child.name, child, outer
            yield from functions(child, f"{prefix}{child.name}.<locals>.", (*outer, child))
        elif not isinstance(child, ast.expr):
            yield from functions(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix, outer)


def jit_decorator(node: Any) -> Any:
    decorators = getattr(node, "decorator_list", [])
    return next((one for one in decorators if JIT.match(ast.unparse(one))), None)


class Scope:
    """A module or a function of the program: its syntax now, its syntax when it ran, and the values that it had."""

    def __init__(self, program: Program, module: Any, now: Any, then: Any, noted: Any, outer: Any = None) -> None:
        self.program, self.module, self.now, self.then = program, module, now, then
        self.noted, self.outer = noted, outer
        self.bound, self.was_bound = list(bindings(now)), list(bindings(then))
        self.defined: dict[Any, Any] = {}
        self.importing: set[tuple[Any, str]] = set()

    def value(self, name: str, before: float = math.inf) -> Any:
        statements = [node for key, node in self.bound if key == name]
        if not statements and self.outer:
            return self.outer.value(name)
        earlier = [node for node in statements if getattr(node, "lineno", 0) < before]
        is_altered = any(getattr(node, "name", name) != name for node in statements)  # Through `global`, at any time.
        is_certain = not is_altered and earlier and (len(earlier) == 1 or self.is_unconditional(earlier[-1]))
        for node in earlier[-1:] if is_certain else [node for key, node in self.bound if key == "*" and not statements]:
            with contextlib.suppress(Unknown):
                return self.run(node, name)
        with contextlib.suppress(Unknown):
            if name in self.noted and (is_altered or earlier == statements) and self.is_unedited(name, set()):
                return self.program.decode(self.noted[name], name)
        for node in earlier:  # Of the alternatives under an `if` or a `try`, the first that works.
            with contextlib.suppress(Unknown):
                if isinstance(node, (ast.Import, ast.ImportFrom)) or jit_decorator(node):
                    return self.run(node, name)
        raise Unknown(f"`{name}` " + (NEEDS_THE_PROGRAM if statements else "is not defined"))

    def is_unconditional(self, node: Any) -> bool:
        return any(one.lineno == getattr(node, "lineno", 0) and type(one) is type(node) for one in self.now.body)

    def is_unedited(self, name: str, seen: set[str]) -> bool:
        """A noted value would hide an edit of the assignments that lead to it."""
        seen.add(name)
        now, then = (
            [node for key, node in bound if key == name and isinstance(node, ASSIGNMENTS)]
            for bound in (self.bound, self.was_bound)
        )
        inputs = {one for node in now for one in names(node)} - seen
        return [*map(ast.dump, now)] == [*map(ast.dump, then)] and all(self.is_unedited(one, seen) for one in inputs)

    def run(self, node: Any, name: str) -> Any:
        if isinstance(node, ast.Import):
            module = self.program.load(node.names[0].name)
            return module if node.names[0].asname else self.program.load(name)
        if isinstance(node, ast.ImportFrom) and (node, name) not in self.importing:
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), self.module.__package__)
            member = node.names[0].name.replace("*", name)
            self.importing.add((node, name))  # Imports can be circular.
            try:
                return getattr(self.program.load(origin), member)
            except AttributeError:
                return self.program.load(f"{origin}.{member}")
            finally:
                self.importing.remove((node, name))
        for target in getattr(node, "targets", [node.target] if isinstance(node, ast.AnnAssign) else []):
            unpacked = [ast.unparse(one) for one in getattr(target, "elts", [])]
            if ast.unparse(target) == name and node.value:
                return self.evaluate(node.value, node.lineno)
            if name in unpacked and not any("*" in one for one in unpacked):
                return self.evaluate(node.value, node.lineno)[unpacked.index(name)]
        if jit_decorator(node):
            return self.define(node)
        raise Unknown(name)

    def evaluate(self, node: Any, line: int) -> Any:
        own = names(node, ast.Store) | (vars(builtins).keys() - dict(self.bound))
        space = {name: self.value(name, line) for name in names(node) - own}
        space["__builtins__"] = {name: one for name, one in vars(builtins).items() if PURE.match(f"builtins.{name}")}
        try:
            for call in reversed([one for one in ast.walk(node) if isinstance(one, ast.Call)]):  # The inner ones first.
                callee = eval(ast.unparse(call.func), space)
                if not PURE.match(f"{callee.__module__}.{callee.__name__}"):
                    raise Unknown(callee)
            return eval(ast.unparse(node), space)
        except (AttributeError, LookupError, NameError, TypeError) as error:
            raise Unknown(f"`{ast.unparse(node)}` {NEEDS_THE_PROGRAM}") from error

    def define(self, node: Any) -> Any:
        if node in self.defined:
            return self.defined[node]
        bare = copy.deepcopy(node)  # Without all that a `def` evaluates.
        bare.decorator_list, bare.args.defaults, bare.args.kw_defaults = [], [], [None] * len(node.args.kwonlyargs)
        parameters = [one for one in ast.walk(node.args) if isinstance(one, ast.arg)]
        space: dict[str, Any] = {"__name__": self.module.__name__}
        exec(compile(ast.Module([bare], []), self.module.__file__, "exec"), space)  # It inherits textual annotations.
        function = space.pop(node.name)
        function.__defaults__ = tuple(self.evaluate(one, node.lineno) for one in node.args.defaults)
        for one in parameters:
            with contextlib.suppress(Unknown):
                if one.annotation:
                    function.__annotations__[one.arg] = self.evaluate(one.annotation, node.lineno)

        decorator = jit_decorator(node)
        jit = (
            self.evaluate(getattr(decorator, "func", decorator), node.lineno) if decorator else self.program.triton.jit
        )
        keywords = [one for one in getattr(decorator, "keywords", []) if one.arg in ("noinline", "debug")]
        result = jit(function, **{one.arg: self.evaluate(one.value, node.lineno) for one in keywords})
        self.defined[node] = result
        self.program.places[result.src] = self.module.__file__, node.lineno

        body = ast.Module(node.body, [])
        local = names(body, ast.Store) | {one.arg for one in parameters}
        for name in sorted(names(body) - local | names(node.args)):  # Triton evaluates the defaults again.
            try:
                space[name] = self.value(name)
            except Unknown as reason:  # It may be a builtin, or in a branch that is not compiled.
                self.program.missing[name] = str(reason)
        return result


class Program:
    def __init__(self, note: Any, file: str) -> None:
        self.note, self.triton = note, importlib.import_module("triton")
        self.files = {name: module["file"] for name, module in note["modules"].items()}
        self.files[note["kernel"]["module"]] = file
        self.path = [*note["path"], os.path.dirname(file)]
        self.scopes: dict[str, Scope] = {}
        self.places: dict[str, tuple[str, int]] = {}
        self.missing: dict[str, str] = {}

    def find(self, name: str) -> Any:
        package, _, last = name.rpartition(".")
        folders = self.find(package).submodule_search_locations if package else self.path
        spec = importlib.machinery.PathFinder.find_spec(last, list(folders or []))
        if not spec and not package and name not in sys.modules:
            spec = importlib.util.find_spec(name)  # An editable installation has its own finder.
        if not spec:
            raise Unknown(f"there is no module `{name}`")
        return spec

    def load(self, name: str) -> Any:
        """One of the program's modules finds each attribute when it is asked for."""
        if is_imported(name):
            try:
                return importlib.import_module(name)
            except ImportError as error:
                raise Unknown(error) from None
        if name not in self.scopes:
            module, noted = types.ModuleType(name), self.note["modules"].get(name)
            file = module.__file__ = self.files.get(name) or self.find(name).origin or ""
            is_package = file.endswith("__init__.py")
            module.__package__ = noted["package"] if noted else name if is_package else name.rpartition(".")[0]
            now = ast.parse(Path(file).read_bytes() if noted or file.endswith(".py") else "", file)
            then, values = (ast.parse(noted["source"]), noted["values"]) if noted else (now, {})
            self.scopes[name] = Scope(self, module, now, then, values)
            vars(module)["__getattr__"] = functools.partial(self.member, name)
        return self.scopes[name].module

    def member(self, module: str, name: str) -> Any:
        try:
            return self.scopes[module].value(name)
        except Unknown:
            with contextlib.suppress(Unknown):
                return self.load(f"{module}.{name}")
            raise

    def decode(self, value: Any, name: str) -> Any:
        if not isinstance(value, dict):
            return value
        if "float" in value:
            return float(value["float"])
        if "constexpr" in value:
            return self.triton.language.constexpr(self.decode(value["constexpr"], name))
        if "tuple" in value:
            items = tuple(self.decode(item, name) for item in value["tuple"])
            return collections.namedtuple("Fields", value["fields"])(*items) if value["fields"] else items
        if "function" in value:
            return self.function(value)
        if "module" in value:
            module = self.load(value["module"])
            return getattr(module, value["name"]) if "name" in value else module
        raise Unknown(f"`{name}` {NEEDS_THE_PROGRAM}")

    def function(self, noted: Any, is_kernel: bool = False) -> Any:
        file, name = self.load(noted["module"]).__file__, noted["function"]
        scope = self.scopes[noted["module"]]
        now, last = list(functions(scope.now)), name.rpartition(".")[2]
        then = [one for one in functions(scope.then) if one[0] == name]
        # Alternatives under an `if` share a name. The noted line is that of the first decorator.
        index = sum(node.lineno < noted["line"] for _, node, _ in then)
        found = [one for one in now if one[0] == name][: index + 1] or [one for one in now if one[1].name == last]
        if not found and is_kernel:
            jitted = [one for one in now if jit_decorator(one[1])]
            found = [one for one in jitted if not any(one[1].name in names(other[1]) for other in jitted)]
            if len(found) > 1:
                raise ValueError(f"{file} has no `{last}`, but several: {', '.join(one[0] for one in found)}")
        if not found:
            raise Unknown(f"{file} has no `{last}`")
        _, node, outers = found[-1]
        for outer in outers:
            was = next((one for one in then[index][2] if one.name == outer.name), outer)
            scope = Scope(self, scope.module, outer, was, noted["closure"], scope)
        return scope.define(node)

    def compile(self, settings: dict[str, Any]) -> Any:
        note, compiler = self.note, self.triton.compiler.compiler
        target = compiler.GPUTarget(**note["target"])
        # A kernel may ask for its target, and the real driver would need PyTorch and a GPU.
        self.triton.runtime.driver.set_active(types.SimpleNamespace(get_current_target=lambda: target))
        function = self.function(note["kernel"], is_kernel=True)
        if (now := runtime_parameters(function)) != note["runtime_parameters"]:
            raise ValueError(f"the runtime parameters must stay ({note['runtime_parameters']}), but are ({now})")
        others = sorted(note["options"], key=lambda name: not name.startswith("num_"))  # The usual ones first.
        known = [one.name for one in function.params if one.is_constexpr] + others
        for name in settings.keys() - known:
            raise ValueError(f"`{name}` is not a constexpr parameter or an option, which are {', '.join(known)}")

        signature, constants, attributes = {}, {}, {}
        for one in function.params:
            noted = note["parameters"].get(one.name)
            signature[one.name] = "constexpr" if one.is_constexpr else self.decode(noted["type"], one.name)
            if one.name in settings and one.is_constexpr:
                constants[one.num,] = settings[one.name]
            elif one.is_constexpr and one.has_default and (not noted or noted["constants"] == [[[], noted["default"]]]):
                constants[one.num,] = one.default  # An edit of the default counts.
            elif noted:
                constants.update({(one.num, *path): self.decode(value, one.name) for path, value in noted["constants"]})
                attributes.update({(one.num, *path): value for path, value in noted["attributes"]})
            else:
                raise ValueError(f"the new parameter `{one.name}` needs a default or {one.name}=VALUE")
        options = {name: settings.get(name, self.decode(value, name)) for name, value in note["options"].items()}
        source = self.decode(note["source"], "source")(function, signature, constants, attributes)
        kernel = compiler.compile(source, target=target, options=options)
        if kernel.metadata.global_scratch_size:
            raise ValueError("the kernel needs global scratch memory, which a replay cannot give it")
        if cluster(kernel) != note["cluster"]:
            raise ValueError(f"the cluster must stay {note['cluster']}, but is {cluster(kernel)}")
        return kernel

    def explain(self, error: Any, printed: str) -> str:
        """Triton chains an error for each call. The last in the program's own files gives the place."""
        if found := re.search(r"^(.+:\d+):\d+: error: (.+)", printed, re.MULTILINE):  # A pass of MLIR only prints why.
            return f"{found[1]}: {found[2]}"
        place = reason = ""
        while error:
            if isinstance(error, SyntaxError):
                return f"{error.filename}:{error.lineno}: {error.msg}"
            if getattr(error, "src", None) in self.places and hasattr(error.node, "lineno"):
                file, line = self.places[error.src]
                place = f"{file}:{line + error.node.lineno - 1}: "
            reason = getattr(error, "error_message", str(error)) or reason or type(error).__name__
            error = None if isinstance(error, Unknown) else error.__cause__
        undefined = re.search(r"(\w+)'? is not defined", reason)
        return place + " ".join((self.missing.get(undefined[1], reason) if undefined else reason).split())


def literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return getattr(sys.modules["triton.language"], text[3:], text) if text.startswith("tl.") else text


@contextlib.contextmanager
def output_to(file: Path) -> Iterator[None]:
    saved = {number: os.dup(number) for number in (1, 2)}
    with file.open("wb") as log:
        for number in saved:
            os.dup2(log.fileno(), number)
    try:
        yield
    finally:
        sys.stdout.flush()
        for number, original in saved.items():
            os.dup2(original, number)


def main(note_file: str, file: str, out: str, *words: str) -> None:
    sys.dont_write_bytecode = True
    note = json.loads(Path(note_file).read_bytes())
    if note["triton"] not in sys.path:
        sys.path.insert(0, note["triton"])
    for name in [name for name in os.environ if name.startswith(("TRITON_", "MLIR_"))]:
        del os.environ[name]
    # A fresh cache, since its key leaves out some of what a kernel depends on.
    with tempfile.TemporaryDirectory(dir=Path(out).absolute().parent) as folder:
        os.environ.update(note["environment"], TRITON_CACHE_DIR=folder, TMPDIR=folder)
        program, log = Program(note, os.path.abspath(file)), Path(folder, "log")
        try:
            with output_to(log):  # A failing Triton prints whole modules.
                kernel = program.compile({word.partition("=")[0]: literal(word.partition("=")[2]) for word in words})
        except Exception as error:
            raise ValueError(program.explain(error, log.read_text(errors="replace"))) from None
    Path(out).write_bytes(kernel.asm["cubin"])
    print("hotwarp-triton:", kernel.name, 32 * kernel.metadata.num_warps, kernel.metadata.shared)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as failure:
        sys.exit(f"error: {failure}")

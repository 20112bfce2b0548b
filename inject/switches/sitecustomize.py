"""hotwarp has Python run this as it starts. It does nothing until the program imports PyTorch or Triton.

Every Python that the program starts runs it, so it imports next to nothing.
"""

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))


def load(name: str, folders: "list[str]") -> "Any":
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if not spec or not spec.loader:
        return None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def start_part(name: str, module: "Any") -> None:
    setting = os.environ.get(name.upper())
    part = None if setting is None or sys.version_info < (3, 9) else load(name, [HERE])
    if part:
        sys.modules[part.__name__] = part  # Dynamo looks for a function's module there.
        part.start(module, setting)


def start_torch(torch: "Any") -> None:
    if "HOTWARP_SEED" in os.environ:
        seed = int(os.environ["HOTWARP_SEED"]) + int(os.environ.get("RANK", "0"))
        importlib.import_module("random").seed(seed)
        torch.manual_seed(seed)
        if "numpy" in sys.modules:
            sys.modules["numpy"].random.seed(seed)
    start_part("hotwarp_switches", torch)
    start_part("hotwarp_first_steps", torch)
    start_part("hotwarp_memory", torch)


def start_triton(compiler: "Any") -> None:
    start_part("hotwarp_triton", compiler)


STARTS = {"torch": start_torch, "triton.compiler.compiler": start_triton}


class AwaitImports:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in STARTS:
            return None
        finders = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        spec: Any = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
        if not spec or not spec.loader:
            return spec
        execute = spec.loader.exec_module

        def execute_and_start(module: "Any") -> None:
            execute(module)
            if module.__name__ == name:  # A zip file's loader serves its other modules too.
                STARTS[name](module)

        spec.loader.exec_module = execute_and_start
        return spec


sys.meta_path.insert(0, AwaitImports())
sys.path[:] = [folder for folder in sys.path if folder != HERE]
load("sitecustomize", sys.path)  # The one that this hides.

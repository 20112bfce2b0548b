"""Made-up timelines in torch.profiler's format, which takes any name. Times are in microseconds."""

from __future__ import annotations

import json
from pathlib import Path

MARKUP = """</script><img src=x onerror="x"><!--&amp;'"""
Event = dict[str, object]


def event(category: str, name: str, start: float, duration: float, **args: int) -> Event:
    place = {"pid": 0, "tid": args["stream"]} if "stream" in args else {"pid": 5, "tid": 77}
    return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": duration, "args": args, **place}


def launch(kernel: str, start: float, duration: float, number: int, stream: int = 7) -> list[Event]:
    """A call, and a kernel that starts with it."""
    return [
        event("cuda_runtime", "cudaLaunchKernel", start, 5, correlation=number),
        event("kernel", kernel, start, duration, correlation=number, stream=stream, device=0),
    ]


def write_trace(path: Path, events: list[Event]) -> Path:
    path.write_text(json.dumps({"schemaVersion": 1, "traceEvents": events}))
    return path

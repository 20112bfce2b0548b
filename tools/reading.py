#!/usr/bin/env python3
"""Times `hotwarp analyze` on large inputs beside each peer and each floor, and prints the ratios.

Build first: ./dev build -DHOTWARP_TESTS=ON && cmake --build build --target bare_scan
Needs GNU time and zstd. A peer that is not on PATH (nsys, ncu) is left out. See docs/accuracy.md.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import grow

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
NSYS_TABLES = "cuda_api_sum,cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum,nvtx_kern_sum"


@dataclass(order=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.output = folder / "output"
        self.kernels = round(2_000_000 * options.scale)
        self.base: Cost | None = None

    def run_once(self, command: list[str]) -> Cost:
        # A child of Python would count Python's own memory in its peak; a child of GNU time does not.
        usage = self.folder / "usage"
        with self.output.open("wb") as output:
            start = time.perf_counter()
            timed = ["time", "--format", "%U %S %M", "--output", str(usage), *command]
            status = subprocess.call(timed, stdout=output, stderr=subprocess.STDOUT, cwd=self.folder)
            wall_s = time.perf_counter() - start
        if status != 0:
            sys.exit(f"{' '.join(command)} failed:\n{self.output.read_text()[-2000:]}")
        user_s, system_s, peak_kib = map(float, usage.read_text().split())
        return Cost(wall_s, user_s + system_s, peak_kib * 1024 / 1e6)

    def measure(self, label: str, *command: object, repeat: int | None = None, against: Cost | None = None) -> Cost:
        """The run with the median wall time. With `against`, which is hotwarp's cost, it also prints the ratio."""
        costs = sorted(self.run_once(list(map(str, command))) for _ in range(repeat or self.options.repeat))
        cost = costs[len(costs) // 2]
        figures = f"{cost.wall_s:8.3f} s {cost.cpu_s:8.2f} s CPU {cost.peak_mb:7.0f} MB"
        print(f"  {label:32}{figures}   {compare(against, cost) if against else ''}".rstrip(), flush=True)
        return cost

    def analyze(self, path: Path, kernels: int | None, label: str = "hotwarp analyze") -> Cost:
        cost = self.measure(label, self.options.hotwarp, "analyze", path, "--format", "json")
        read = sum(kernel["launches"] for kernel in json.loads(self.output.read_text())["kernels"])
        if kernels not in (None, read):
            sys.exit(f"{path.name} holds {kernels} kernels, and hotwarp counted {read}")
        return cost

    def peer(self, ours: Cost, label: str, tool: str, *arguments: object) -> None:
        if self.options.no_peers or not shutil.which(tool):
            print(f"  {label:32}left out")
        else:
            self.measure(label, tool, *arguments, repeat=1, against=ours)

    def floor(self, ours: Cost, path: Path, threads: int = 1) -> None:
        label = f"floor: bare scan, {threads} thread{'s' * (threads > 1)}"
        self.measure(label, self.options.bare_scan, path, threads, against=ours)

    def export(self, kernels: int) -> tuple[Path, int]:
        path = self.folder / f"trace-{kernels}.sqlite"
        if not path.exists():
            grow.grow_export(self.options.export, kernels, path)
        return path, grow.count_kernels(path)

    def against_base(self, cost: Cost) -> None:
        self.base = self.base or self.analyze(*self.export(self.kernels), "hotwarp on the first export")
        print(f"  {cost.wall_s / self.base.wall_s:.2f} times the first export's time")

    def case_export(self) -> None:
        path, kernels = self.export(self.kernels)
        heading(f"Nsight Systems export, {kernels:,} kernels", path)
        self.base = self.analyze(path, kernels)
        self.peer(self.base, "nsys stats", "nsys", "stats", "--report", NSYS_TABLES, path)
        for threads in sorted({1, cores()}):
            self.floor(self.base, path, threads)

    def case_tenfold(self) -> None:
        path, kernels = self.export(10 * self.kernels)
        heading(f"Ten times that, {kernels:,} kernels", path)
        cost = self.analyze(path, kernels)
        self.floor(cost, path, cores())
        path.unlink()
        self.against_base(cost)

    def case_ranges(self) -> None:
        plain, kernels = self.export(self.kernels)
        path = Path(shutil.copyfile(plain, self.folder / "ranges.sqlite"))
        grow.add_nested_ranges(path)
        heading(f"{5 * kernels:,} nested ranges over {kernels:,} kernels", path)
        cost = self.analyze(path, kernels)
        self.floor(cost, path, cores())
        path.unlink()
        self.against_base(cost)

    def case_report(self) -> None:
        path = self.folder / "counters.ncu-rep"
        turns = grow.grow_report(self.options.report, round(110e6 * self.options.scale), path)
        heading("Nsight Compute report", path)
        cost = self.analyze(path, None)
        self.peer(cost, "ncu --import --csv --page raw", "ncu", "--import", path, "--csv", "--page", "raw")
        self.floor(cost, path)
        compressed = self.options.report
        if turns > 1:
            compressed = self.folder / "counters.ncu-repz"
            subprocess.run(["zstd", "--quiet", path, "-o", compressed], check=True)
        heading("The same, compressed", compressed)
        cost = self.analyze(compressed, None)
        self.measure("floor: zstd -d, output dropped", "zstd", "-dq", compressed, "-o", os.devnull, against=cost)

    def case_pytorch(self) -> None:
        path = self.folder / "pytorch.json"
        kernels = grow.grow_pytorch_trace(self.options.pytorch, round(500e6 * self.options.scale), path)
        heading(f"PyTorch trace, {kernels:,} kernels", path)
        cost = self.analyze(path, kernels)
        # Exiting at once spares Python the seconds that it takes to free what it loaded.
        load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"
        self.peer(cost, "Python's json.load", sys.executable, "-c", load, path)
        self.floor(cost, path)
        path.unlink()

    def case_tracer(self) -> None:
        path = self.folder / "trace.hwtrace"
        kernels = grow.grow_tracer_file(self.options.export, self.kernels, path)
        heading(f"The tracer's own file, {kernels:,} kernels", path)
        cost = self.analyze(path, kernels)
        self.floor(cost, path)
        self.against_base(cost)

    def case_ranks(self) -> None:
        path, kernels = self.export(self.kernels // 10)
        heading(f"Ranks of {kernels:,} kernels each", path)
        job, summaries = self.folder / "job", self.folder / "summaries"
        job.mkdir()
        costs = {}
        for rank in range(64):
            os.link(path, job / f"rank{rank}.sqlite")
            if rank + 1 in (1, 8, 64):
                costs[rank + 1] = self.analyze(job, (rank + 1) * kernels, f"hotwarp analyze, {rank + 1} of them")
        time_ratio, memory_ratio = costs[64].wall_s / costs[8].wall_s, costs[64].peak_mb / costs[8].peak_mb
        print(f"  64 ranks take {time_ratio:.1f} times the time of 8, and {memory_ratio:.2f} times the memory")
        self.measure("hotwarp reduce, all 64", self.options.hotwarp, "reduce", job, "--output", summaries, repeat=1)
        self.analyze(summaries, 64 * kernels, "hotwarp analyze, 64 summaries")
        print(f"  a summary is {next(summaries.iterdir()).stat().st_size / 1e3:.0f} kB")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def heading(title: str, path: Path) -> None:
    os.sync()  # Writing the new file back would take a core from the runs.
    subprocess.run(["cat", path], stdout=subprocess.DEVNULL, check=True)  # So that no run waits for the disk.
    print(f"\n{title}, {path.stat().st_size / 1e6:,.0f} MB (load {os.getloadavg()[0]:.1f})", flush=True)


def compare(ours: Cost, other: Cost) -> str:
    if ours.wall_s < other.wall_s:
        return f"hotwarp is {other.wall_s / ours.wall_s:.1f} times faster"
    return f"hotwarp takes {ours.wall_s / other.wall_s:.2f} times as long"


def main() -> None:
    cases = [name.removeprefix("case_") for name in vars(Bench) if name.startswith("case_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)

    def add_path(flag: str, default: Path, text: str) -> None:
        parser.add_argument(flag, type=lambda path: Path(path).resolve(), default=default, help=text)

    parser.add_argument("--only", nargs="+", choices=cases, default=cases, help="which cases to run")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of every input")
    parser.add_argument("--repeat", type=int, default=5, help="runs of hotwarp and of each floor; peers run once")
    parser.add_argument("--no-peers", action="store_true", help="leave out the peers, which are slow")
    add_path("--hotwarp", ROOT / "build" / "hotwarp", "the binary to measure")
    add_path("--bare-scan", ROOT / "build" / "tools" / "bare_scan", "the floor's binary")
    add_path("--export", DATA / "faults" / "elementwise_chain.sqlite.zst", "the export to grow")
    add_path("--report", DATA / "faults.ncu-repz", "the compressed report to grow")
    add_path("--pytorch", DATA / "mlp.json.gz", "the gzipped PyTorch trace to grow")
    options = parser.parse_args()
    for binary in (options.hotwarp, options.bare_scan):
        if not binary.exists():
            parser.error(f"{binary} is missing; --help says how to build it")
    print(f"{cores()} cores; files in the page cache; the median of {options.repeat} runs")
    with tempfile.TemporaryDirectory(prefix="hotwarp-bench-") as folder:
        bench = Bench(options, Path(folder))
        for case in options.only:
            getattr(bench, f"case_{case}")()


if __name__ == "__main__":
    main()

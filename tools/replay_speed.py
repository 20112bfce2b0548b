#!/usr/bin/env python3
"""How much longer `hotwarp replay` takes than compiling the edit, with a recording of 256 MiB. It needs a GPU."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

SOURCE = Path(__file__).resolve().parents[1] / "tests/gpu/replayed.cu"
NVCC = "nvcc", "-O3", "-lineinfo", "-arch=native", "replayed.cu"


def seconds(*words: str) -> float:
    start = time.perf_counter()
    subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hotwarp", default="build/hotwarp")
    hotwarp = str(Path(parser.parse_args().hotwarp).resolve())
    text = SOURCE.read_text().replace("kCount = 1 << 22", "kCount = 1 << 25")  # Two arrays of 128 MiB.
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HOTWARP_RECORDINGS"] = f"{folder}/recordings"
        Path("replayed.cu").write_text(text)
        seconds(*NVCC, "-o", "program", "-lcuda")
        seconds(hotwarp, "profile", "--no-accesses", "--ncu-path", "true", "--output", "out", "./program", "plain")
        pairs = []
        for stride in 1, 2, 4, 8:
            Path("replayed.cu").write_text(text.replace("kStride = 32", f"kStride = {stride}"))
            pairs.append((seconds(*NVCC, "-cubin"), seconds(hotwarp, "replay", "out")))
            print("compiling {:.2f} s, replay {:.2f} s".format(*pairs[-1]))
    print(f"A replay takes {median(replay - compiling for compiling, replay in pairs):.2f} s more.")


if __name__ == "__main__":
    main()

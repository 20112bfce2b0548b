"""A machine for `profile`: the real tracer over a made-up CUPTI, and stand-ins for NVIDIA's programs."""

import json
import sys
import tempfile
import textwrap
from pathlib import Path

FAKES = Path(__file__).resolve().parent.parent / "fakes"
PRELUDE = """\
import os, sys, time
from gpu import *; TALK = os.environ["FAKE_TOOLS"]
DIFFUSE, SOURCES, PROBES = "_Z7diffusePKfPff", "_Z11add_sourcesP6float4PKS_", "_Z11read_probesPKfPf"
"""
HEAT = """
start()
for step in range(8):
    with stage(f"step {step}"):
        launch(SOURCES, 3_000_000)
        launch(DIFFUSE, 10_000_000, times=2)
        launch(PROBES, 3000, grid=1)
        wait()
print("converged")
"""


class Machine:
    def __init__(self, hotwarp):
        self.hotwarp, self.folder, self.tools = hotwarp, hotwarp.folder, hotwarp.folder / "tools"
        self.tracer = hotwarp.binary.parent / "tracer" / "libhotwarp_tracer.so"
        self.cupti = self.tracer.parent / "testing" / "libcupti.so.13"
        self.tools.mkdir()
        # What a program writes in a private view is thrown away, but for /dev/shm.
        self._talk = tempfile.TemporaryDirectory(dir="/dev/shm")
        self.talk = Path(self._talk.name)
        for name in ("ncu", "nsys", "nvidia-smi", "compute-sanitizer"):
            (self.tools / name).write_text(
                f'#!/bin/sh\nexec "{sys.executable}" -S "{FAKES}/nvidia_tool.py" {name} "$@"\n'
            )
            (self.tools / name).chmod(0o755)
        self.flags = ["--no-accesses"]  # Compiling the probe takes seconds.
        self.env = {"PATH": f"{self.tools}:/usr/bin:/bin", "NCU_PATH": "", "NSYS_PATH": "", "CUDA_VISIBLE_DEVICES": "0"}
        self.env |= {"FAKE_TOOLS": str(self.talk), "FAKE_CUPTI": str(self.cupti), "PYTHONPATH": str(FAKES)}
        # A step then takes what its kernels and sleeps do, however busy the machine is.
        self.env |= {"FAKE_CLOCK": "1", "LD_PRELOAD": str(self.cupti)}

    def use_real_time(self):
        """For samples of the host, and for what another thread or process must do while the program sleeps."""
        del self.env["FAKE_CLOCK"], self.env["LD_PRELOAD"]
        return self

    def program(self, source):
        (self.folder / "program.py").write_text(PRELUDE + textwrap.dedent(source))
        return [sys.executable, "-S", "program.py"]

    def run(self, source, *flags, env=None, **options):
        return self.hotwarp(
            "profile", *self.flags, *flags, "--", *self.program(source), env=self.env | (env or {}), **options
        )

    def profile(self, source, *flags, **options):
        return json.loads(self.run(source, "--format", "json", *flags, **options).stdout)

    def calls(self, tool):
        log = self.talk / f"{tool}.calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def ncu(self, flag):
        return [words[words.index(flag) + 1] for words in self.calls("ncu") if flag in words]


def launches(analysis):
    return {kernel["name"]: kernel["launches"] for kernel in analysis["kernels"]}


def stages(analysis):
    return {stage["path"]: stage["calls"] for stage in analysis["stages"]}


def warned(analysis, text):
    return any(text in warning for warning in analysis["warnings"])


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"

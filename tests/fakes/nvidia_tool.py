"""Plays ncu, nsys, nvidia-smi or compute-sanitizer: `nvidia_tool.py TOOL ARGUMENT...`.

Each logs its arguments to TOOL.calls in $FAKE_TOOLS, and does what $FAKE_NCU, $FAKE_NSYS and so on ask of it.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "data"
tool, words = sys.argv[1], sys.argv[2:]
mood = os.environ.get("FAKE_" + tool.upper().replace("-", "_"), "")


def output(flag: str) -> str:
    return words[words.index(flag) + 1].replace("%%", "%")


def run_player() -> None:
    """Of all that a tool may be given to run, only this is run."""
    for at in (at for at, word in enumerate(words) if word.endswith("/hotwarp_player")):
        import subprocess

        subprocess.run(words[at:], check=True)


def ncu() -> None:
    if mood == "forbidden":
        sys.exit("==ERROR== ERR_NVGPUCTRPERM - no permission for the counters of device 0")
    if mood == "other gpu" and "--metrics" in words:
        sys.exit("==ERROR== Failed to find metric dram__bytes_read.sum")
    if mood == "broken":
        sys.exit("==ERROR== LaunchFailed")
    run_player()
    shutil.copy(DATA / os.environ.get("FAKE_REPORT", "heat-slow.ncu-repz"), output("--export") + ".ncu-rep")
    if mood == "slow":
        time.sleep(100)


def nsys() -> None:
    if words[0] == "profile":
        Path(output("--output") + (".qdstrm" if mood == "no importer" else ".nsys-rep")).write_text(str(os.environ))
    else:
        export = shutil.copy(DATA / "heat-slow.sqlite", words[words.index("--output") + 1])  # Here % is no macro.
        import sqlite3  # Only here, since the other tools should start quickly.

        variables = [f"{name}={value}" for name, value in os.environ.items()]
        with sqlite3.connect(export) as db:  # The three places where Nsight Systems 2025.3 keeps them.
            db.execute("INSERT INTO StringIds VALUES (999999, ?)", ["\0".join(variables)])
            db.execute(
                "INSERT INTO TARGET_INFO_SYSTEM_ENV VALUES (0, '', 'DeviceEnvironment', 0, ?)", [";".join(variables)]
            )
            db.executemany("INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', ?)", zip(variables))


def nvidia_smi() -> None:
    if words[0].startswith("--query-gpu"):
        throttling = "0x24" if mood == "busy" else "0x1"
        print(f"0, GPU-aa, NVIDIA H100 80GB HBM3, 9.0, 81559, 1980, 1980, [N/A], 40, {throttling}, 580.1")
    elif mood == "busy":
        print("GPU-aa")


def compute_sanitizer() -> None:
    run_player()
    shutil.copy(DATA / f"sanitizer-{mood or 'clean'}.log", output("--log-file"))


if words == ["--version"]:
    print("Version 2025.3.1\nCUDA Version : 13.0")
elif words == ["--help"]:
    print("--config-file arg\n--nvtx-push-pop-scope arg")
else:
    with open(Path(os.environ["FAKE_TOOLS"]) / f"{tool}.calls", "a") as log:
        print(json.dumps(words), file=log)
    {"ncu": ncu, "nsys": nsys, "nvidia-smi": nvidia_smi, "compute-sanitizer": compute_sanitizer}[tool]()

"""An ncu from before 2024.4, and a driver for CUDA 12."""

import re

import pytest
from test_profile import Machine
from test_run import script


def test_an_older_ncu_is_given_numbers_in_place_of_the_range(hotwarp):
    machine = Machine(hotwarp)
    newer = (machine.tools / "ncu").rename(machine.tools / "newer")
    script(machine.tools / "ncu", f'test "$1" = --help || exec "{newer}" "$@"')
    source = """
        start()
        launch(DIFFUSE, 20_000_000, times=5)
        launch(SOURCES, 9_000_000, times=9)
        wait()
        for step in range(2):
            with stage("step"):
                launch(DIFFUSE, 20_000_000)
                launch(SOURCES, 9_000_000)
                wait()
    """
    assert machine.profile(source, "--range", "step")["warnings"] == []
    assert machine.ncu("--nvtx-include") == []
    # Together, the first one's number would bring a launch of the second from before the range.
    assert machine.ncu("--kernel-id") == [
        "::regex:^(_Z7diffusePKfPff)$:^(7)$",
        "::regex:^(_Z11add_sourcesP6float4PKS_)$:^(11)$",
    ]


@pytest.mark.parametrize(("driver", "suits"), [("570.86", False), ("580.65", True)])
def test_doctor_holds_cupti_to_the_driver(hotwarp, tmp_path, driver, suits):
    machine = Machine(hotwarp)
    script(
        machine.tools / "nvidia-smi", f"echo '0, GPU-1, NVIDIA H100, 9.0, 81559, 900, 1980, 2619, 40, 0x0, {driver}'"
    )
    (tmp_path / "libcupti.so.13").touch()
    (tmp_path / "libcupti.so").symlink_to("libcupti.so.13")
    checks = hotwarp.json("doctor", env=machine.env | {"HOTWARP_CUPTI": str(tmp_path / "libcupti.so")})["checks"]
    (tracer,) = (check for check in checks if check["name"] == "tracer")
    assert (tracer["status"] == "ok") == suits != ("too new for this CUDA 12 driver" in tracer["detail"])
    if tracer["status"] == "missing":  # Otherwise this machine has a CUPTI 12 of its own.
        assert re.findall(r"nvidia-[\w-]+", tracer["remedy"]) == ["nvidia-cuda-cupti-cu12"]

"""FLOPs and MFU are right, or absent."""

import json
import subprocess
from pathlib import Path

import pytest
from real_pytorch import on_each_pytorch
from test_pytorch_trace import document, event

H100 = {"name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "computeMinor": 0, "numSms": 132}
KERNEL = "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNT"


def analysed(hotwarp, name, args, kernel_us=1000, devices=1):
    events = []
    for device in range(devices):
        at = 10 * device
        events += [
            event("cpu_op", name, at, 9) | {"args": args},
            event("cuda_runtime", "cudaLaunchKernel", at + 1, 5, correlation=device + 1),
            event("kernel", KERNEL, at + 6, kernel_us, correlation=device + 1, stream=7, device=device),
        ]
    properties = [H100 | {"id": device} for device in range(devices)]
    return hotwarp.json("analyze", "-", stdin=document(*events, deviceProperties=properties))


def given(*operands, types="c10::BFloat16"):
    """A list is a tensor's shape, and a text the value of anything else."""
    return {
        "Input Dims": [one if isinstance(one, list) else [] for one in operands],
        "Input type": [types if isinstance(one, list) else "Scalar" for one in operands],
        "Concrete Inputs": [one if isinstance(one, str) else "" for one in operands],
    }


@on_each_pytorch
def test_the_formulas_agree_with_pytorchs_own_counter(hotwarp, python):
    script = Path(__file__).with_name("counted_operators.py")
    operators = [json.loads(line) for line in subprocess.check_output([python, "-W", "ignore", script]).splitlines()]
    assert len(operators) > 45
    for one in operators:
        assert analysed(hotwarp, one["name"], one["args"])["operators"][0]["flops"] == one["flops"], one


@pytest.mark.parametrize(("longest", "flops"), [("1024", 4 * 32 * 16 * 1024**2 * 128), ("2000", None)])
def test_packed_sequences_count_only_if_all_are_as_long(hotwarp, longest, flops):
    tokens = [32768, 16, 128]
    args = given(tokens, tokens, tokens, [33], [33], longest, longest, "0.", "False")
    assert analysed(hotwarp, "aten::_flash_attention_forward", args)["operators"][0]["flops"] == flops


def test_an_element_of_fp4_holds_two_values(hotwarp):
    args = given([64, 16], [16, 64], types="c10::Float4_e2m1fn_x2")
    assert analysed(hotwarp, "aten::_scaled_mm", args)["operators"][0]["flops"] == 2 * 64 * 32 * 64


def test_groups_share_out_the_columns_of_one_matrix(hotwarp):
    assert (
        analysed(hotwarp, "aten::_grouped_mm", given([4, 8, 16], [16, 32]))["operators"][0]["flops"] == 2 * 8 * 16 * 32
    )


def test_what_is_broadcast_is_read_once(hotwarp):
    args = given([512, 16, 64], [512, 64, 64]) | {"Input Strides": [[1024, 64, 1], [0, 64, 1]]}
    assert analysed(hotwarp, "aten::bmm", args)["operators"][0]["bytes"] == 2 * (2 * 512 * 16 * 64 + 64 * 64)


def test_nothing_is_shown_above_the_peak(hotwarp):
    report = analysed(hotwarp, "aten::mm", given([8192, 8192], [8192, 8192]), kernel_us=900)
    assert (report["mfu_pct"], report["operators"][0]["flops"], report["operators"][0]["roof_pct"]) == (None,) * 3


@pytest.mark.parametrize("devices", [1, 2])
def test_mfu_is_against_all_the_gpus_that_multiply(hotwarp, devices):
    report = analysed(hotwarp, "aten::mm", given([8192, 8192], [8192, 8192]), kernel_us=2222, devices=devices)
    assert report["mfu_pct"] == pytest.approx(50, abs=1)

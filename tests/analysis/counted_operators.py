"""Prints operators as PyTorch's profiler records them, each with the FLOPs that PyTorch's own counter gives it."""

import contextlib
import json
import random
import tempfile

import torch
from torch.utils import flop_counter

aten = torch.ops.aten
chance = random.Random(29)


def empty(*shape):
    return torch.empty(shape, device="meta")


def counted(call):
    with flop_counter.FlopCounterMode(display=False) as counter:
        call()
    return counter.get_total_flops()


def show(name, flops, **given):
    """Arguments go by their names in the schema, so this also checks the places at which hotwarp looks for them."""
    if not hasattr(aten, name):
        return
    operator = getattr(aten, name).default
    fillers = {"Tensor": empty(1), "bool": False, "float": 0.0, "int": 0, "List[int]": [0], "List[bool]": [True] * 4}
    arguments = {
        one.name: given.get(one.name, fillers.get(str(one.type)))
        for one in operator._schema.arguments
        if one.name in given or not one.has_default_value()
    }
    keywords = {
        one.name: arguments.pop(one.name)
        for one in operator._schema.arguments
        if one.kwarg_only and one.name in arguments
    }
    # One that only a GPU can run is still recorded as it is entered.
    with torch.profiler.profile(record_shapes=True) as profiler, contextlib.suppress(Exception):
        operator(
            *[arguments.get(one.name, one.default_value) for one in operator._schema.arguments if not one.kwarg_only],
            **keywords,
        )
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profiler.export_chrome_trace(file.name)
        with open(file.name) as trace:
            event = next(one for one in json.load(trace)["traceEvents"] if one.get("name") == f"aten::{name}")
    print(json.dumps({"name": event["name"], "args": event["args"], "flops": flops}))


def products():
    b, m, k, n = (chance.randint(2, 99) for _ in range(4))
    show("mm", counted(lambda: empty(m, k) @ empty(k, n)), self=empty(m, k), mat2=empty(k, n))
    left, right = empty(b, m, k), empty(b, k, n)
    show("baddbmm", counted(lambda: left @ right), self=empty(b, m, n), batch1=left, batch2=right)


def convolutions(transposed):
    rank, groups = chance.randint(1, 3), chance.randint(1, 3)
    kernel, stride, padding, dilation = ([chance.randint(least, 3) for _ in range(rank)] for least in (1, 1, 0, 1))
    image = empty(2, 6 * groups, *(chance.randint(9, 30) for _ in range(rank)))
    weight = empty(6 * groups, 6, *kernel)
    how = {"weight": weight, "stride": stride, "padding": padding, "dilation": dilation, "groups": groups}

    def forward():
        return aten.convolution(image, weight, None, stride, padding, dilation, transposed, [0] * rank, groups)

    flops = counted(forward)
    how |= {"input": image, "self": image, "transposed": transposed, "output_padding": [0] * rank}
    for name in ["cudnn_convolution_transpose"] if transposed else FORWARD_CONVOLUTIONS:
        show(name, flops, **how)
    show("convolution", flops, **how)
    # The counter forgets the groups in the weights' gradient. Each gradient takes as much as the forward pass.
    mask = chance.choice([[True, True, True], [True, False, False], [False, True, True]])
    show("convolution_backward", flops * sum(mask[:2]), grad_output=forward(), output_mask=mask, **how)


def attention(name, is_causal):
    batch, heads, length, width, value_width = 3, 8, 40, 24, 16
    shapes = [(batch, heads, length, size) for size in (width, width, value_width, value_width)]
    if "backward" in name:
        flops = flop_counter.sdpa_backward_flop_count(shapes[3], *shapes[:3])
    else:
        flops = flop_counter.sdpa_flop_count(*shapes[:3])
    # The counter counts masked pairs too.
    flops = flops * (length + 1) // (2 * length) if is_causal else flops
    query, key, value, out = (empty(*shape) for shape in shapes)
    key, value = key[:, :2], value[:, :2]  # Queries in groups share their keys, and take as long.
    tensors = {"query": query, "key": key, "value": value, "out": out, "grad_out": out, "grad_out_": out}
    if name.startswith(("_flash", "_efficient")):
        tensors = {name: tensor.transpose(1, 2) for name, tensor in tensors.items()}
    show(name, flops, is_causal=is_causal, custom_mask_type=int(is_causal), **tensors)


FORWARD_CONVOLUTIONS = "cudnn_convolution", "cudnn_convolution_relu", "cudnn_convolution_add_relu", "_conv_depthwise2d"
products()
for turn in range(6):
    convolutions(transposed=turn % 3 == 0)
for kind in "flash", "efficient", "cudnn":
    fused = f"_scaled_dot_product_{kind}_attention"
    for name in fused, f"{fused}_backward", f"_{kind}_attention_forward", f"_{kind}_attention_backward":
        attention(name, is_causal=False)
        attention(name, is_causal=True)

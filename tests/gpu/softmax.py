"""The Triton program that the live suite records and edits. Each run of it adds a line to `runs`."""

import torch
import triton
import triton.language as tl

with open("runs", "a") as file:
    print("ran", file=file)


@triton.jit
def softmax(rows, out, width, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    row = tl.load(rows + tl.program_id(0) * width + at, at < width, -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + tl.program_id(0) * width + at, powers / tl.sum(powers), at < width)


rows = torch.randn(2048, 8000, device="cuda")
out = torch.empty_like(rows)
for _step in range(100_000):
    softmax[(len(rows),)](rows, out, rows.shape[1], BLOCK=8192, num_warps=1)
    torch.cuda.synchronize()

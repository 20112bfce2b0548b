"""The PyTorch program of the live suite: `training.py MODE`. It trains a small FP32 model, and saves it to model.pt."""

import json
import os
import subprocess
import sys
import time

import torch
from torch import nn

mode = sys.argv[1]
if mode == "parent":  # A launcher that loads the driver, and never starts torch.cuda.
    torch.cuda.is_available()
    child = subprocess.Popen([sys.executable, __file__, "endless"])
    while child.poll() is None:
        time.sleep(0.05)
    sys.exit(child.returncode)

torch.manual_seed(0)
width = 256 if mode.endswith("server") else 2048
model = nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.ReLU()) for _ in range(4))).cuda()
if mode == "ranks":
    torch.distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
optimiser = torch.optim.SGD(model.parameters(), 1e-3)
batch = torch.randn(2 * width, width, device="cuda")


def step():
    optimiser.zero_grad()
    loss = model(batch).square().mean()
    loss.backward()
    optimiser.step()
    return loss.item()


def serve(step):
    """Until the file `stop` is there. It then prints its longest step."""
    longest = 0
    for _ in range(50):
        step()
    open("ready", "w").close()
    last = time.perf_counter()
    while not os.path.exists("stop"):
        step()
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    print(json.dumps({"longest_s": longest}))


if mode == "server":
    serve(step)
elif mode == "graph-server":
    model.requires_grad_(False)(batch)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        answer = model(batch).sum()
    serve(lambda: (graph.replay(), answer.item(), time.sleep(0.002)))
elif mode == "profiler":
    for _ in range(200):
        step()
    with torch.profiler.profile() as profiler:
        for _ in range(5):
            step()
    profiler.export_chrome_trace("own.json")
elif mode == "leaky":
    torch.cuda.set_per_process_memory_fraction(2**31 / torch.cuda.get_device_properties(0).total_memory)
    kept = []
    while True:
        step()
        kept.append(model(batch).detach())
elif mode == "layers":
    model = nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.Conv2d(64, 64, 3, padding=1, groups=64)).cuda()
    optimiser = torch.optim.SGD(model.parameters(), 0.0)
    for _ in range(3000):
        heads = model(batch.view(32, 64, 64, 64)).bfloat16().view(32, 4, 1024, 64)
        nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True).sum().backward()
        optimiser.step()
        torch.cuda.synchronize()
elif mode == "loader":
    for _ in torch.utils.data.DataLoader(range(200), num_workers=2):
        step()
else:
    for number in range(60 if mode == "short" else 10**9):
        print(f"step {number} loss {step():.5f}")
torch.save(model.state_dict(), "model.pt")

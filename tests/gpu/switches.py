"""For `hotwarp try` on a GPU: a small FP32 image model with a slow loader, to which every PyTorch switch applies."""

import sys

import torch
from torch import nn

device = "cuda" if torch.cuda.is_available() else "cpu"
batch, side = (64, 96) if device == "cuda" else (2, 8)


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        return torch.rand(3, side, side, generator=torch.Generator().manual_seed(index)), index % 10


def block(inputs):
    return nn.Sequential(nn.Conv2d(inputs, 128, 3, padding=1), nn.BatchNorm2d(128), nn.ReLU())


head = [nn.AdaptiveAvgPool2d(8), nn.Flatten(), nn.Linear(8192, 8 * side), nn.GELU(), nn.Linear(8 * side, 10)]
model = nn.Sequential(block(3), block(128), *head).to(device)
optimiser = torch.optim.AdamW(model.parameters(), 1e-5)
for step, (images, labels) in enumerate(torch.utils.data.DataLoader(Noise(), batch)):
    loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    print(f"step {step} loss {loss.item():.4f}")
    if sys.argv[1:] == [str(step)]:
        break

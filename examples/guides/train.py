"""The script of docs/guide-training.md: a small transformer that learns to repeat its input."""

import torch

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, dropout=0.0, batch_first=True)
encoder = torch.nn.TransformerEncoder(layer, 2)
model = torch.nn.Sequential(torch.nn.Embedding(8192, 1024), encoder, torch.nn.Linear(1024, 8192)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

for step in range(10_000):
    tokens = torch.randint(8192, (32, 256), device="cuda")
    logits = model(tokens)
    loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % 10 == 0:
        print(f"step {step} loss {loss.item():.4f}")

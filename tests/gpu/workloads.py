"""PyTorch trainers, each held back by one thing. With `mended` they follow the advice for it.

workloads.py KIND SECONDS [mended] prints the samples a second as its last line.
"""

import itertools
import sys
import time

import torch
from torch import nn

kind, seconds, mended = sys.argv[1], float(sys.argv[2]), "mended" in sys.argv
width, batch = (128, 64 * (64 if mended else 1)) if kind == "launch_bound" else (4096, 8192)
dtype = torch.float32 if kind == "no_tensor_cores" and not mended else torch.bfloat16
model = nn.Sequential(*(nn.Linear(width, width) for _ in range(8))).to("cuda", dtype)
optimizer = torch.optim.SGD(model.parameters(), 1e-4)
inputs = torch.randn(batch, width, device="cuda", dtype=dtype)


class Decoded(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            yield sum(range(5_000_000)) % 2


loader = itertools.repeat(0)
if kind == "input_bound":
    loader = torch.utils.data.DataLoader(Decoded(), batch_size=None, num_workers=8 if mended else 1)
for step, _ in enumerate(loader):
    loss = model(inputs).float().square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step == 0:
        began = said = time.time()
    if kind == "save_bound" and step % (200 if mended else 10) == 9:
        torch.save(model.state_dict(), "model.pt")
    torch.cuda.synchronize()
    if time.time() - said > 0.25:
        said = time.time()
        print(f"step {step} loss {loss.item():.5f}")
    if said - began > seconds:
        break
print(f"{step * batch / (said - began):.0f}")

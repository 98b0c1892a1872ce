"""Sweeps on a real GPU with gpu.memory = auto, beside the same one at a time."""

import importlib.util
import json
import shutil
import sys
import time
from typing import Iterator

from measure import Result, Scratch

# A transformer of four layers. It is bound by launches at width 128, and fills a card at 2,048.
TRAINER = """
import sys
import torch
from torch import nn
width, steps, rate = int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, batch_first=True, device="cuda")
model = nn.TransformerEncoder(layer, 4)
optimizer = torch.optim.AdamW(model.parameters(), rate)
inputs, targets = torch.randn(2, 32, 64, width, device="cuda")
for step in range(1, steps + 1):
    loss = (model(inputs) - targets).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % (steps // 50) == 0:
        print(f"step {step}/{steps} loss {loss.item():.4f}")
"""
SMALL = "16 small PyTorch trials with gpu.memory = auto", "at least 2.5 times as fast, same scores"
LARGE = "4 trials that each fill the card, with gpu.memory = auto", "at most 5% slower"


def sweep(scratch: Scratch, trials: int, *args: str) -> tuple[float, dict[str, float]]:
    start = time.perf_counter()
    name = scratch.runner("sweep", "--detach", f"sweep.trials={trials}",
                          "sweep.vary.lr=loguniform(1e-5, 1e-4)", *args, "${lr}").strip()
    scratch.runner("wait", name)
    took = time.perf_counter() - start
    runs = json.loads(scratch.runner("status", "--json", name))["runs"]
    return took, {run["values"]["lr"]: run["loss"] for run in runs if run["state"] == "finished"}


def compare(scratch: Scratch, trials: int, width: int, steps: int) -> tuple[float, float, bool]:
    command = ("--", sys.executable, "train.py", str(width), str(steps))
    alone, expected = sweep(scratch, trials, "sweep.parallel=1", *command)
    packed, scores = sweep(scratch, trials, "gpu.memory=auto", *command)
    return alone, packed, len(scores) == trials and scores == expected


def run(scratch: Scratch) -> Iterator[Result]:
    if not (shutil.which("nvidia-smi") and importlib.util.find_spec("torch")):
        for what, target in (SMALL, LARGE):
            yield Result(what, target, "needs a GPU and PyTorch", None)
        return
    (scratch.dir / "train.py").write_text(TRAINER)
    scratch.run(sys.executable, "train.py", "128", "50", "0")
    alone, packed, same = compare(scratch, 16, 128, 800)
    yield Result(*SMALL, f"{alone / packed:.2f} times as fast ({packed:.0f} s against "
                 f"{alone:.0f} s), {'same' if same else 'other'} scores",
                 same and alone >= 2.5 * packed)
    alone, packed, _ = compare(scratch, 4, 2048, 100)
    yield Result(*LARGE, f"{packed / alone - 1:+.0%} ({packed:.0f} s against {alone:.0f} s)",
                 packed <= 1.05 * alone)

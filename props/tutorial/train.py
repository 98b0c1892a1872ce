"""Fits a line to noisy points. It knows nothing of runner, and needs only Python."""

import argparse
import pickle
import random
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.001)
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--resume", type=Path)
args = parser.parse_args()

noise = random.Random(0)
points = [(x / 100, 3 * x / 100 + noise.gauss(0, 0.1)) for x in range(-100, 100)]
training, validation = points[::2], points[1::2]


def loss(weight: float, data: list[tuple[float, float]]) -> float:
    return sum((weight * x - y) ** 2 for x, y in data) / len(data)


state = pickle.loads(args.resume.read_bytes()) if args.resume else {"epoch": 0, "weight": 0.0}
weight = state["weight"]
Path("out").mkdir(exist_ok=True)
for epoch in range(state["epoch"] + 1, args.epochs + 1):
    for x, y in training:
        weight -= args.lr * 2 * (weight * x - y) * x
    print(f"epoch {epoch}/{args.epochs} loss {loss(weight, training):.4f}",
          f"val_loss {loss(weight, validation):.4f}")
    Path(f"out/model-{epoch}.pkl").write_bytes(pickle.dumps({"epoch": epoch, "weight": weight}))

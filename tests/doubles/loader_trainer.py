"""PyTorch with a data loader, and no saving code: CONTEXT WORKERS DEVICE [persistent] [pinned]. It
waits in the middle of each epoch N until there is a file go-N or go."""

import hashlib
import os
import sys
import time

import torch


def train(context, workers, device, *options):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    data = torch.utils.data.TensorDataset(torch.randn(1024, 32), torch.randn(1024, 1))
    loader = torch.utils.data.DataLoader(
        data, 32, shuffle=True, num_workers=int(workers), pin_memory="pinned" in options,
        persistent_workers="persistent" in options,
        multiprocessing_context=context if int(workers) else None)
    model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1))
    model.to(device)
    for epoch in (1, 2, 3):
        for step, (inputs, targets) in enumerate(loader):
            loss = (model(inputs.to(device)) - targets.to(device)).square().mean()
            model.zero_grad()
            loss.backward()
            for weights in model.parameters():
                weights.data -= 0.01 * weights.grad
            if step == 10:
                print(f"epoch {epoch}/3 loss {loss.item():.8f}")
            while step == 10 and not any(map(os.path.exists, ("go", f"go-{epoch}"))):
                time.sleep(0.02)
    values = [weights.flatten().tolist() for weights in model.parameters()]
    print("weights", hashlib.sha256(repr(values).encode()).hexdigest())


if __name__ == "__main__":
    train(*sys.argv[1:])

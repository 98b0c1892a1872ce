"""Trains for 20 epochs and cannot save. It waits before each fifth epoch N until there is a file
go-N or go, in the middle of a line. EXTRA is code to run first, and EACH after each epoch."""

import hashlib
import os
import random
import time

exec(os.environ.get("EXTRA", ""))
random.seed(1)
weights = b""
with open("metrics.txt", "w") as metrics, open("appended.txt", "a") as appended:
    for epoch in range(1, 21):
        print(f"epoch {epoch}/20", end=" ")
        while epoch % 5 == 0 and not any(map(os.path.exists, ("go", f"go-{epoch}"))):
            time.sleep(0.02)
        weights = hashlib.sha256(weights + random.randbytes(8)).digest()
        print(f"loss {1 / epoch + weights[0] / 1e5:.6f}")
        for file in (metrics, appended):
            print(epoch, weights.hex(), file=file, flush=True)
        with open("reopened.txt", "a") as reopened:
            print(epoch, file=reopened)
        exec(os.environ.get("EACH", ""))
with open("result.txt", "w") as result:
    result.write(weights.hex())

"""What it costs to know a run's files. All figures are CPU time, so a busy host matters little."""

import json
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Iterator

from measure import Result, Scratch, median_with_bounds

# Faster than any real loader: it decodes nothing, and all is in the page cache. Two of them take
# turns on one core, 200 files at a time, so that the host's changing pace is the same for both.
LOADER = """
import os, sys, time
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
mine, theirs = (os.open(fifo, os.O_RDWR) for fifo in sys.argv[1:])
if sys.argv[1] < sys.argv[2]:
    os.write(mine, b".")
passes = []
for turn in range(200):
    names = [f"{os.getcwd()}/data/class{c}/sample_{turn % 10 * 20 + i}.npy"
             for i in range(20) for c in range(10)]
    os.read(mine, 1)
    start = time.process_time()
    for name in names:
        with open(name, "rb") as file:
            file.read()
    passes.append(time.process_time() - start)
    os.write(theirs, b".")
print(*passes)
"""
SAVER = """
import os, pickle, sys, time, zipfile
for step in range(1, int(sys.argv[1]) + 1):
    print(f"step {step} loss {1 / step:.6f}")
    with zipfile.ZipFile(f"{os.environ['RUNNER_CHECKPOINT_DIR']}/step_{step}.pt", "w") as file:
        file.writestr("archive/data.pkl", pickle.dumps({"step": step}, 2))
    time.sleep(0.005)
open(f"saved-{step}", "w").close()
time.sleep(600)
"""
IDLE_SECONDS = 15


def make_data(root: Path) -> None:
    for label in range(100):
        folder = root / "data" / f"class{label}"
        folder.mkdir(parents=True)
        first = folder / "sample_0.npy"
        first.write_bytes(b"x" * 100)
        for i in range(1, 2000):
            os.link(first, folder / f"sample_{i}.npy")


def supervisor_seconds(scratch: Scratch, run_id: str) -> float:
    """With those of the children that have done its slow work."""
    pid = json.loads((scratch.dir / "state/runs" / run_id / "owner.1").read_text())["pid"]
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def loader(scratch: Scratch) -> Result:
    def start(observe: bool, *fifos: str) -> str:
        return scratch.runner("train", "--detach", "gpu.count=0", f"trainer.observe={observe}",
                              "--", sys.executable, "-c", LOADER, *fifos).strip()

    def passes(run_id: str) -> list[float]:
        scratch.runner("wait", run_id)
        return [float(word) for word in scratch.runner("logs", run_id).split()]

    for fifo in "ab":
        os.mkfifo(scratch.dir / fifo)
    losses = []
    for turn in range(60):
        order = "ab" if turn % 2 else "ba"
        observed, plain = start(True, *order), start(False, *reversed(order))
        ratios = [one / other for one, other in zip(passes(observed), passes(plain))]
        losses.append(100 * (statistics.median(ratios) - 1))
    low, median, high = median_with_bounds(losses)
    return Result("time lost by a loader that only opens and reads small files", "under 2%",
                  f"{median:.1f}% (95% interval: {low:.1f} to {high:.1f})", median < 2)


def idle(scratch: Scratch) -> Result:
    run_id = scratch.runner("train", "--detach", "gpu.count=0", "checkpoint.dir=.", "--",
                            "sleep", "600").strip()
    try:
        time.sleep(5)
        before = supervisor_seconds(scratch, run_id)
        time.sleep(IDLE_SECONDS)
        share = 100 * (supervisor_seconds(scratch, run_id) - before) / IDLE_SECONDS
    finally:
        scratch.runner("stop", run_id)
    return Result("an idle run with 200,000 data files in checkpoint.dir", "under 0.5% of a core",
                  f"{share:.2f}%", share < 0.5)


def seconds_for_saves(scratch: Scratch, count: int) -> float:
    run_id = scratch.runner("train", "--detach", "gpu.count=0", "--", sys.executable, "-c", SAVER,
                            str(count)).strip()

    def is_recorded() -> bool:
        if not (scratch.dir / f"saved-{count}").exists():
            return False
        listed = json.loads(scratch.runner("checkpoints", "--json", run_id))["checkpoints"]
        return sum(bool(entry["sha256"]) for entry in listed) == count

    try:
        deadline = time.monotonic() + 300
        while not is_recorded():
            if time.monotonic() > deadline:
                raise TimeoutError("the checkpoints were never all recorded")
            time.sleep(0.5)
        return supervisor_seconds(scratch, run_id)
    finally:
        scratch.runner("stop", run_id)


def run(scratch: Scratch) -> Iterator[Result]:
    few, many = (seconds_for_saves(scratch, count) for count in (300, 3000))
    yield Result("the supervisor's CPU time for 3,000 checkpoints, against 300",
                 "at most 12 times", f"{many / few:.1f} times ({many:.1f} s)", many <= 12 * few)
    make_data(scratch.dir)
    yield loader(scratch)
    yield idle(scratch)

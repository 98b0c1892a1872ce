"""What a long queue costs, and how soon a freed GPU is taken with one behind it."""

import json
import statistics
import time
from pathlib import Path
from typing import Iterator

from measure import BUILD, Result, Scratch

WAITING, HANDOVERS = 200, 30
# Two heartbeats, and a survey of the GPUs by those in front.
SECONDS = 30
TRAINER = """
echo "$EPOCHREALTIME" >>began
read -r <gate
echo "$EPOCHREALTIME" >>ended
"""


def cpu_seconds(pid: int) -> float:
    """Its own time, and to the nearest tick that of the children which it has reaped."""
    children = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
    own = Path(f"/proc/{pid}/schedstat").read_text().split()[0]
    return int(own) / 1e9 + sum(map(int, children)) / 100


def times(path: Path) -> list[float]:
    return [float(line) for line in path.read_text().split()] if path.exists() else []


def waiting_cost(scratch: Scratch, runs: list[str]) -> Result:
    pids = [json.loads((scratch.dir / "state/runs" / run / "owner.1").read_text())["pid"]
            for run in runs]
    time.sleep(2)
    began, before = time.monotonic(), sum(map(cpu_seconds, pids))
    time.sleep(SECONDS)
    share = (sum(map(cpu_seconds, pids)) - before) / (time.monotonic() - began)
    return Result(f"{len(runs)} queued runs", "under 5% of a core", f"{share:.1%}", share < 0.05)


def hand_over(scratch: Scratch) -> Result:
    for done in range(1, HANDOVERS + 1):
        (scratch.dir / "gate").write_text("\n")
        while len(times(scratch.dir / "began")) <= done:
            time.sleep(0.02)
        time.sleep(0.3)
    gaps = [start - end for end, start in zip(times(scratch.dir / "ended"),
                                              times(scratch.dir / "began")[1:])]
    measured = f"median {statistics.median(gaps) * 1000:.0f} ms, worst {max(gaps) * 1000:.0f} ms"
    return Result(f"from one trainer's end to the next one's start, with {WAITING} queued",
                  "200 ms", measured, 0 < min(gaps) and max(gaps) <= 0.2)


def run(scratch: Scratch) -> Iterator[Result]:
    machine = scratch.dir / "gpus.json"
    card = {"uuid": "GPU-0", "name": "double", "memory": 1 << 34}
    machine.write_text(json.dumps({"driver": "580", "gpus": [card]}))
    scratch.env.update(NVML_DOUBLE=str(machine), LD_LIBRARY_PATH=str(BUILD / "doubles"), LC_ALL="C")
    scratch.env.pop("CUDA_VISIBLE_DEVICES", None)
    scratch.run("mkfifo", "gate")
    runs: list[str] = []
    try:
        for _ in range(1 + WAITING):
            runs.append(scratch.runner("train", "--detach", "--", "bash", "-c", TRAINER).strip())
        yield waiting_cost(scratch, runs[1:])
        yield hand_over(scratch)
    finally:
        scratch.runner("stop", "--now", *reversed(runs))

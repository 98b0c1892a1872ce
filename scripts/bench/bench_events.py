"""How fast TensorBoard's event files are read, beside TensorBoard's own Python reader."""

import json
import sys
from typing import Iterator

from bench_scores import PEAK_MEMORY
from measure import FRAMEWORKS, RUNNER, Result, Scratch, side_by_side

PYTHON = FRAMEWORKS / "bin" / "python"
STEPS = 25_000
COPIES = 50

WRITER = """
import random, sys
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

with open("events.out.tfevents.1", "wb") as file:
    writer = RecordWriter(file)
    for step in range(int(sys.argv[1])):
        for tag in "train/loss", "train/accuracy", "train/grad_norm", "train/learning_rate":
            event = Event(wall_time=1.7e9 + step, step=step)
            event.summary.value.add(tag=tag, simple_value=random.random())
            writer.write(event.SerializeToString())
"""

# It times itself, so that Python's start and its imports do not count against it.
READER = """
import time
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

start = time.perf_counter()
losses = EventAccumulator("events.out.tfevents.1", {"scalars": 0}).Reload().Scalars("train/loss")
print(time.perf_counter() - start, len(losses), losses[-1].value, min(e.value for e in losses))
"""


def run(scratch: Scratch) -> Iterator[Result]:
    what, target = f"Reading {4 * STEPS:,} scalars", "20 times as fast as TensorBoard"
    if not PYTHON.exists():
        yield Result(what, target, "not measured: run `make frameworks`", None)
        return
    events = scratch.dir / "events.out.tfevents.1"
    scratch.run(PYTHON, "-c", WRITER, str(STEPS))
    theirs, *expected = map(float, scratch.run(PYTHON, "-c", READER).split())
    read = json.loads(scratch.runner("scores", "--json", events))
    assert [read["loss_points"], read["last_loss"], read["best"]["value"]] == expected
    ours, = side_by_side([lambda: scratch.runner("scores", events)], rounds=9)
    yield Result(what, target, f"{theirs / ours:.0f} times ({ours:.3f} s against {theirs:.1f} s)",
                 theirs / ours >= 20)
    events.write_bytes(events.read_bytes() * COPIES)
    shown = scratch.run(sys.executable, "-S", "-c", PEAK_MEMORY, RUNNER, "scores", events)
    peak = int(shown.split()[-1]) / 1024
    yield Result(f"Memory for {events.stat().st_size / 1e6:.0f} MB of them", "32 MiB",
                 f"at most {peak:.0f} MiB", peak <= 32)

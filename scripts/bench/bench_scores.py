"""How fast logs are read, and what a talkative trainer loses by running under runner."""

import json
import math
import random
import statistics
import sys
from pathlib import Path
from typing import Callable, Iterator, Sequence

from measure import RUNNER, Result, Scratch, Word, median_with_bounds, side_by_side

MEGABYTE = 1_000_000
BATCHES = 500
# A shared host changes its pace by far more than 2%, so each run is compared with its neighbour.
PAIRS = 60

# For each format: the megabytes of its log, how many times as fast as mawk runner is to be, and a
# script for that one format that finds the count of losses, the last, and the best score.
MAWK_END = 'END { printf "%d %.17g %.17g\\n", count, last, best }'
AGAINST_MAWK = {
    "DL4J": (300, 5.0, """/Score at iteration/ {
        count++; last = $NF; if (count == 1 || last + 0 < best) best = last + 0 }"""),
    "Hugging Face": (100, 1.5, """/^{.loss.: / {
        count++; last = $2 + 0; if (count == 1 || last < best) best = last }"""),
    "JSON lines": (100, 1.5, """/"train_loss"/ {
        count++; last = $4 + 0; held = $6 + 0; if (count == 1 || held < best) best = held }"""),
    "Keras bars": (100, 1.5, """
        function epoch_over() { if (count++ == 0 || last < best) best = last }
        BEGIN { RS = "\\r" }
        / loss: / { last = substr($0, index($0, " loss: ") + 7) + 0 }
        /\\nEpoch / && NR > 1 { epoch_over() }
        END { epoch_over() }"""),
}

# A process's peak counts what it had before its exec, so the parent must be small.
PEAK_MEMORY = """
import os, sys
pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
print(os.wait4(pid, 0)[2].ru_maxrss)
"""

# It works a little before each line, writes each by itself, and times itself.
TRAINER = """
import os, sys, time
work = range(int(sys.argv[1]))
lines = [b"step %d loss %.6f\\n" % (step, 1 / (step + 1)) for step in range(int(sys.argv[2]))]
start = time.perf_counter()
for line in lines:
    for _ in work:
        pass
    os.write(1, line)
open("seconds", "w").write(str(time.perf_counter() - start))
"""

Line = Callable[[int, float], str]


def dl4j(step: int, loss: float) -> str:
    ending = f"*** Completed epoch {step // BATCHES} ***\n" if (step + 1) % BATCHES == 0 else ""
    return f"o.d.o.l.ScoreIterationListener - Score at iteration {step} is {loss!r}\n{ending}"


def keras(step: int, loss: float) -> str:
    epoch, batch = divmod(step, BATCHES)
    filled = 20 * batch // BATCHES
    bar = f"\x1b[32m{'━' * filled}\x1b[0m\x1b[37m{'━' * (20 - filled)}\x1b[0m"
    return ((f"\nEpoch {epoch + 1}/9999\n" if batch == 0 else "\b" * 60 + "\r")
            + f"\x1b[1m{batch + 1:3}/{BATCHES}\x1b[0m {bar} 9s 20ms/step - accuracy: "
            + f"{1 - loss:.4f} - loss: {loss:.4f}")


def tqdm(step: int, loss: float) -> str:
    epoch, batch = divmod(step, BATCHES)
    return (f"\rEpoch {epoch}: {100 * batch // BATCHES:3}%|{'█' * (10 * batch // BATCHES):10}| "
            f"{batch + 1}/{BATCHES} [00:{batch // 10:02}<00:09, 9.87it/s, v_num=0, "
            f"loss={loss:.3f}]")


def yolo(step: int, loss: float) -> str:
    epoch, batch = divmod(step, BATCHES)
    header = "\n      Epoch    GPU_mem   box_loss   cls_loss  Instances       Size\n"
    return ((header if batch == 0 else "")
            + f"\r\x1b[K{epoch + 1:6}/9999      4.21G {loss:10.4f} {2 * loss:10.4f}         32"
            + f"        640: {100 * batch // BATCHES}% ━━━━━─────── {batch + 1}/{BATCHES} 2.1it/s")


def words(step: int, loss: float) -> str:
    """Generated text between the scores, so that hardly two lines are alike."""
    letters = random.choices("etaoinshrdlu  ", k=60)
    return f"step {step} loss {loss:.4f}\nsample {step}: {''.join(letters)}\n"


FORMATS: dict[str, Line] = {
    "DL4J": dl4j,
    "Keras bars": keras,
    "Lightning bars": tqdm,
    "YOLO tables": yolo,
    "PyTorch examples": lambda step, loss:
        f"Epoch: [{step // BATCHES}][{step % BATCHES:4}/{BATCHES}]\tTime  0.361 ( 1.124)\t"
        f"Loss {loss:.4e} ({loss:.4e})\tAcc@1 {100 - 99 * loss:6.2f} ( 50.07)\n",
    "Hugging Face": lambda step, loss:
        f"{{'loss': {loss:.4f}, 'grad_norm': {loss * 3!r}, 'learning_rate': {loss / 1e5!r}, "
        f"'epoch': {step / BATCHES:.2f}}}\n",
    "nanoGPT": lambda step, loss: f"iter {step}: loss {loss:.4f}, time 52.57ms, mfu 7.09%\n",
    "llm.c": lambda step, loss:
        f"step {step:4}/9999999 | loss {loss:.6f} (-1.25z)| norm 1.1167 (-0.39z)| lr 1.11e-04 | "
        "4169.18 ms | 32.4% bf16 MFU | 125862 tok/s\n",
    "Megatron": lambda step, loss:
        f" iteration {step:8}/ 9999999 | consumed samples: {step * 4:12} | learning rate: "
        f"3.750E-05 | lm loss: {loss:.6E} | loss scale: 32768.0 | number of nan iterations: 0 |\n",
    "fairseq": lambda step, loss:
        f'[2024-01-01 15:18:38,274][train_inner][INFO] - {{"epoch": 1, "loss": "{loss:.3f}", '
        f'"ppl": "3.98", "wps": "166079", "num_updates": "{step}", "lr": "0.000201818"}}\n',
    "timm": lambda step, loss:
        f"Train: {step // BATCHES} [{step % BATCHES:4}/{BATCHES} (  4%)]  Loss: {loss:9.6f} "
        f"({loss:.4f})  Time: 0.224s, 4572.67/s  (0.396s, 2583.60/s)  LR: 1.000e-04\n",
    "MMEngine": lambda step, loss:
        f"2024/01/01 17:22:22 - mmengine - INFO - Epoch(train) [{step // BATCHES}]"
        f"[{step % BATCHES}/{BATCHES}]  lr: 2.5864e-05  eta: 0:02:01  loss: {loss:.4f}\n",
    "Darknet": lambda step, loss:
        f"{step}: {loss:.6f}, {loss:.6f} avg, 0.000100 rate, 7.830699 seconds, {step} images\n",
    "Caffe": lambda step, loss:
        f"I0101 00:26:04.757587 22487 solver.cpp:228] Iteration {step}, loss = {loss:.5f}\n",
    "XGBoost": lambda step, loss: f"[{step}]\ttrain-rmse:{loss:.6f}\tvalid-rmse:{loss * 2:.6f}\n",
    "JSON lines": lambda step, loss:
        f'{{"step": {step}, "train_loss": {loss!r}, "test_loss": {loss * 2!r}}}\n',
    "torchtitan": lambda step, loss:
        f"[titan] INFO - step: {step:2}  loss: {loss:7.4f}  memory:  8.44GiB(13.20%)  tps: 6,697\n",
    "CSV": lambda step, loss: f"{step},{loss:.6f},0.001\n" if step else "step,loss,lr\n",
    "scores among free text": words,
}


def write_log(path: Path, line: Line, size: int) -> None:
    noise = random.Random(1)
    step = 0
    with path.open("wb") as log:
        while log.tell() < size:
            steps = range(step, step + 2000)
            log.write("".join(line(each, 0.05 + 0.5 * noise.random()) for each in steps).encode())
            step = steps.stop


def against_mawk(scratch: Scratch, name: str) -> Iterator[Result]:
    size, target, script = AGAINST_MAWK[name]
    log = scratch.dir / "timed.log"
    write_log(log, FORMATS[name], size * MEGABYTE)
    mawk_command = ("mawk", f"{script}\n{MAWK_END}", log)
    read = json.loads(scratch.runner("scores", "--json", log))
    count, last, best = map(float, scratch.run(*mawk_command).split())
    assert (read["loss_points"], read["last_loss"], read["best"]["value"]) == (count, last, best)
    ours, mawk = side_by_side([lambda: scratch.runner("scores", log),
                               lambda: scratch.run(*mawk_command)], rounds=9)
    yield Result(f"Summarising {size} MB of {name}", f"{target:g} times as fast as mawk",
                 f"{mawk / ours:.1f} times ({ours:.2f} s against {mawk:.2f} s)",
                 mawk / ours >= target)
    shown = scratch.run(sys.executable, "-S", "-c", PEAK_MEMORY, RUNNER, "scores", log)
    peak = int(shown.split()[-1]) / 1024
    yield Result("Memory for that", "32 MiB", f"at most {peak:.0f} MiB", peak <= 32)
    log.unlink()


def other_formats(scratch: Scratch) -> Iterator[Result]:
    log = scratch.dir / "other.log"
    for name, line in FORMATS.items():
        if name in AGAINST_MAWK:
            continue
        write_log(log, line, 12 * MEGABYTE)
        assert json.loads(scratch.runner("scores", "--json", log))["loss_points"] > 0, name
        seconds, = side_by_side([lambda: scratch.runner("scores", log)], rounds=3)
        yield Result(f"Reading {name}", "", f"{log.stat().st_size / MEGABYTE / seconds:.0f} MB/s",
                     None)


def talkative_trainer(scratch: Scratch) -> Iterator[Result]:
    (scratch.dir / "talk.py").write_text(TRAINER)
    lines = 100_000

    def seconds_of(work: int, *launcher: Word) -> float:
        scratch.run(*launcher, sys.executable, "talk.py", str(work), str(lines))
        return float((scratch.dir / "seconds").read_text())

    to_file = ("sh", "-c", '"$@" > file', "sh")
    under_runner = (RUNNER, "train", "gpu.count=0", "--")
    # The work is set to fill less than a second, so that noise leaves the rate above the target.
    idle, busy = (min(seconds_of(work, *to_file) for _ in range(3)) for work in (0, 500))
    work = max(0, math.floor(500 * (0.6 - idle) / (busy - idle)))
    plain: list[float] = []
    watched: list[float] = []
    sides: list[tuple[list[float], Sequence[Word]]] = [(plain, to_file), (watched, under_runner)]
    for _ in range(PAIRS):
        for times, launcher in sides:
            times.append(seconds_of(work, *launcher))
        sides.reverse()
    assert json.loads(scratch.runner("scores", "--json"))["loss_points"] == lines
    low, loss, high = median_with_bounds([ours / base - 1 for ours, base in zip(watched, plain)])
    rate = lines / statistics.median(watched)
    yield Result("A trainer that prints 100,000 lines a second", "within 2% of `> file`",
                 f"{loss:+.1%} ({low:+.1%} to {high:+.1%}) at {rate:,.0f} lines a second",
                 loss <= 0.02 and rate >= lines)


def run(scratch: Scratch) -> Iterator[Result]:
    for name in AGAINST_MAWK:
        yield from against_mawk(scratch, name)
    yield from other_formats(scratch)
    yield from talkative_trainer(scratch)

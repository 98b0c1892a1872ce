"""What measuring and watching cost, on this machine's GPUs or else on a double of the driver, and
how true the joules of a real GPU are."""

import ctypes
import fcntl
import json
import os
import pty
import select
import statistics
import struct
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from measure import BUILD, RUNNER, Result, Scratch, Word

SECONDS, ROUNDS = 10, 7
CHATTY = """
import itertools, time
for step in itertools.count(1):
    print(f"epoch {step // 1000} step {step} loss {1 / step:.6f}", flush=True)
    time.sleep(0.1 if step > 20_000 else 0)
"""


def processes() -> dict[int, tuple[str, int]]:
    """Each one's name and parent."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            name, _, rest = (entry / "stat").read_text().partition("(")[2].rpartition(")")
            found[int(entry.name)] = name, int(rest.split()[1])
    return found


def cpu_seconds(pid: int) -> float:
    """Of a process and its living descendants."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value) + sum(
        cpu_seconds(child) for child, (_, parent) in processes().items() if parent == pid)


def own_sampler(scratch: Scratch) -> int:
    return next(pid for pid, (name, _) in processes().items() if name == "runner-sampler" and
                bytes(scratch.dir) in Path(f"/proc/{pid}/cmdline").read_bytes())


def use_double(scratch: Scratch, count: int) -> None:
    """Half of the cards have no counter, so that both methods are at work."""
    cards = [{"uuid": f"GPU-{i}", "name": "double", "memory": 1 << 34, "watts": 200, "celsius": 60,
              "utilization": 90, "energy_mj": None if i % 2 else 0} for i in range(count)]
    machine = scratch.dir / "gpus.json"
    machine.write_text(json.dumps({"driver": "580", "gpus": cards}))
    scratch.env.update(NVML_DOUBLE=str(machine), LD_LIBRARY_PATH=str(BUILD / "doubles"))
    scratch.env.pop("CUDA_VISIBLE_DEVICES", None)


def drain(terminal: int, seconds: float) -> bytes:
    shown, deadline = b"", time.monotonic() + seconds
    while select.select([terminal], [], [], max(deadline - time.monotonic(), 0))[0]:
        shown += os.read(terminal, 1 << 16)
    return shown


def core_shares(scratch: Scratch, where: str) -> Iterator[Result]:
    run = scratch.runner("train", "--detach", "gpu.count=all", "--",
                         "python3", "-c", CHATTY).strip()
    terminal, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    watch = subprocess.Popen([RUNNER, "watch"], stdin=device, stdout=device,
                             env=scratch.env | {"TERM": "xterm", "LC_ALL": "C.UTF-8"})
    try:
        drain(terminal, 3)
        pids = [own_sampler(scratch), watch.pid]
        before = [cpu_seconds(pid) for pid in pids]
        assert drain(terminal, SECONDS), "watch drew nothing"
        sampling, watching = [(cpu_seconds(pid) - start) / SECONDS
                              for pid, start in zip(pids, before)]
    finally:
        watch.terminate()
        watch.wait()
        os.close(terminal)
        os.close(device)
        scratch.runner("stop", run)
    assert json.loads(scratch.runner("energy", "--json", run))["measured_seconds"] > SECONDS
    yield Result(f"measuring a run on {where}", "under 1% of a core", f"{sampling:.2%}",
                 0 < sampling < 0.01)
    yield Result(f"`watch` at 120x40, with a curve of 20,000 points and {where}",
                 "under 1% of a core", f"{watching:.2%}", 0 < watching < 0.01)


def training_seconds(scratch: Scratch, *argv: Word) -> float:
    """From the first epoch's line to the last one's."""
    with subprocess.Popen(argv, env=scratch.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          text=True) as trainer:
        marks = [time.perf_counter() for line in trainer.stdout or [] if line.startswith("epoch")]
    return marks[-1] - marks[0]


def slowdown(scratch: Scratch, where: str, real: bool) -> Result:
    config = scratch.dir / "classifier.properties"
    config.write_text("data.generated=true\ntraining.threads=1\n" + (
        "training.device=cuda\ntraining.epochs=40\n" if real else
        "training.device=cpu\ntraining.epochs=6\ntraining.trainSize=20000\n"))
    trainer: list[Word] = [BUILD / "runner-classifier", "--config", config,
                           "--out", scratch.dir / "models"]
    alone, measured = zip(*[(training_seconds(scratch, *trainer),
                             training_seconds(scratch, RUNNER, "energy", "--", *trainer))
                            for _ in range(ROUNDS)])
    usual = statistics.median(alone)
    lost, spread = statistics.median(measured) / usual - 1, (max(alone) - min(alone)) / usual
    return Result(f"the bundled trainer while {where} are measured",
                  "slower by less than the spread between runs",
                  f"{lost:+.1%} of {usual:.2f} s; the spread is {spread:.1%}", lost < spread)


def counter_joules() -> float:
    nvml, card, millijoules = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_uint64()
    if (nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card))
            or nvml.nvmlDeviceGetTotalEnergyConsumption(card, ctypes.byref(millijoules))):
        raise RuntimeError("GPU 0 has no energy counter")
    return millijoules.value / 1000


def accuracy(scratch: Scratch, real: bool, method: str, most: float, *flags: str) -> Result:
    what, target = f"{method}, against the GPU's counter read apart", f"within {most:.0%}"
    if not real:
        return Result(what, target, "needs a GPU", None)
    (scratch.dir / "load.properties").write_text(
        "data.generated=true\ntraining.device=cuda\ntraining.epochs=100000\n")
    load = 'timeout 21 "$0" --config load.properties --out load >/dev/null; rm -r load'
    before = counter_joules()
    bill = json.loads(scratch.run("env", "CUDA_VISIBLE_DEVICES=0", RUNNER, "energy", "--json",
                                  *flags, "--", "sh", "-c", load, BUILD / "runner-classifier"))
    truth = counter_joules() - before
    [card] = [source for source in bill["sources"] if source["name"] == "gpu0"]
    error = card["joules"] / truth - 1
    return Result(what, target, f"{error:+.2%} of {truth:.0f} J in {card['seconds']:.0f} s",
                  abs(error) <= most and card["seconds"] >= 20)


def run(scratch: Scratch) -> Iterator[Result]:
    real = bool(json.loads(scratch.runner("gpus", "--json"))["gpus"])
    if not real:
        use_double(scratch, 8)
    where = "this machine's GPUs" if real else "eight doubled GPUs"
    yield from core_shares(scratch, where)
    yield slowdown(scratch, where, real)
    if not real:
        yield Result("the same with a real driver, whose calls take milliseconds", "",
                     "needs a GPU", None)
    yield accuracy(scratch, real, "joules by the counter", 0.01)
    yield accuracy(scratch, real, "joules by integrating power", 0.05, "--integrate")

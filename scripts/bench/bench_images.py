"""Saving and restoring a process image, beside CRIU and the driver's calls by hand."""

import ctypes
import importlib.util
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable, Iterator

from measure import Result, Scratch

CRIU = Path(os.environ.get("RUNNER_TEST_CRIU", "/var/tmp/runner-criu")) / "bin"
ROUNDS = 3
TARGET = "at most 1.5 times"
# It holds 1 GiB, and shows that it can work by the time of the file `beat`.
TRAINER = """
import os, sys, time
if sys.argv[1] == "gpu":
    import torch
    held = torch.rand(1 << 28, device="cuda")
else:
    held = memoryview(os.urandom(1 << 20) * 1024)
open("beat", "w").close()
while float(held[0]) >= 0:
    os.utime("beat")
    time.sleep(0.005)
"""


def await_beat(folder: Path) -> None:
    since, beat = time.time(), folder / "beat"
    while not (beat.exists() and beat.stat().st_mtime > since):
        if time.time() > since + 300:
            raise TimeoutError("the trainer does not work")
        time.sleep(0.002)


def timed(action: Callable[[], object], folder: Path) -> float:
    start = time.perf_counter()
    action()
    await_beat(folder)
    return time.perf_counter() - start


def drive(pid: int, *steps: str) -> None:
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.cuInit(0)
    for step in steps:
        if getattr(cuda, f"cuCheckpointProcess{step}")(pid, ctypes.create_string_buffer(64)):
            raise OSError(f"the driver's {step} failed")


def by_hand(device: str) -> dict[str, float]:
    """As process 1 of its own namespaces."""
    Path("/proc/sys/kernel/ns_last_pid").write_text("1000")
    nothing = subprocess.DEVNULL
    pid = subprocess.Popen([sys.executable, "train.py", device], start_new_session=True,
                           stdin=nothing, stdout=nothing, stderr=nothing).pid
    Path("/proc/sys/kernel/ns_last_pid").write_text("2000")

    def call(*words: str) -> None:
        subprocess.run(words, check=True, capture_output=True)

    def criu(*words: str) -> None:
        call("criu", *words, "--unprivileged", "-D", "image")

    def move(*steps: str) -> None:
        if device == "gpu":
            call(sys.executable, "-S", __file__, str(pid), *steps)

    def save() -> None:
        move("Lock", "Checkpoint")
        criu("dump", "-t", str(pid), "--leave-running")
        move("Restore", "Unlock")

    def restore() -> None:
        criu("restore", "-d")
        move("Restore", "Unlock")

    times: dict[str, list[float]] = {"dump": [], "synced": [], "restore": []}
    await_beat(Path())
    for _ in range(ROUNDS):
        shutil.rmtree("image", ignore_errors=True)
        os.mkdir("image")
        times["dump"].append(timed(save, Path()))
        syncing = timed(lambda: call("sync", *map(str, Path("image").iterdir())), Path())
        times["synced"].append(times["dump"][-1] + syncing)
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        times["restore"].append(timed(restore, Path()))
    return {what: statistics.median(taken) for what, taken in times.items()}


def by_runner(scratch: Scratch, device: str) -> dict[str, float]:
    name = scratch.runner("train", "--detach", "checkpoint.method=process",
                          f"gpu.count={int(device == 'gpu')}", "--", sys.executable, "train.py",
                          device).strip()
    times: dict[str, list[float]] = {"first": [], "save": [], "restore": []}
    try:
        await_beat(scratch.dir)
        for _ in range(ROUNDS):
            for what in ("first", "save"):
                times[what].append(timed(lambda: scratch.runner("save", name), scratch.dir))
            scratch.runner("stop", "--now", name)
            times["restore"].append(
                timed(lambda: scratch.runner("resume", "--detach", name), scratch.dir))
    finally:
        scratch.runner("stop", "--now", name)
    return {what: statistics.median(taken) for what, taken in times.items()}


def compare(scratch: Scratch, device: str) -> Iterator[Result]:
    hand = json.loads(scratch.run("unshare", "--user", "--map-root-user", "--pid", "--fork",
                                  "--mount-proc", sys.executable, __file__, device))
    own = by_runner(scratch, device)
    for what, mine, peer, has_target in (
            ("a save, against a dump and a sync", "save", "synced", True),
            ("the same, against a dump that is left in memory", "save", "dump", False),
            ("an attempt's first save, with its trial restore", "first", "synced", False),
            ("a restore", "restore", "restore", True)):
        ratio = own[mine] / hand[peer]
        yield Result(f"1 GiB on the {device.upper()}: {what}", TARGET if has_target else "",
                     f"{ratio:.2f} times ({own[mine]:.2f} s against {hand[peer]:.2f} s)",
                     ratio <= 1.5 if has_target else None)


def run(scratch: Scratch) -> Iterator[Result]:
    scratch.env.update(PATH=f"{CRIU}:{scratch.env['PATH']}", XDG_RUNTIME_DIR=str(scratch.dir))
    (scratch.dir / "train.py").write_text(TRAINER)
    yield from compare(scratch, "cpu")
    if shutil.which("nvidia-smi") and importlib.util.find_spec("torch"):
        yield from compare(scratch, "gpu")
    else:
        yield Result("process images on a GPU", TARGET, "needs a GPU and PyTorch", None)


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        drive(int(sys.argv[1]), *sys.argv[2:])
    else:
        print(json.dumps(by_hand(sys.argv[1])))

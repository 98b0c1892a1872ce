"""Small trainers for tests of the supervisor, and ways to find runner's own processes."""

import os
import signal
import sys
import textwrap
from contextlib import suppress
from pathlib import Path

from support.harness import is_alive, wait_for

CPU = "gpu.count=0"
PRELUDE = """\
import os, signal, subprocess, sys, time
from pathlib import Path
out = Path(os.environ["RUNNER_CHECKPOINT_DIR"])
def idle():
    print("ready")
    while not Path("release").exists():
        time.sleep(0.02)
"""


def python_trainer(box, body, name="train.py"):
    """Writes a trainer and returns its command. In it, `out` is the checkpoint folder and `idle()`
    prints "ready" and waits for the file "release"."""
    box.write(name, PRELUDE + textwrap.dedent(body))
    return [sys.executable, "-S", name]


def start_ready(box, *args, **options):
    """Starts a run on the CPU and returns its id once its trainer has printed "ready"."""
    run = box.detach(CPU, *args, **options)
    box.wait_log(run, "ready")
    return run


def start_idle(box, *settings):
    return start_ready(box, *settings, "--", *python_trainer(box, "idle()"))


def release(box):
    box.write("release", "")


def own_process(box, role):
    """The pid of the box's one "__supervise" or "__keep", not of a worker that it forked."""
    def find():
        pids = [pid for pid in box.processes(f" {role} ") if name_of(pid) != "runner-sampler"]
        eldest = [pid for pid in pids if parent_of(pid) not in pids]
        return eldest[0] if len(eldest) == 1 else None
    return wait_for(find, what=role)


def name_of(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except OSError:
        return None


def parent_of(pid):
    try:
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    except OSError:
        return None


def send(number, *pids):
    """Some may be workers, which end by themselves."""
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def kill(*pids):
    """Kills them at one moment, so that none sees another die."""
    send(signal.SIGSTOP, *pids)
    send(signal.SIGKILL, *pids)
    wait_for(lambda: not any(map(is_alive, pids)))

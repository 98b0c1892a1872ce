"""Fails, or dies at, the Nth change to a disk while an image is made or restored."""

import os
import shutil
import struct

from support.harness import BUILD, ENDED, wait_for
from support.shared_host import SharedHost
from support.unsaving import equip, finish_as_unbroken, images, reach, start

DISARMED = -1 << 60


def go_on(box, run):
    """As a user would who finds the run in any state. Returns once its trainer is in epoch 15."""
    (box.dir / "go-10").touch()

    def has_got_there():
        status = box.status(run)
        if status["state"] in (*ENDED, "lost") or not box.processes("__supervise"):
            box.run("resume", "--detach", run, expect=None)
            return False
        return "epoch 15/20" in box.run("logs", run).stdout

    wait_for(has_got_there, 120, "the trainer to go on")


def survives(verb, mode, step, where=""):
    """`verb` is save, stop or resume. Returns the step that was hit, or None if there were fewer.
    With `where`, only steps whose path holds that text count."""
    with SharedHost(2) as host:
        box = equip(host.users[0], host.root)
        shutil.copy(BUILD / "runner-faults", box.program)
        counter, log = box.root / "fault.count", box.root / "fault.log"
        counter.write_bytes(struct.pack("q", DISARMED))
        counter.chmod(0o666)
        box.env.update(FAULT_COUNTER=str(counter), FAULT_AT=str(step), FAULT_MODE=mode,
                       FAULT_LOG=str(log), FAULT_WHERE=where)
        run = start(box)
        box.run("save", run)
        reach(box, run, 10)
        if verb == "resume":
            box.run("stop", "--now", run)
        with counter.open("r+b") as file:
            os.pwrite(file.fileno(), struct.pack("q", 0), 0)
            done = box.run(verb, run, *["--detach"] * (verb == "resume"), expect=None)
            os.pwrite(file.fileno(), struct.pack("q", DISARMED), 0)
        hit = log.read_text().splitlines()[0] if log.exists() else None
        print(f"{verb}: {mode} at step {step}, {hit}: {done.stderr}")
        go_on(box, run)
        # Whichever image is the newest now has to come back.
        wait_for(lambda: box.run("stop", "--now", run, expect=None).returncode == 0)
        box.run("resume", "--detach", run)
        finish_as_unbroken(box, run)
        # A request whose supervisor died may be carried out twice, so its number is not known.
        assert [name.endswith(".image") for name in images(box, run)] == [True], (
            images(box, run), box.run("checkpoints", run).stdout)
        return hit

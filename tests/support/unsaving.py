"""A trainer that cannot save, under checkpoint.method = process, and what an unbroken run gives."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from support.harness import BUILD, ROOT, wait_for

CRIU = Path(os.environ.get("RUNNER_TEST_CRIU", "/var/tmp/runner-criu")) / "bin"
TRAINER = ROOT / "tests" / "doubles" / "unsaving_trainer.py"
OUTPUTS = ("metrics.txt", "appended.txt", "reopened.txt", "result.txt")


def equip(box, folder=None):
    """Gives the box CRIU, the trainer and fit.conf, and puts runner's libraries in that folder."""
    if not (CRIU / "criu").exists():
        pytest.skip("CRIU is not installed: run `make criu`")
    for library in BUILD.glob("librunner-*.so") if folder else ():
        shutil.copy(library, folder)
    box.env["PATH"] = f"{CRIU}:/usr/bin:/bin:/usr/sbin"
    shutil.copy(TRAINER, box.dir / "train.py")
    box.write("fit.conf", """
        trainer.command = /usr/bin/python3 -S train.py
        checkpoint.method = process
        gpu.count = 0
        """)
    return box


@cache
def unbroken():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "go").touch()
        log = subprocess.check_output([sys.executable, TRAINER], cwd=folder, text=True)
        return log, [Path(folder, name).read_text() for name in OUTPUTS]


def reach(box, run, epoch):
    """Lets it train until it waits in that epoch."""
    for earlier in range(5, epoch, 5):
        (box.dir / f"go-{earlier}").touch()
    await_line(box, run, f"epoch {epoch}/20")


def await_line(box, run, text):
    wait_for(lambda: text in box.run("logs", run).stdout or has_failed(box, run), 180, text)


def has_failed(box, run):
    status = box.status(run)
    assert status["state"] != "failed", status["reason"]


def start(box, *settings, epoch=5, **options):
    run = box.detach("fit.conf", *settings, **options)
    reach(box, run, epoch)
    return run


def resume(box, run, *settings):
    attempt = box.status(run)["attempt"]
    box.run("resume", run, "--detach", *settings)
    await_restore(box, run, attempt + 1)


def await_restore(box, run, attempt, timeout=60):
    wait_for(lambda: f"attempt {attempt} resumed from" in notes(box, run) or has_failed(box, run),
             timeout, f"attempt {attempt}")


def notes(box, run):
    return "".join(path.read_text() for path in (box.store / "runs" / run).glob("events.*"))


def images(box, run):
    return sorted(path.name for path in (box.dir / "models" / run).iterdir()
                  if path.name != ".runner")


def first_manifest(box, run):
    return box.dir / "models" / run / "process-1.image" / "runner-image.json"


def amend(box, run, **fields):
    """Has the first image tell of another host, without a sign that it was touched."""
    path = first_manifest(box, run)
    before = path.stat()
    manifest = json.loads(path.read_text()) | dict(argv=None) | fields
    path.write_text(json.dumps(manifest, separators=",:").ljust(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def trainers(box):
    return [pid for pid in box.processes("train.py") if pid not in box.processes("__hold")]


def finish_as_unbroken(box, run):
    (box.dir / "go").touch()
    box.run("wait", run)
    log, outputs = unbroken()
    assert box.run("logs", run).stdout == log
    assert [(box.dir / name).read_text() for name in OUTPUTS] == outputs
    assert box.json("scores", run)["loss_points"] == 20


def check_loader(box, python, words, *settings):
    """A PyTorch trainer is stopped in its first epoch and killed in its second, and has to print
    what an unbroken one does."""
    shutil.copy(TRAINER.with_name("loader_trainer.py"), box.dir / "train.py")
    command = [python, "train.py", *words.split()]
    (box.dir / "go").touch()
    calm = box.detach("fit.conf", "run.name=calm", "checkpoint.method=files", *settings, "--",
                      *command)
    box.run("wait", calm)
    (box.dir / "go").unlink()
    run = box.detach("fit.conf", *settings, "--", *command)
    await_line(box, run, "epoch 1/3")
    box.run("stop", run)
    assert not box.processes("train.py") + box.processes("multiprocessing")
    # As after a reboot.
    manifest = json.loads(first_manifest(box, run).read_text())
    for name in manifest["files"]:
        if name.startswith("/dev/shm/"):
            Path(name).unlink(missing_ok=True)
    for folder in manifest["sockets"]:
        shutil.rmtree(folder)
    resume(box, run)
    (box.dir / "go-1").touch()
    box.run("save", run)
    await_line(box, run, "epoch 2/3")
    os.kill(box.status(run)["pid"], signal.SIGKILL)
    await_restore(box, run, 3)
    (box.dir / "go").touch()
    box.run("wait", run)
    assert box.run("logs", run).stdout == box.run("logs", calm).stdout

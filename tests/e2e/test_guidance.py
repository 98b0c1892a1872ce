"""What a newcomer is told after a slip, or when there is nothing to show yet."""

import fcntl
import os
import pty
import select
import struct
import termios
from contextlib import closing, suppress

import pytest

from support.gpus import Gpus
from support.harness import wait_for
from support.install import install
from support.trainers import CPU, python_trainer, release, start_idle


class Terminal:
    """A command whose output goes to a terminal that wide."""

    def __init__(self, box, columns, *args):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = box.start(*args, stdout=slave, stderr=slave,
                                 env={"TERM": "xterm", "NO_COLOR": "1"})
        os.close(slave)
        self.shown = b""

    def text(self):
        with suppress(OSError):
            while select.select([self.master], [], [], 0)[0]:
                self.shown += os.read(self.master, 65536)
        return self.shown.decode(errors="replace")

    def close(self):
        os.close(self.master)


@pytest.mark.parametrize("typed, advice", [
    ("ls", "`runner status`"),
    ("kill x", "`runner stop`"),
    ("version", "`runner --version`"),
    ("fit.conf", "`runner train CONFIG`"),
    ("train fit.cnof", "Did you mean fit.conf?"),
    ("train ./fit", "Did you mean ./fit.conf?"),
    ("train fit.py", "is a script, not a config"),
    ("train fit.conf other", "'fit.conf' is the CONFIG already"),
    ("train fit.conf gpu.count = 2", "without spaces"),
    ("train fit.conf --gpus 2", "KEY=VALUE, as in gpu.count=2"),
    ("help gpu.number", "not one of runner's keys"),
])
def test_a_slip_is_answered_with_what_was_meant(box, typed, advice):
    box.write("fit.conf", "trainer.command = true\n")
    assert advice in box.run(*typed.split(), expect=2).stderr


def test_an_installed_example_is_pointed_to(box):
    example = box.write("share/runner/props/sli.conf", "")
    install(box, "bin")
    assert f"Did you mean {example}?" in box.run("train", "props/sli.conf", expect=2).stderr


def test_only_a_similar_run_is_suggested(box):
    box.run("train", CPU, "run.name=lm", "--", "true")
    assert "Did you mean lm-1?" in box.run("status", "ml", expect=2).stderr
    assert "Did you mean" not in box.run("status", "xy", expect=2).stderr


def test_help_explains_a_key_or_a_group(box):
    def keys(topic):
        return [line.split()[0] for line in box.run("help", topic).stdout.splitlines()[::2]]
    assert keys("gpu.count") == ["gpu.count"]
    assert keys("env.HF_HOME") == ["env.NAME"]
    assert keys("energy.") == ["energy.carbonIntensity", "energy.price"]
    assert "restart.max" in keys("restart")


def test_train_says_that_it_does_not_sweep(box):
    assert "`runner sweep`" in box.run("train", "--dry-run", CPU, "sweep.vary.env.A=1, 2", "--",
                                       "true").stderr


@pytest.mark.parametrize("saves, settings, promise", [
    (True, ["restart.max=0", "trainer.resumeArgs=again"], "continues it"),
    (False, ["restart.max=0", "trainer.resumeArgs=again"], "starts it again"),
    (True, ["restart.max=0"], "starts it again"),
    (True, [], "says what it needs"),
])
def test_resume_is_said_to_continue_only_what_it_can(box, saves, settings, promise):
    command = python_trainer(box, f"""
        import zipfile
        if {saves}:
            with zipfile.ZipFile(out / "model1.zip", "w") as model:
                model.writestr("weights", "1")
        sys.exit(1)
    """)
    assert promise in box.run("train", CPU, *settings, "--", *command, expect=1).stderr


def test_a_run_that_fits_no_gpu_is_told_what_to_change(box):
    Gpus(box, 1)
    assert "lower gpu.memory" in box.run("train", "gpu.memory=40G", "--", "true", expect=1).stderr
    Gpus(box, 0)
    assert "set cluster.scheduler" in box.run("train", "--", "true", expect=1).stderr


def test_checkpoints_says_where_it_looked(box):
    box.run("train", CPU, "--", "true")
    assert "no checkpoints in models/true-1" in box.run("checkpoints").stderr


def test_a_queued_run_is_said_not_to_have_started(box):
    Gpus(box, 1).occupy(0)
    run = box.detach("--", "true")
    for command in ("logs", "scores"):
        assert box.run(command).stderr == f"{run} has not started\n"


def test_a_state_is_not_said_twice(box):
    run = start_idle(box)
    assert box.run("stop").stdout.count("stopped") == 1
    assert box.run("status", run).stdout.startswith(f"{run} stopped on request\n")


def test_a_silent_trainer_is_shown_to_be_running(box):
    Gpus(box, 1)
    command = ["sh", "-c", "until [ -e release ]; do sleep 0.05; done"]
    with closing(Terminal(box, 80, "train", "run.name=lm", "--", *command)) as terminal:
        wait_for(lambda: "lm-1 is running on GPU 0" in terminal.text())
        release(box)
        wait_for(lambda: "finished" in terminal.text())
        assert terminal.process.wait() == 0


@pytest.mark.parametrize("columns", [76, 110])
def test_a_long_note_is_broken_between_words(box, columns):
    gpus = Gpus(box, 3)
    for index in range(3):
        gpus.occupy(index)
    reason = box.status(box.detach("--", "true"))["reason"]
    with closing(Terminal(box, columns, "status")) as terminal:
        wait_for(lambda: "HOLDERS" in terminal.text())
        runs = terminal.text().split("\r\n\r\n")[0]
        assert terminal.process.wait() == 0
    assert len(reason) > columns >= max(map(len, runs.splitlines()))
    assert reason in " ".join(runs.split())

"""The tutorial's commands work as printed, with a real sshd as the second host."""

import pickle
import re
import shlex
import shutil

from support.harness import ROOT


def model_in(folder):
    path, = folder.glob("*.pkl")
    return pickle.loads(path.read_bytes())


def test_the_tutorial(box, site):
    shutil.copy(ROOT / "props/tutorial/train.py", box.dir)
    page = (ROOT / "docs/tutorial.md").read_text()
    commands = re.findall(r"^\$ runner (.*)$", page, re.MULTILINE)
    assert len(commands) > 15
    for command in commands:
        # doctor's status tells of the machine that the tests run on.
        site.run(*shlex.split(command), expect=None if command.startswith("doctor") else 0)
    assert model_in(box.dir / "models")["epoch"] == 5
    box.run("pull", "--best", "--run", "train-1", "old/")
    assert model_in(box.dir / "old") == model_in(box.dir / "models")
    assert box.status("train-3")["epoch"] == 8
    assert "epoch 1/8" not in box.run("logs", "train-3").stdout
    assert abs(model_in(box.dir / "winner")["weight"] - 3) < 0.1
    assert 2 < model_in(box.dir / "far")["weight"] < 3

"""`runner watch` in a real terminal."""

import os
import shlex
import signal
import subprocess

import pytest

from support.gpus import GIB, Gpus, cards
from support.harness import wait_for
from support.puppet import Puppet


class Terminal:
    """A tmux of the box's own, in which a shell runs `watch` and notes the terminal's modes."""

    def __init__(self, box, *args, size=(80, 24), env=""):
        self.box = box
        script = (f"stty -g > before; echo earlier; {env} {shlex.quote(str(box.program))} watch "
                  f"-n 0.1 {shlex.join(args)}; code=$?; stty -g > after; echo exit $code; read x")
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script, ";",
                  "set", "status", "off")

    def tmux(self, *args):
        return subprocess.run(["tmux", "-u", "-S", "tmux", "-f", os.devnull, *map(str, args)],
                              cwd=self.box.dir, env=self.box.env, check=True, text=True,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, *texts, without=None):
        seen = []

        def look():
            seen[:] = [self.tmux("capture-pane", "-p")]
            return all(text in seen[0] for text in texts) and not (without and without in seen[0])
        wait_for(look, what=seen)
        return seen[0]


def training(box, *settings, name="toy"):
    trainer = Puppet(box, *settings, name=name)
    trainer.say(*(f"epoch {n}/40 loss {1 / n:.3f} val_accuracy 0.{50 + n}" for n in range(1, 21)))
    return trainer


def test_everything_fits_80_by_24_and_follows_a_resize(box):
    gpus = Gpus(box, cards(8, watts=250))
    training(box, "gpu.devices=1").say("the last line")
    gpus.occupy(7, memory=9 * GIB)
    gpus.set(1, utilization=97)
    terminal = Terminal(box)
    screen = terminal.shows("97%", "pid 4200000", "20/40", "toy-1 loss 0.05", "the last line",
                            "q quit").splitlines()
    assert len(screen) == 24 and "q quit" in screen[-1]
    assert [line.split()[-1] for line in screen if "250 W" in line][:2] == ["-", "toy-1"]
    assert any("\u2800" < character <= "\u28ff" for character in "".join(screen))
    for width, height in [(20, 4), (1, 1), (130, 45)]:
        terminal.tmux("resize-window", "-x", width, "-y", height)
    wait_for(lambda: "q quit" in terminal.shows("TITAN RTX").splitlines()[44])


def test_a_line_that_is_cut_says_so(box):
    training(box, "gpu.count=0").say("a" * 79, "b" * 80)
    Terminal(box).shows(f" {'a' * 79}\n", f" {'b' * 78}…\n")


@pytest.mark.parametrize("args, env", [(["--ascii"], ""), ([], "LC_ALL=C")])
def test_ascii(box, args, env):
    Gpus(box, 1)
    training(box).say("größer 模型")
    assert Terminal(box, *args, env=env).shows("> toy-1", "toy-1 loss", "gr??er", "100 W").isascii()


def test_keys_choose_pause_resume_and_stop(box):
    first = training(box, "gpu.count=0", name="first")
    second = training(box, "gpu.count=0", name="second")
    terminal = Terminal(box)
    terminal.shows("▸ second-1", "second-1 log")
    terminal.press("Down", "m")
    terminal.shows("▸ first-1", "first-1 val_accuracy 0.7")
    terminal.press("l")
    terminal.shows("epoch 1/40", without="STATE")
    terminal.press("l", "r")
    terminal.shows("already running")
    terminal.press("p")
    box.wait_state(first.id, "paused")
    terminal.press("r")
    box.wait_state(first.id, "running")
    terminal.press("Up", "s")
    terminal.shows("Stop second-1?")
    terminal.press("n", "Down", "s", "y", "q")
    box.wait_state(first.id, "stopped")
    terminal.shows("exit 0")
    assert box.status(second.id)["state"] == "running"


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM])
def test_the_terminal_is_restored(box, ending):
    terminal = Terminal(box, env="trap : INT;")
    terminal.shows("No runs yet", without="earlier")
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        shell = int(terminal.tmux("display", "-p", "#{pane_pid}"))
        os.kill(int(subprocess.check_output(["pgrep", "-P", str(shell)])), ending)
    terminal.shows("earlier\nexit 0")
    assert (box.dir / "before").read_text() == (box.dir / "after").read_text()
    assert terminal.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


def test_it_ends_with_its_terminal(box):
    Gpus(box, 1)
    terminal = Terminal(box, env="trap '' HUP;")
    terminal.shows("100 W")
    terminal.tmux("kill-server")
    wait_for(lambda: not box.processes(), what="watch and its helpers to end")


def test_a_log_cannot_drive_the_terminal(box):
    trainer = Puppet(box, "gpu.count=0")
    trainer.say("a\x1b]0;taken\x07b\x1b[2J\x1b[31mc", "old\rnew")
    terminal = Terminal(box, trainer.id)
    terminal.shows(" abc\n new\n", "STATE")
    assert "taken" not in terminal.tmux("display", "-p", "#{pane_title}")


def test_only_the_end_of_a_log_is_shown(box):
    trainer = Puppet(box, "gpu.count=0")
    trainer.say("first", "a" * 60_000)
    terminal = Terminal(box)
    terminal.shows("first", "aaa")
    trainer.say("b" * 6_000, "last")
    terminal.shows("aaa", "last", without="first")


def test_refusals(box):
    assert "needs a terminal" in box.run("watch", expect=2).stderr
    assert "--interval" in box.run("watch", "-n", "0", expect=2).stderr
    Terminal(box, env="TERM=no-such").shows("does not know the terminal", "exit 1")

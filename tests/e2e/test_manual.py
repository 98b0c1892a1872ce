"""The man pages and the shells' completion."""

import re
import subprocess

import pytest

from support.harness import BUILD, ROOT, wait_for
from support.trainers import CPU, python_trainer


def words(text):
    return " ".join(text.split())


def man_page(box, name):
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"], check=True,
                          input=box.run("__manual", name).stdout, capture_output=True, text=True)
    assert done.stderr == ""
    return words(done.stdout)


def commands(box):
    return re.findall(r"  ([a-z]+)  ", box.run("help").stdout)


def test_help_has_every_command_on_one_screen(box):
    lines = box.run("help").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert sorted(commands(box)) == box.run("__complete", "--", "").stdout.split()


def test_the_commands_page_says_all_that_help_does(box):
    page = man_page(box, "runner.1")
    assert len(commands(box)) > 15
    for command in commands(box):
        for line in box.run(command, "--help").stdout.splitlines():
            if "--help" not in line and "--host ALIAS " not in line:
                assert words(line.removeprefix("Usage: ")) in page


def test_the_keys_page_says_all_that_help_does(box):
    page = man_page(box, "runner.conf.5")
    lines = box.run("help", "keys").stdout.splitlines()
    assert len(lines) > 100
    for line in lines:
        assert words(line) in page


@pytest.mark.parametrize("typed, offered", [
    (["sta"], ["status"]),
    (["logs", "--f"], ["--follow"]),
    (["stop", ""], ["true-1"]),
    (["pull", "--run", "t"], ["true-1"]),
    (["train", "a.conf", "gpu.co"], [":files", "gpu.count="]),
    (["train", "restart.onOom="], ["restart.onOom=fail", "restart.onOom=shrink"]),
    (["resume", "gpu.yield=t"], ["gpu.yield=true"]),
    (["train", "trainer.dir="], [":files"]),
    (["export", "t"], ["tensorboard", "true-1"]),
    (["help", "k"], ["keys"]),
    (["logs", "-n", ""], []),
])
def test_candidates(box, typed, offered):
    box.run("train", CPU, "--", "true")
    assert box.run("__complete", "--", *typed).stdout.splitlines() == offered


@pytest.mark.parametrize("shell, setup", [
    ("bash --norc", "source {}/runner.bash"),
    ("zsh -f", "fpath+=({}); autoload compinit; compinit -u -D"),
])
def test_tab_completes_runs_and_checkpoints(box, shell, setup):
    command = python_trainer(box, """
        import zipfile
        with zipfile.ZipFile(out / "model $(1).zip", "w") as model:
            model.writestr("weights", "1")
    """)
    box.run("train", CPU, "--", *command)
    env = box.env | {"PATH": f"{BUILD}:{box.env['PATH']}", "TERM": "xterm"}

    def tmux(*args):
        return subprocess.run(["tmux", "-S", "tmux", "-f", "/dev/null", *args], cwd=box.dir,
                              env=env, check=True, capture_output=True, text=True).stdout

    tmux("new-session", "-d", "-x", "200", shell)
    tmux("send-keys", setup.format(ROOT / "scripts/completion") + "; echo $((6 * 7))", "Enter")
    wait_for(lambda: "42" in tmux("capture-pane", "-p").split())
    for typed, completed in (("runner logs tr", "runner logs train-1"),
                             ("runner train a=b gpu.p2p=r", "runner train a=b gpu.p2p=require"),
                             ("runner train gpu.count=", "runner train gpu.count=all"),
                             ("runner pull mod", r"runner pull model\ \$\(1\).zip")):
        tmux("send-keys", "C-u", typed, "Tab")
        wait_for(lambda: completed in tmux("capture-pane", "-p"), what=completed)


def test_the_architecture_page_has_a_row_for_every_folder():
    section = (ROOT / "docs/architecture.md").read_text().partition("| Row |")[2]
    cells = [row.split("|")[1] for row in section.partition("\n\n")[0].splitlines()[1:]]
    folders = {path.name for path in (ROOT / "runner").iterdir()} - {"helpers"}
    assert set(re.findall("`(.+?)`", "".join(cells))) == folders

"""Docker's way: an ordinary user's client, and a daemon of root's whose containers descend from it
and cannot be signalled directly. Both are a real Podman's."""

import os
import shutil
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest

from support.gpus import uuid
from support.harness import is_alive, wait_for
from support.images import SLOW_BELOW_SHELLS, TRAINER, busybox_root

# The default limits are above what some hosts allow even root.
CONFIG = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
RUN = ("podman", "--remote", "run", "--rm", "--network", "none")


class Engine:
    def __init__(self, host):
        self.dir = host.root / "engine"
        self.dir.mkdir(mode=0o711)
        (self.dir / "containers.conf").write_text(CONFIG)
        self.env = os.environ | {"CONTAINERS_CONF": str(self.dir / "containers.conf")}
        self.words = ["podman", "--storage-driver=vfs", f"--root={self.dir}/store",
                      f"--runroot={self.dir}/run", f"--tmpdir={self.dir}/tmp",
                      f"--network-config-dir={self.dir}/net"]
        self.socket = self.dir / "socket"
        image = shutil.make_archive(self.dir / "image", "tar", busybox_root(self.dir / "root"))
        self.ask("import", image, "image")
        self.daemon = subprocess.Popen(
            [*self.words, "system", "service", "--time=0", f"unix://{self.socket}"], env=self.env)
        wait_for(self.socket.exists)

    def ask(self, *words):
        return subprocess.run([*self.words, *words], env=self.env, check=True, text=True,
                              capture_output=True).stdout

    def pids(self):
        return [int(pid) for pid in self.ask("ps", "--format", "{{.Pid}}").split()]

    def close(self):
        self.ask("rm", "--all", "--force", "--time=0")
        self.daemon.terminate()
        self.daemon.wait()


@pytest.fixture
def engine(host):
    if not shutil.which("podman"):
        pytest.skip("needs Podman; `make test-containers` installs it")
    started = Engine(host)
    yield started
    started.close()


@pytest.fixture
def user(host, engine):
    box = host.users[0]
    shutil.chown(engine.socket, box.identity["user"])
    box.env.update(CONTAINER_HOST=f"unix://{engine.socket}", XDG_RUNTIME_DIR=str(box.home))
    return box


def start(box, *command, settings=()):
    run = box.detach("checkpoint.signal=USR1", "restart.max=1", *settings, "--", *command)
    box.wait_log(run, "ready")
    return run


def saved(box, run):
    return sorted(Path(c["path"]).name for c in box.json("checkpoints", run)["checkpoints"])


@pytest.mark.parametrize("inside", [
    ("sh", "-c", textwrap.dedent(TRAINER)),
    SLOW_BELOW_SHELLS],
    ids=["first", "below_shells"])
def test_save_and_stop_reach_the_trainer_and_it_resumes(user, engine, inside):
    run = start(user, *RUN, "image", *inside)
    user.run("save", run)
    assert saved(user, run) == ["step1.ckpt"]
    user.run("stop", run)
    last = saved(user, run)[-1]
    assert last == "step3.ckpt" and not engine.pids()
    user.run("resume", "--detach", run)
    user.wait_log(run, f"from step {last[4]},")
    user.run("stop", "--now", run)
    assert not engine.pids()


def test_a_trainer_without_handlers_neither_saves_nor_outlasts_a_stop(user, engine):
    run = start(user, *RUN, "image", "sh", "-c", "echo ready; exec sleep 600",
                settings=["trainer.stopGrace=10m"])
    assert "USR1" in user.run("save", run, expect=1).stderr
    user.run("stop", run, timeout=60)
    assert not engine.pids()


@pytest.mark.parametrize("victims", [["podman --remote run"], ["__keep", "podman --remote run"]])
def test_no_container_outlives_a_killed_client(user, engine, victims):
    run = start(user, *RUN, "image", "sh", "-c", "echo ready; exec sleep 600",
                settings=["restart.max=0"])
    [first] = engine.pids()
    for victim in victims:
        for pid in user.processes(victim):
            os.kill(pid, signal.SIGKILL)
    user.run("wait", run, expect=1)
    assert not is_alive(first)


def test_a_script_that_starts_the_container_is_followed_too(user, engine):
    user.write("trainer.sh", TRAINER)
    user.write("run.sh", f'{" ".join(RUN)} image sh -c "$(cat trainer.sh)"\necho over\n')
    run = start(user, "sh", "run.sh")
    user.run("save", run)
    assert saved(user, run) == ["step1.ckpt"]
    user.run("stop", "--now", run)
    assert not engine.pids()


def test_its_processes_count_as_the_runs(host, user, engine):
    run = start(user, *RUN, "image", "sh", "-c", "env; echo ready; exec sleep 600",
                settings=["env.NOTE=a b"])
    shown = user.run("logs", run).stdout
    assert f"NVIDIA_VISIBLE_DEVICES={uuid(1)}\n" in shown and "NOTE=a b\n" in shown
    [first] = engine.pids()
    host.gpus.occupy(1, pid=first)
    holders = host.users[1].json("gpus")["gpus"][1]["holders"]
    assert [(holder["run"], holder["pid"]) for holder in holders] == [(run, first)]
    assert "container" in user.run("pause", run, expect=1).stderr
    user.run("stop", "--now", run)


def test_a_client_whose_container_is_yet_to_be_found_is_not_taken_for_a_saver(user, engine):
    """The client catches every signal. Here the engine never says where its container is."""
    user.write("bin/podman", f"""
        #!/bin/sh
        case " $* " in *" inspect "*) [ -e {user.dir}/answer ] || exit 1;; esac
        exec {shutil.which("podman")} "$@"
        """, executable=True)
    user.env["PATH"] = f"{user.dir}/bin:{user.env['PATH']}"
    run = start(user, *RUN, "image", "sh", "-c", "echo ready; exec sleep 600")
    assert "container" in user.run("pause", run, expect=1).stderr
    assert user.status(run)["state"] == "running"
    user.write("answer", "")
    user.run("stop", "--now", run)
    assert not engine.pids()


def test_a_mounted_project_has_the_runs_own_code_and_gets_what_root_wrote(user, engine):
    user.write("data/set.bin", "samples")
    user.write("train.sh", """
        busybox mkdir -p __pycache__ $RUNNER_RUN_ID
        echo first $(cat data/set.bin) >$RUNNER_RUN_ID/result
        """)
    user.run("train", "--", *RUN, "-v", f"{user.dir}:/w", "-w", "/w", "image", "sh", "train.sh")
    user.write("train.sh", "exit 1")
    user.run("rerun")
    assert (user.dir / "podman-2" / "result").read_text() == "first samples\n"
    user.run("rm", "podman-2")

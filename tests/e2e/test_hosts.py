"""Runs seen from another host or container, which are dead only on evidence."""

import json
import shlex
import signal
import subprocess

import pytest

from support.harness import RUNNER, is_alive, wait_for
from support.trainers import CPU, kill, name_of, own_process, send, start_ready

NAMESPACES = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
OTHER_BOOT = "11111111-2222-3333-4444-555555555555"


class Place:
    """A container on this host, or with `boot` another host of the same name. It lasts until it is
    destroyed, and `run` runs runner there."""

    def __init__(self, box, boot=None):
        self.box = box
        disguise = f"mount --bind {box.write('boot', boot)} /proc/sys/kernel/random/boot_id" \
            if boot else "true"
        self.holder = subprocess.Popen(
            [*NAMESPACES, "--kill-child", "sh", "-c", f"{disguise} && echo up && exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=box.env)
        if not self.holder.stdout.readline():
            pytest.skip("needs user namespaces")
        spaces = f"/proc/{self.holder.pid}/ns"
        self.program = box.write(f"inside-{self.holder.pid}", f"""
            #!/bin/sh
            exec nsenter --user={spaces}/user --mount={spaces}/mnt --preserve-credentials \\
                --pid={spaces}/pid_for_children --wd="$PWD" {shlex.quote(str(RUNNER))} "$@"
        """, executable=True)

    def run(self, *args, **options):
        self.box.program = self.program
        try:
            return self.box.run(*args, **options)
        finally:
            self.box.program = RUNNER

    def state(self, run):
        return json.loads(self.run("status", "--json", run).stdout)["runs"][0]["state"]

    def start(self, name="job"):
        self.run("train", "--detach", CPU, f"run.name={name}", "restart.max=1", "--", "sh", "-c",
                 'echo "ready $$"; echo w > $RUNNER_CHECKPOINT_DIR/model1.bin; exec sleep 600')
        self.box.wait_log(name, "ready")
        return f"{name}-1"

    def destroy(self):
        self.holder.communicate()


def age(box, run):
    """Makes it an hour since the run's last heartbeat."""
    folder = box.store / "runs" / run
    (folder / "summary").unlink()
    for heartbeat in folder.glob("heartbeat.*"):
        heartbeat.write_text(f"{float(heartbeat.read_text()) - 3600:020.6f}\n")
    manifest = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(manifest | {"created": manifest["created"] - 3600}))


@pytest.mark.parametrize("supervised", [True, False])
def test_a_host_of_the_same_name_leaves_a_living_run_alone(box, supervised):
    run = start_ready(box, "--", "sh", "-c",
                      "echo w > $RUNNER_CHECKPOINT_DIR/model1.bin; echo ready; exec sleep 600")
    pid = wait_for(lambda: box.status(run)["pid"])
    twin = Place(box, OTHER_BOOT)
    if not supervised:
        kill(own_process(box, "__supervise"))
        (box.store / "runs" / run / "summary").unlink()
    assert twin.state(run) == ("running" if supervised else "unknown")
    twin.run("resume", "--detach", run, expect=1)
    twin.run("rm", "--checkpoints", run, expect=1)
    assert "alive" in twin.run("rm", "--force", "--checkpoints", run, expect=1).stderr
    assert is_alive(pid) and box.status(run)["attempt"] == 1
    assert (box.dir / "models" / run / "model1.bin").exists()
    if supervised:
        twin.run("stop", run)
        assert not is_alive(pid)


def test_a_boot_whose_heartbeat_ended_before_this_one_began_is_over(box):
    earlier = Place(box, OTHER_BOOT)
    run = earlier.start()
    earlier.destroy()
    assert box.status(run)["state"] == "running"
    (box.store / "runs" / run / f"heartbeat.{OTHER_BOOT}").write_text("1")
    assert box.status(run)["state"] == "lost"


@pytest.mark.parametrize("command, state", [(["resume", "--detach"], "running"),
                                            (["stop"], "stopped"), (["rm"], None)])
def test_a_run_whose_container_is_gone_is_written_off(box, command, state):
    container = Place(box)
    run = container.start()
    container.destroy()
    box.run(*command, run)
    assert [shown["state"] for shown in box.json("status")["runs"]] == [state] * bool(state)
    assert (box.store / "runs" / run / "written-off.1").exists() == bool(state)


def test_a_run_that_answers_from_its_container_is_not(box):
    run = Place(box).start()
    age(box, run)
    box.run("resume", "--detach", run, expect=1)
    assert not list((box.store / "runs" / run).glob("written-off.*"))


def test_a_host_that_was_only_cut_off_ends_its_trainer_when_it_wakes(box):
    far = Place(box, OTHER_BOOT)
    run = far.start()
    asleep = [pid for pid in box.processes() if name_of(pid) not in ("unshare", "cat")]
    send(signal.SIGSTOP, *asleep)
    assert "already running" in box.run("resume", "--detach", run, expect=1).stderr
    (box.store / "runs" / run / "summary").unlink()
    # By its own clock, which is ahead.
    heartbeat = box.store / "runs" / run / f"heartbeat.{OTHER_BOOT}"
    heartbeat.write_text(f"{float(heartbeat.read_text()) + 3600:020.6f}\n")
    box.run("resume", "--detach", run)
    send(signal.SIGCONT, *asleep)
    wait_for(lambda: not any(map(is_alive, asleep)), what="its processes to end")
    status = box.status(run)
    assert (status["state"], status["attempt"]) == ("running", 2)


def test_a_sweep_is_written_off_with_its_trials(box):
    box.write("search.conf", f"trainer.command = sh trial.sh ${{x}}\n{CPU}\nsweep.vary.x = 1, 2\n"
                             "sweep.parallel = 2")
    box.write("trial.sh", 'touch "began-$1"; [ -e go ] || sleep 600; echo "epoch 1 loss $1"')
    container = Place(box)
    container.run("sweep", "--detach", "search.conf")
    wait_for(lambda: len(list(box.dir.glob("began-*"))) == 2)
    container.destroy()
    box.write("go", "")
    box.run("resume", "search")
    assert box.json("status", "search")["sweep"]["state"] == "finished"

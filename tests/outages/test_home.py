"""RUNNER_HOME gives errors, hangs or is unmounted, and comes back."""

import os
import re
import signal
import time

import pytest

from support.file_server import KINDS
from support.gpus import Gpus
from support.harness import is_alive, wait_for
from support.kills import kill
from support.shared_host import queued, running
from support.trainers import CPU, own_process, python_trainer, release, start_idle, start_ready

# Prints more than a pipe holds, and would die of a write that failed.
TALKS = """
    idle()
    for line in range(20_000):
        print("line", line)
    Path("talked").touch()
    sys.exit({status})
"""
LINES = "ready\n" + "".join(f"line {line}\n" for line in range(20_000))


@pytest.fixture(autouse=True)
def home(box, server):
    box.env["RUNNER_HOME"] = str(server.path / "home")


@pytest.mark.parametrize("kind", KINDS)
def test_a_trainer_goes_on_to_its_end_and_nothing_of_it_is_lost(box, server, kind):
    run = start_ready(box, "--", *python_trainer(box, TALKS.format(status=0)))
    follower = box.start("wait", run)
    pid = wait_for(lambda: box.status(run)["pid"])
    with server.away(kind):
        release(box)
        wait_for(lambda: not is_alive(pid))
        assert (box.dir / "talked").exists()
        assert kind != "unmount" or not list(server.path.iterdir())
    follower.communicate()
    box.run("wait", run)
    assert box.run("logs", run).stdout == LINES
    assert box.status(run)["attempt"] == 1
    observed = server.path / "home/runs" / run / "attempts/1/node-0/rank-0.writes"
    assert re.search(rf" {len(LINES)} [ \d]*/\S*/talked", observed.read_text())


def test_the_wait_is_noted_and_is_no_stall(box, server):
    script = "echo ready; while :; do echo tick; echo >> ticks; sleep 0.1; done"
    run = start_ready(box, "restart.stall=3s", "--", "sh", "-c", script)
    follower = box.start("wait", run)
    ticks = box.dir / "ticks"
    box.run("status", run)
    with server.away("errors"):
        enough = wait_for(lambda: ticks.exists() and ticks.stat().st_size) + 40
        wait_for(lambda: ticks.stat().st_size > enough)
    wait_for(lambda: any("is away: Input/output" in note["text"]
                         for note in box.status(run)["notes"]))
    assert box.status(run)["attempts"][0]["ended"] is None and follower.poll() is None
    box.run("stop", run)
    follower.communicate()
    assert follower.returncode == 3


@pytest.mark.parametrize("kind", ["errors", "unmount"])
def test_commands_say_that_it_is_away_and_start_nothing_in_its_place(box, server, kind):
    box.run("train", CPU, "--", "true")
    wait_for(lambda: not box.processes())
    with server.away(kind):
        for command in (["status"], ["status", "--json"], ["status", "--all"], ["logs"], ["stop"],
                        ["rm", "true-1"], ["export", "prometheus", "-o", "a.prom"],
                        ["train", CPU, "--", "true"]):
            said = box.run(*command, expect=1).stderr
            assert ("not mounted" if kind == "unmount" else "Input/output error") in said, command
        assert kind != "unmount" or not list(server.path.iterdir())
    assert box.detach(CPU, "--", "true") == "true-2"


def test_a_command_says_that_it_waits_for_one_that_hangs(box, server):
    box.run("train", CPU, "--", "true")
    with server.away("stall"):
        status = box.start("status")
        assert "does not answer" in status.stderr.readline()
    assert "true-1" in status.communicate()[0]


@pytest.mark.parametrize("kind", ["errors", "unmount"])
def test_a_sweep_loses_no_trial(box, server, kind):
    box.write("trial.sh", 'touch "began-$1"; until [ -e go ]; do sleep 0.05; done; '
                          'echo "epoch 1 loss $1"; touch "done-$1"')
    box.write("search.conf", f"trainer.command = sh trial.sh ${{x}}\n{CPU}\nsweep.vary.x = 1, 2, 3"
                             "\nsweep.parallel = 1")
    box.run("sweep", "--detach", "search.conf")
    wait_for((box.dir / "began-1").exists)
    with server.away(kind):
        box.write("go", "")
        wait_for((box.dir / "done-1").exists)
        time.sleep(1)  # Lets the controller look; a test that is too quick only proves less.
        assert kind != "unmount" or not list(server.path.iterdir())
    box.run("wait", "search")
    assert [run["state"] for run in box.json("status")["runs"]] == ["finished"] * 3


def test_a_home_that_is_gone_for_good_can_be_begun_anew(box, server):
    box.run("train", CPU, "--", "true")
    wait_for(lambda: not box.processes())
    server.unmount()
    assert "mkdir -p" in box.run("status", expect=1).stderr
    (server.path / "home/runs").mkdir(parents=True)
    assert "No runs yet" in box.run("status").stdout


@pytest.mark.parametrize("kind", ["errors", "unmount"])
def test_a_restart_waits_for_it(box, server, kind):
    run = start_ready(box, "restart.max=1", "--", *python_trainer(box, """
        if not Path("release").exists():
            idle()
            sys.exit(1)
    """))
    pid = wait_for(lambda: box.status(run)["pid"])
    with server.away(kind):
        release(box)
        wait_for(lambda: not is_alive(pid))
    box.run("wait", run)
    assert [attempt["exit_code"] for attempt in box.status(run)["attempts"]] == [1, 0]


def test_a_new_keeper_finds_the_output_that_a_dead_one_had_not_copied(box, server):
    command = python_trainer(box, TALKS.format(status="time.sleep(600)"))
    run = start_ready(box, "--", *command)
    with server.away("errors"):
        kill(box, "keeper")
        release(box)
        wait_for((box.dir / "talked").exists)
    wait_for(lambda: box.run("logs", run).stdout == LINES)


def test_a_terminated_supervisor_stops_its_trainer_meanwhile(box, server):
    run = start_idle(box)
    pid = wait_for(lambda: box.status(run)["pid"])
    supervisor = own_process(box, "__supervise")
    with server.away("unmount"):
        os.kill(supervisor, signal.SIGTERM)
        wait_for(lambda: not is_alive(pid))
    box.run("wait", run, expect=3)


def test_a_gpu_stays_reserved_meanwhile_and_the_queue_goes_on_after(box, server):
    Gpus(box, 1)
    holder = running(box, "holder")
    waiter = queued(box, "waiter")
    with server.away("unmount"):
        elsewhere = {"RUNNER_HOME": str(box.store)}
        refused = box.run("train", "gpu.whenBusy=fail", "--", "true", env=elsewhere, expect=1)
        assert holder in refused.stderr
    box.run("stop", holder)
    box.wait_state(waiter, "running")

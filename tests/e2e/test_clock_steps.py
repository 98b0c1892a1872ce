"""Setting the clock during a run changes none of its durations."""

import csv
import re
import time

import pytest

from support.clock import Clock
from support.gpus import Gpus
from support.harness import wait_for
from support.kills import cut_power
from support.trainers import python_trainer, release, start_ready


@pytest.mark.parametrize("step", [11 * 3600, -11 * 3600])
@pytest.mark.parametrize("gpus", [0, 1])
def test_a_run_takes_as_long_as_it_took(box, step, gpus):
    clock = Clock(box)
    Gpus(box, 1)
    began = time.monotonic()
    run = box.detach(f"gpu.count={gpus}", "--", *python_trainer(box, """
        print("epoch 1 loss 0.5")
        time.sleep(0.5)
        idle()
        print("epoch 2 loss 0.4")
    """))
    box.wait_log(run, "ready")
    wait_for(lambda: box.status(run)["epoch"])
    clock.step(step)
    so_far = box.json("energy", run)["seconds"]
    release(box)
    box.run("wait", run)
    longest = time.monotonic() - began
    bill, status = box.json("energy", run), box.status(run)
    for seconds in so_far, bill["seconds"], status["ended"] - status["started"], \
            sum(epoch["seconds"] for epoch in bill["epochs"]):
        assert 0.2 < seconds < longest + 0.1
    assert not re.search(r"\b1[01]h", box.run("status", run).stdout)


def test_time_in_which_a_run_was_stopped_paused_or_lost_is_not_time_taken(box):
    def took():
        row, = csv.DictReader(box.run("compare", "--csv").stdout.splitlines())
        return float(row["seconds"])

    def logs():
        return box.store.glob("runs/*/attempts/*/node-0/rank-0.log")

    began = time.monotonic()
    run = start_ready(box, "--", *python_trainer(box, "time.sleep(0.3); idle()"))
    for interrupt in (lambda: box.run("pause", run), lambda: box.run("stop", run),
                      lambda: cut_power(box)):
        wait_for(lambda: all("ready" in log.read_text() for log in logs()))
        interrupt()
        time.sleep(1)
        began += 1
        box.run("resume", "--detach", run)
        wait_for(lambda: box.status(run)["pid"])
        assert 0.25 < took() < time.monotonic() - began
    release(box)
    box.run("wait", run)
    assert 0.25 < took() < time.monotonic() - began

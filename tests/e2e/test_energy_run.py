"""`runner energy RUN`. The test plays the trainer's lines and moves the counters by hand."""

import json
import os
import signal
import time

import pytest
from pytest import approx

from support.gpus import GIB, Gpus, cards
from support.harness import wait_for
from support.puppet import Puppet
from support.sensors import Sysfs

START_MJ = 1_000_000


class Rig:
    """A run on cards whose counters stand still until `spend` moves them."""

    def __init__(self, box, *settings, count=1, **card):
        Sysfs(box)
        self.box = box
        self.gpus = Gpus(box, cards(count, **{"watts": None, "utilization": 95} | card))
        self.trainer = Puppet(box, *settings)
        self.id = self.trainer.id
        self.folder = box.store / "runs" / self.id
        self.wait_samples()

    def rows(self):
        files = sorted(self.folder.glob("attempts/*/node-0/samples.*[0-9]"))
        return [json.loads(line) for path in files
                for line in path.read_text().split("\n")[1:-1]]

    def wait_samples(self, count=2):
        """The second new row was begun after this call."""
        before = len(self.rows())
        wait_for(lambda: len(self.rows()) >= before + count, what="new samples")

    def spend(self, joules, gpu=0):
        self.gpus.set(gpu, energy_mj=self.gpus.cards[gpu]["energy_mj"] + 1000 * joules)
        self.wait_samples()

    def end_epoch(self, epoch, score):
        self.trainer.say(f"epoch {epoch}/9 loss 0.5 val_loss {score}")
        wait_for(lambda: self.box.status(self.id)["epoch"] == epoch)
        self.wait_samples()

    def process(self, name):
        return next(pid for pid in self.box.processes(f" __{name} ")
                    if "sampler" not in open(f"/proc/{pid}/comm").read())

    def bill(self):
        return self.box.json("energy", self.id)


def by_epoch(bill):
    return [(row["attempt"], row["epoch"], round(row["joules"] or 0)) for row in bill["epochs"]]


def test_epochs_best_score_carbon_cost_and_phases(box):
    rig = Rig(box, "energy.carbonIntensity=400", "energy.price=0.3")
    for epoch, joules, score in [(1, 900, 0.8), (2, 1800, 0.3), (3, 600, 0.4)]:
        rig.spend(joules)
        rig.trainer.say("# FindNeighbors: 0.25s 0.016J")
        rig.end_epoch(epoch, score)
    rig.spend(300)
    assert by_epoch(rig.bill())[-1] == (1, None, 300)
    rig.trainer.finish()
    bill = rig.bill()
    assert by_epoch(bill) == [(1, 1, 900), (1, 2, 1800), (1, 3, 900)]
    assert sum(row["seconds"] for row in bill["epochs"]) == approx(bill["seconds"])
    assert [bill[key] for key in ("joules", "joules_to_best", "joules_lost", "kwh", "co2_grams",
                                  "cost")] == approx([3600, 2700, 0, 0.001, 0.4, 0.0003])
    assert bill["phases"] == [
        {"name": "FindNeighbors", "count": 3, "seconds": 0.75, "joules": approx(0.048)}]
    assert box.status(rig.id)["energy_j"] == 3600
    shown = box.run("energy", "--dump", "samples.txt").stdout
    assert [line.split()[0] for line in shown.splitlines() if "highest" in line] == ["2"]
    assert (box.dir / "samples.txt").read_text().startswith("timestamp gpu0\n")


@pytest.mark.parametrize("line", ["Epoch: [{epoch}][{batch}/400] Loss 0.{batch}",
                                  "epoch {epoch} loss 0.{batch}"])
def test_an_epoch_that_logs_as_it_goes_ends_with_its_last_line(box, line):
    rig = Rig(box)
    for epoch, joules in [(1, 1000), (2, 3000)]:
        rig.trainer.say(line.format(epoch=epoch, batch=1))
        wait_for(lambda: box.status(rig.id)["epoch"] == epoch)
        rig.wait_samples()
        rig.spend(joules)
        rig.wait_samples(3)
        rig.trainer.say(*(line.format(epoch=epoch, batch=batch) for batch in range(2, 401)))
    rig.trainer.finish()
    assert by_epoch(rig.bill()) == [(1, 1, 1000), (1, 2, 3000)]


def test_only_its_own_gpus_with_the_highest_and_lowest_marked(box):
    rig = Rig(box, "gpu.devices=2,5", "gpu.count=2", count=8)
    for gpu in (0, 2, 5):
        rig.spend(100 * (gpu + 1), gpu)
    rig.trainer.finish()
    assert rig.bill()["joules"] == 900
    assert [(line.split()[0], line.split()[-1]) for line in box.run("energy").stdout.splitlines()
            if "nvml" in line] == [("gpu2", "lowest"), ("gpu5", "highest")]


def test_a_pause_is_not_counted(box):
    rig = Rig(box)
    rig.spend(100)
    box.run("pause", rig.id)
    wait_for(lambda: rig.rows()[-1].get("paused"))
    rig.gpus.set(0, energy_mj=START_MJ + 5_000_000)
    box.run("resume", "--detach", rig.id)
    rig.wait_samples()
    rig.spend(50)
    rig.trainer.finish()
    assert rig.bill()["joules"] == 150


def test_a_shared_card_is_marked_and_its_memory_is_not_the_runs(box):
    rig = Rig(box)
    rig.gpus.occupy(0, pid=box.status(rig.id)["pid"], memory=2 * GIB)
    rig.spend(100)
    assert not rig.bill()["sources"][0]["shared"]
    rig.gpus.occupy(0, memory=9 * GIB)
    rig.wait_samples(3)
    card = rig.bill()["sources"][0]
    assert card["shared"] and card["shared_seconds"] < card["seconds"]
    assert card["peak_memory"] == approx(2 * GIB, rel=0.2)
    assert "shared for" in box.run("energy").stdout


def test_an_idle_gpu_is_pointed_out(box):
    rig = Rig(box, "gpu.count=2", count=2, utilization=4, watts=60)
    rig.gpus.set(0, utilization=100)
    wait_for(lambda: rig.bill()["sources"][0]["utilisation"] > 50 and rig.bill()["hints"])
    assert [hint.split(".")[0] for hint in rig.bill()["hints"]] == \
        ["gpu1 was mostly idle (4% load)"]


def test_measuring_outlasts_a_killed_supervisor(box):
    rig = Rig(box)
    rig.spend(100)
    os.kill(rig.process("supervise"), signal.SIGKILL)
    rig.spend(200)
    assert box.status(rig.id)["energy_j"] == 300
    rig.trainer.finish()
    assert rig.bill()["joules"] == box.status(rig.id)["energy_j"] == 300
    wait_for(lambda: not box.processes(), what="the sampler to end")


def test_a_keeper_that_takes_over_measures_on(box):
    rig = Rig(box)
    rig.spend(100)
    os.kill(rig.process("keep"), signal.SIGKILL)
    wait_for((rig.folder / "attempts/1/node-0/samples.2").exists)
    rig.spend(200)
    assert rig.bill()["joules"] == 300
    box.run("stop", rig.id)
    assert box.status(rig.id)["energy_j"] == 300


def test_a_killed_sampler_is_replaced_and_is_no_part_of_the_trainer(box):
    rig = Rig(box)
    rig.spend(100)
    keeper = rig.process("keep")
    [sampler] = set(box.processes(" __keep ")) - {keeper}
    os.kill(sampler, signal.SIGKILL)
    wait_for((rig.folder / "attempts/1/node-0/samples.2").exists)
    rig.spend(200)
    rig.trainer.finish()
    assert rig.bill()["joules"] == box.status(rig.id)["energy_j"] == 300
    assert "leftover" not in (rig.folder / "attempts/1/node-0/keeper.1").read_text()
    wait_for(lambda: not box.processes(), what="the sampler to end")


def test_ten_samplers_are_replaced_and_no_more(box):
    rig = Rig(box)
    keeper = rig.process("keep")
    for number in range(1, 12):
        wait_for((rig.folder / f"attempts/1/node-0/samples.{number}").exists)
        wait_for(lambda: len(box.processes(" __keep ")) == 2)
        [sampler] = set(box.processes(" __keep ")) - {keeper}
        os.kill(sampler, signal.SIGKILL)
    time.sleep(0.6)  # Two of the keeper's turns.
    rig.trainer.finish()
    assert len(list(rig.folder.glob("attempts/1/node-0/samples.*[0-9]"))) == 11


def test_an_oversized_line_or_file_of_samples_is_left_out(box):
    box.run("train", "run.name=a", "gpu.count=0", "--", "true")
    header = {"version": 1, "channels": [{"name": "a", "method": "counter", "counted": True}]}
    lines = [header] + [{"start": n, "end": n + 1, "seconds": 1, "cells": [[5]], "pad": " " * pad}
                        for n, pad in enumerate([255 << 10, 256 << 10])]
    samples = box.store / "runs/a-1/attempts/1/node-0/samples.1"
    samples.write_text("".join(json.dumps(line) + "\n" for line in lines))
    bill = box.json("energy")
    assert bill["joules"] == 5 and "left out: 1" in bill["hints"][-1]
    os.truncate(samples, (64 << 20) + 1)
    done = box.run("energy", "--json")
    assert json.loads(done.stdout)["joules"] is None and "64 MiB" in done.stderr


@pytest.mark.parametrize("saves, lost", [(True, 200), (False, 300)])
def test_attempts_are_summed_and_repeated_work_is_lost(box, saves, lost):
    rig = Rig(box, "trainer.resumeArgs=${run.checkpoint}", "checkpoint.dir=out")
    rig.spend(100)
    rig.end_epoch(1, 0.9)
    if saves:
        rig.trainer.do("mkdir -p out && echo weights > out/model1.bin")
        wait_for(lambda: box.status(rig.id)["checkpoint"])
        rig.wait_samples()
    rig.spend(200)
    rig.trainer.do("exit 1")
    wait_for((rig.folder / "attempts/2/node-0/samples.1").exists)
    rig.spend(400)
    rig.end_epoch(2 if saves else 1, 0.5)
    rig.trainer.finish()
    bill = rig.bill()
    assert by_epoch(bill) == [(1, 1, 100), (1, None, 200), (2, 2 if saves else 1, 400)]
    assert (bill["joules"], bill["joules_lost"]) == approx((700, lost))
    assert box.status(rig.id)["energy_j"] == 700


def test_without_sensors_a_run_has_times_and_reasons_and_no_sampler(box):
    Sysfs(box)
    trainer = Puppet(box, "gpu.count=0")
    trainer.say("epoch 1/2 loss 0.5", "epoch 2/2 loss 0.4")
    assert len(box.processes(" __keep ")) == 1
    trainer.finish()
    bill = box.json("energy")
    assert bill["joules"] is box.status(trainer.id)["energy_j"] is None
    assert "no RAPL" in bill["sources"][0]["reason"]
    assert [row["epoch"] for row in bill["epochs"]] == [1, 2]
    assert sum(row["seconds"] for row in bill["epochs"]) == approx(bill["seconds"])


def test_bad_usage(box):
    assert "not both" in box.run("energy", "a-1", "--", "true", expect=2).stderr
    assert "needs a command" in box.run("energy", "--integrate", expect=2).stderr

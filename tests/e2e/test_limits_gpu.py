"""What becomes of GPUs, tickets and tables past the limits in docs/limits.md."""

import fcntl
import json
import os

import pytest

from support.clock import Clock
from support.gpus import GIB, MIB, Gpus, cards, mig, uuid
from support.harness import wait_for


def test_cards_and_instances_past_the_limit_are_not_seen(box):
    machine = cards(65)
    instance = mig()[0]["mig"][0]
    machine[0]["mig"] = [instance | dict(uuid=uuid(100 + i, "MIG")) for i in range(8)]
    Gpus(box, machine)
    shown = [gpu["uuid"] for gpu in box.json("gpus")["gpus"]]
    assert shown == [uuid(0), *(uuid(100 + i, "MIG") for i in range(7)), *map(uuid, range(1, 64))]


@pytest.mark.parametrize("counts, listed", [([1025], [0]), ([1024] * 9, [1024] * 8 + [0])])
def test_processes_past_the_limit_still_make_a_gpu_busy(box, counts, listed):
    machine = cards(len(counts))
    for card, count in zip(machine, counts):
        card["processes"] = [dict(pid=4_200_000 + n, memory=8 * MIB) for n in range(count)]
    Gpus(box, machine)
    shown = box.json("gpus")["gpus"]
    assert [(gpu["state"], len(gpu["holders"])) for gpu in shown] == [("busy", n) for n in listed]


def held_ticket(box, **fields):
    (box.root / "locks").mkdir()
    ticket = open(box.root / "locks" / "v1-0", "w")
    fcntl.flock(ticket, fcntl.LOCK_SH)
    print(json.dumps(dict(version=1, arrived=0) | fields), file=ticket, flush=True)
    return ticket


def test_a_queue_past_the_limit_is_an_error(box):
    Gpus(box, 1)
    with held_ticket(box) as ticket:
        for n in range(16_384):
            os.link(ticket.name, f"{ticket.name}{n}")
        assert "limit of 16384 runs" in box.run("train", "--dry-run", "--", "true",
                                                expect=1).stderr


@pytest.mark.parametrize("padding, state", [(63 << 10, "busy"), (64 << 10, "free")])
def test_a_ticket_past_the_limit_is_ignored(box, padding, state):
    Gpus(box, 1)
    with held_ticket(box, held=[uuid(0)], padding="x" * padding):
        assert box.json("gpus")["gpus"][0]["state"] == state


def test_a_saved_topology_past_the_limits_is_refused(box):
    box.write("long", "#" * ((16 << 20) + 1))
    assert "16 MiB" in box.run("gpus", "--from", "long", expect=2).stderr
    rows = [f"GPU{a} " + " ".join("X" if a == b else "SYS" for b in range(65)) for a in range(65)]
    box.write("wide", "\n".join(rows))
    assert "limit of 64" in box.run("gpus", "--from", "wide", expect=2).stderr


@pytest.mark.parametrize("command", ["status", "gpus"])
def test_a_driver_that_never_starts_is_reported(box, command):
    Gpus(box, cards(1, memory=GIB)).driver(fault="hang")
    clock = Clock(box)
    asking = box.start(command)
    wait_for(lambda: clock.advance(4) or asking.poll() is not None)
    assert "does not answer" in "".join(asking.communicate())

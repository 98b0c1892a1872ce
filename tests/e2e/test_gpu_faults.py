"""Keeping away from a card that has failed."""

import pytest

from support.gpus import Gpus, cards
from support.harness import wait_for

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
XID = "NVRM: Xid (PCI:fe00:02:00): 79, pid=1, GPU has fallen off the bus."


def start(box, line, bad, *settings):
    """A trainer that fails with that line while its mask holds the card `bad`."""
    script = ('echo $CUDA_VISIBLE_DEVICES >>masks; '
              f'case $CUDA_VISIBLE_DEVICES in *{bad}*) echo "{line}"; exit 1;; esac')
    return box.detach("restart.max=4", *settings, "--", "sh", "-c", script)


def masks(box):
    return (box.dir / "masks").read_text().split()


@pytest.mark.parametrize("line", [ECC, XID, "HW Exception by GPU node-2 reason :GPU Hang"])
def test_the_restart_and_later_runs_take_another_card(box, line):
    Gpus(box, 2)
    run = start(box, line, 0)
    box.run("wait", run)
    box.run("wait", start(box, line, 0))
    assert masks(box) == ["0", "1", "1"]
    assert f"GPU 0 is avoided: {run} failed on it" in box.run("gpus").stdout
    assert [bool(gpu["fault"]) for gpu in box.json("gpus")["gpus"]] == [True, False]
    assert box.run("gpus", "--pick", 1).stdout == "1\n"


def test_only_the_card_that_the_driver_names_is_blamed(box):
    Gpus(box, 3)
    box.run("wait", start(box, XID, 1, "gpu.count=2"))
    assert masks(box) == ["0,1", "0,2"]


def test_a_trainers_own_failure_blames_no_card(box):
    Gpus(box, 2)
    box.run("wait", start(box, "an illegal memory access", 0, "restart.max=1"), expect=1)
    assert masks(box) == ["0", "0"] and "avoided" not in box.run("gpus").stdout


def test_the_only_card_is_tried_again(box):
    Gpus(box, 1)
    box.run("wait", start(box, ECC, 0, "restart.max=2"), expect=1)
    assert masks(box) == ["0"] * 3


def test_after_a_second_fault_the_run_waits_for_a_busy_card(box):
    gpus = Gpus(box, 2)
    gpus.occupy(1)
    run = start(box, ECC, 0)
    wait_for(lambda: "GPU 1 is in use" in (box.status(run)["reason"] or ""))
    gpus.vacate(1)
    box.run("wait", run)
    assert masks(box) == ["0", "0", "1"]


def test_a_card_that_counts_uncorrected_errors_is_taken_last(box):
    Gpus(box, cards(2, ecc_errors=0)).set(0, ecc_errors=3)
    box.run("wait", start(box, ECC, 0))
    assert masks(box) == ["1"]
    assert "GPU 0 is avoided: it has had 3 uncorrected memory errors" in box.run("gpus").stdout

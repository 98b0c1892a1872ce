"""NVIDIA cards whose memory or driver is unusual, and asking for a kind of card."""

import pytest

from support.gpus import GIB, MIB, Gpus, cards, mig, uuid

SHOW = ("--", "sh", "-c", "echo mask=$CUDA_VISIBLE_DEVICES.")


def mask_of(box, *settings):
    return box.json("train", "--dry-run", *settings, "--", "true")["env"]["CUDA_VISIBLE_DEVICES"]


@pytest.mark.parametrize("fields", [
    {"numa_node": 2}, {"driver_model": 0}, {"name": "NVIDIA GH200 480GB"}])
def test_memory_that_the_system_holds_keeps_no_card_busy(box, fields):
    gpus = Gpus(box, cards(1, hidden_memory=20 * GIB, **fields))
    for _ in range(2):
        box.wait_state(box.detach("gpu.memory=8G", "--", "sleep", "60"), "running")
    gpus.occupy(0, pid=1)
    assert box.json("gpus")["gpus"][0]["state"] == "busy"


def test_slices_share_a_gpu_that_has_the_hosts_memory(box):
    Gpus(box, cards(1, name="NVIDIA GB10", memory=None))
    for _ in range(2):
        box.wait_state(box.detach("gpu.memory=256M", "--", "sleep", "60"), "running")
    assert box.json("gpus")["gpus"][0]["memory_used"] is None


def test_every_process_is_read_from_an_early_535_driver(box):
    gpus = Gpus(box, 1)
    gpus.driver(driver="535.54.03")
    for i in range(3):
        gpus.occupy(0, pid=4_200_000 + i, memory=(i + 1) * GIB)
    holders = box.json("gpus")["gpus"][0]["holders"]
    assert [(h["pid"], h["memory"]) for h in holders] == [(4_200_000 + i, (i + 1) * GIB)
                                                          for i in range(3)]


def test_a_compute_instance_is_not_busy_with_its_siblings_memory(box):
    machine = mig()
    first, second, third = machine[0]["mig"]
    first.update(processes=[dict(pid=4_200_000, memory=5 * GIB)])
    second.update(gpu_instance=first["gpu_instance"], compute_instance=1, hidden_memory=5 * GIB)
    third.update(hidden_memory=5 * GIB)
    Gpus(box, machine)
    assert [gpu["state"] for gpu in box.json("gpus")["gpus"][1:4]] == ["busy", "free", "busy"]


@pytest.fixture
def assorted(box):
    machine = cards(4)
    for card, name, memory in zip(
            machine, ["A10", "A100-SXM4-40GB", "A100-SXM4-40GB", "H100 80GB HBM3"],
            [23028 * MIB, 40 * GIB, 40 * GIB, 81559 * MIB]):
        card.update(name=f"NVIDIA {name}", memory=memory)
    return Gpus(box, machine)


@pytest.mark.parametrize("wish, mask", [
    ("gpu.minMemory=40G", "1,2,3"), ("gpu.minMemory=80G", "3"), ("gpu.model=a10", "0"),
    ("gpu.model=*A100*", "1,2"), ("gpu.model=A10, H*", "0,3"), ("gpu.model=NVIDIA A100-*", "1,2")])
def test_a_run_gets_only_cards_of_the_kind_it_asks_for(box, assorted, wish, mask):
    assert mask_of(box, wish, "gpu.count=all") == mask


@pytest.mark.parametrize("wishes, complaint", [
    (["gpu.minMemory=81G"], "meets gpu.minMemory = 81 GiB"),
    (["gpu.model=A100", "gpu.minMemory=41G"], "41 GiB and gpu.model = A100"),
    (["gpu.model=A100", "gpu.count=3"], "needs 3 GPUs, but only 2")])
def test_a_request_that_no_card_meets_fails_and_lists_them(box, assorted, wishes, complaint):
    said = box.run("train", *wishes, *SHOW, expect=1).stderr
    assert complaint in said and "GPUs 1, 2: NVIDIA A100-SXM4-40GB, 40 GiB" in said
    assert not box.json("status")["runs"]


def test_a_run_that_waits_for_one_kind_leaves_the_others_free(box, assorted):
    assorted.occupy(3)
    choosy = box.detach("gpu.model=H100", *SHOW)
    box.wait_state(choosy, "queued")
    assert mask_of(box, "gpu.count=3", "gpu.whenBusy=fail") == "0,1,2"
    # A run of 0.1.0 goes by this list, and knows nothing of kinds.
    assert [f'"allowed":["{uuid(3)}"]' in ticket.read_text().replace(" ", "")
            for ticket in (box.root / "locks").glob("v1-*")] == [True]
    assorted.vacate(3)
    box.wait_log(choosy, "mask=3.")

"""Taking turns on doubled GPUs."""

import fcntl
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from support import gpus as machines
from support.gpus import GIB, Gpus, uuid
from support.harness import BUILD, is_alive, wait_for
from support.recovery import Scripted
from support.shared_host import TWO_UIDS, SharedHost, await_reason, pid_of, queued, running
from support.trainers import kill, own_process, send


def tickets(box):
    folder = Path(box.env["RUNNER_LOCK_DIR"])
    lines = [path.read_text().partition("\n")[0] for path in folder.glob("v1-*")]
    return {ticket["run"]: ticket for ticket in map(json.loads, filter(None, lines))}


def supervisor_of(box, run):
    return tickets(box)[run]["pid"]


def test_64_runs_of_two_users_never_share_a_card():
    # mkdir fails if another trainer is on the card.
    trainer = ('cd ../../on; cards=$(echo $CUDA_VISIBLE_DEVICES | tr , " ");'
               "mkdir $cards && sleep 0.1 && rmdir $cards")
    with SharedHost(8) as host:
        (host.root / "on").mkdir()
        (host.root / "on").chmod(0o777)
        runs = [host.users[i % 2].start("train", f"gpu.count={2 if i % 8 < 2 else 1}", "--",
                                        "sh", "-c", trainer) for i in range(64)]
        endings = [(run.communicate(timeout=600)[1], run.returncode) for run in runs]
        assert [said for said, status in endings if status] == []
        assert not list(host.locks.iterdir())


def test_a_large_run_is_not_starved_and_says_whom_it_waits_for():
    with SharedHost(2) as host:
        first, second = host.users
        holder = running(first, "holder")
        large = queued(second, "large", "gpu.count=2")
        small = queued(first, "small")
        owner = "uid 61001's " if TWO_UIDS else ""
        assert f"GPU 0 is held by {owner}{holder}" in second.status(large)["reason"]
        assert "large-1" in first.status(small)["reason"]
        shown = second.json("gpus")
        assert [waiter["run"] for waiter in shown["queue"]] == [large, small]
        assert [[h["run"] for h in gpu["holders"]] for gpu in shown["gpus"]] == [[holder], []]
        first.run("stop", holder)
        second.wait_log(large, "mask=0,1.")
        second.run("stop", large)
        first.wait_log(small, "mask=")
        assert host.starts.read_text().split() == [holder, large, small]


def test_priority_orders_only_ones_own_runs():
    with SharedHost(1) as host:
        first, second = host.users
        holder = running(first, "holder")
        colleague = queued(second, "colleague", command=("sh", "-c", 'echo colleague >>"$STARTS"'))
        for name, priority in (("low", 0), ("high", 9)):
            queued(first, name, f"run.priority={priority}",
                   command=("sh", "-c", f'echo {name} >>"$STARTS"'))
        first.run("stop", holder)
        first.run("wait", "low", "high")
        second.run("wait", colleague)
        expected = ["colleague", "high", "low"] if TWO_UIDS else ["high", "colleague", "low"]
        assert host.starts.read_text().split()[1:] == expected


def test_a_run_stays_behind_its_users_urgent_one_once_that_runs():
    with SharedHost(2) as host:
        first, second = host.users
        running(first, "holder", "gpu.devices=1")
        low = queued(first, "low", "gpu.devices=1")
        colleague = queued(second, "colleague", "gpu.devices=1")
        running(first, "urgent", "run.priority=1")
        listed = [waiter["run"] for waiter in first.json("gpus")["queue"]]
        assert listed == ([colleague, low] if TWO_UIDS else [low, colleague])


def test_a_run_waits_for_someone_who_does_not_use_runner(box):
    gpus = Gpus(box, 1)
    gpus.occupy(0)
    run = queued(box, "patient")
    assert "GPU 0 is in use (pid 4200000, 9 GiB)" in box.status(run)["reason"]
    gpus.vacate(0)
    box.wait_log(run, "mask=0.")


def test_a_waiter_fails_once_its_gpu_is_lost_and_leaves_when_stopped(box):
    gpus = Gpus(box, 2)
    gpus.occupy(0)
    gpus.occupy(1)
    doomed = queued(box, "doomed", "gpu.devices=0")
    leaving = queued(box, "leaving", "gpu.devices=1")
    box.run("stop", leaving)
    assert list(tickets(box)) == [doomed]
    gpus.set(0, fault="lost")
    assert "GPU 0 is lost" in box.wait_state(doomed, "failed")["reason"]


def test_required_peer_access_is_waited_for(box):
    gpus = Gpus(box, machines.k80())
    for index in (0, 2, 4, 6):
        gpus.occupy(index)
    run = queued(box, "pair", "gpu.count=2", "gpu.p2p=require")
    gpus.vacate(4)
    box.wait_log(run, "mask=4,5.")


def test_slices_share_a_card_while_they_fit(box):
    gpus = Gpus(box, 2)
    slices = [running(box, "slice", "gpu.memory=10G", "gpu.enforceMemory=false")]
    gpus.occupy(0, pid=pid_of(box, slices[0]), memory=9 * GIB)
    slices.append(running(box, "slice", "gpu.memory=10G", "gpu.enforceMemory=false"))
    whole = running(box, "whole")
    assert [box.status(run)["gpus"] for run in (*slices, whole)] == [[0], [0], [1]]
    card = box.json("gpus")["gpus"][0]
    assert card["state"] == "shared"
    assert {h["run"]: h["memory"] for h in card["holders"]} == {slices[0]: 9 * GIB, slices[1]: None}
    third = queued(box, "slice", "gpu.memory=10G", "gpu.enforceMemory=false")
    box.run("stop", slices[1])
    box.wait_log(third, "mask=0.")
    assert "only 24" in box.run("train", "gpu.memory=30G", "--", "true", expect=1).stderr


def test_a_reservation_lasts_as_long_as_any_of_its_processes(box):
    Gpus(box, 1)
    holder = running(box, "holder")
    trainer = pid_of(box, holder)
    waiter = queued(box, "waiter")
    for pid in (supervisor_of(box, holder), *box.processes("__keep")):
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not is_alive(pid))
    assert box.json("gpus")["gpus"][0]["holders"][0]["run"] == holder
    os.kill(trainer, signal.SIGKILL)
    box.wait_log(waiter, "mask=0.")
    assert list(tickets(box)) == [waiter]


def test_a_finished_trainer_frees_its_gpu_before_its_checkpoints_are_seen_to(box):
    Gpus(box, 1)
    run = Scripted(box, "for n in 1 2 3; do save model$n.bin; done",
                   gpu_count=1, checkpoint_compress=True)
    # Compressing blocks at its first step, as it reports that to a pipe without a reader.
    os.mkfifo(box.root / "report")
    box.program = BUILD / "runner-faults"
    box.detach("job.conf", env=dict(FAULT_COUNTER=str(box.root / "count"), FAULT_AT="1",
                                    FAULT_MODE="fail", FAULT_WHERE=".gz",
                                    FAULT_LOG=str(box.root / "report")))
    wait_for((run.dir / "model3.bin").exists)
    box.run("train", "--", "true")
    assert box.status(run.id)["state"] == "running"
    assert ".gz" in (box.root / "report").read_text()
    box.run("wait", run.id)


def test_a_stopped_waiter_is_skipped(box):
    Gpus(box, 1)
    holder = running(box, "holder")
    frozen = queued(box, "frozen")
    behind = queued(box, "behind")
    os.kill(supervisor_of(box, frozen), signal.SIGSTOP)
    box.run("stop", holder)
    box.wait_log(behind, "mask=0.")
    os.kill(supervisor_of(box, frozen), signal.SIGCONT)
    await_reason(box, frozen, f"held by {behind}")


def test_a_ticket_comes_back_after_a_cleaner(box):
    Gpus(box, 1)
    holder = running(box, "holder")
    (box.root / "locks").rename(box.root / "cleaned")
    wait_for(lambda: holder in tickets(box))
    assert holder in box.run("train", "gpu.whenBusy=fail", "--", "true", expect=1).stderr
    assert (box.root / "locks").stat().st_mode & 0o7777 == 0o1777


@pytest.mark.parametrize("dead", [[], ["__supervise"], ["__supervise", "__keep"]])
def test_a_card_stays_taken_when_the_lock_folder_is_removed(box, dead):
    Gpus(box, 1)
    holder = running(box, "holder")
    trainer = pid_of(box, holder)
    kill(*(own_process(box, role) for role in dead))
    # None of them gets to put the ticket back before the next run looks.
    asleep = box.processes()
    send(signal.SIGSTOP, *asleep)
    shutil.rmtree(box.root / "locks")
    waiter = queued(box, "waiter")
    assert "a run whose ticket was removed" in box.status(waiter)["reason"]
    send(signal.SIGCONT, *asleep)
    if "__keep" not in dead:
        await_reason(box, waiter, f"held by {holder}")
    assert box.status(waiter)["state"] == "queued"
    os.kill(trainer, signal.SIGTERM)
    box.wait_state(waiter, "running")


def test_a_waiter_far_back_is_woken_when_its_turn_nears(box):
    Gpus(box, 1)
    holder = running(box, "holder")
    runs = [queued(box, f"w{i}", command=["sh", "-c", "echo $RUNNER_RUN_ID >> order"])
            for i in range(12)]
    box.run("stop", holder)
    box.run("wait", *runs)
    assert (box.dir / "order").read_text().split() == runs


def test_other_files_in_the_lock_folder_are_left_alone(box):
    Gpus(box, 2)
    locks = box.root / "locks"
    locks.mkdir()
    claim = json.dumps(dict(version=2, run="\x1b[2J\nx", arrived=0, held=[uuid(0)], new=1)) + "\n"
    precious = box.write("precious", claim)
    (locks / "v1-link").symlink_to(precious)
    os.link(precious, locks / "v1-hard")
    os.mkfifo(locks / "v1-fifo")
    (locks / "v1-folder").mkdir()
    (locks / "v1-garbage").write_bytes(b"\xff[" * 100_000)
    (locks / "v1-future").write_text(claim)
    before = sorted(locks.iterdir())
    folder = os.open(locks, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with open(locks / "v1-garbage") as garbage, open(locks / "v1-future") as future:
        fcntl.flock(garbage, fcntl.LOCK_SH)
        fcntl.flock(future, fcntl.LOCK_SH)
        box.run("train", "--", "sh", "-c", 'test "$CUDA_VISIBLE_DEVICES" = 1')
        assert "\x1b" not in box.run("gpus").stdout
        refused = box.run("train", "gpu.count=2", "gpu.whenBusy=fail", "--", "true", expect=1)
        assert "held by ?[2J?x," in refused.stderr
    os.close(folder)
    assert sorted(locks.iterdir()) == before and precious.read_text() == claim


def test_a_strict_umask_does_not_shut_others_out_of_a_new_lock_folder(box):
    Gpus(box, 1)
    locks = box.root / "new/locks"
    box.run("train", "--", "true", env={"RUNNER_LOCK_DIR": str(locks)}, umask=0o077)
    assert [path.stat().st_mode & 0o1777 for path in (locks.parent, locks)] == [0o711, 0o1777]


@pytest.mark.parametrize("kind", ["file", "link"] if TWO_UIDS else ["file"])
def test_a_lock_folder_that_is_none_is_refused_with_the_cure(box, kind):
    Gpus(box, 1)
    locks = box.root / "locks"
    if kind == "file":
        locks.touch()
    else:
        locks.symlink_to(box.home)
        os.lchown(locks, 61002, 61002)
    assert "RUNNER_LOCK_DIR" in box.run("train", "--", "true", expect=1).stderr
    box.run("train", "gpu.count=0", "--", "true")


def test_a_trainer_on_other_gpus_than_it_was_given_is_reported(box):
    gpus = Gpus(box, 3)
    run = running(box, "stray", "gpu.count=2")
    gpus.occupy(0, pid=pid_of(box, run))
    gpus.occupy(2, pid=pid_of(box, run))
    await_reason(box, run, "uses GPU 2, which it was not given")
    assert box.status(run)["state"] == "running"
    box.run("stop", run)
    assert "never seen on GPU 1;" in box.run("status", run).stdout

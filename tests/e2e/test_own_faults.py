"""runner's own deaths and failed writes. `make test-endurance` is the long form of these."""

import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import faults
from support.clock import Clock
from support.harness import BUILD, RUNNER, wait_for
from support.kills import kill, survive_kills
from support.recovery import Scripted


def test_a_few_random_kills(box):
    assert sum(survive_kills(box, seed=1, count=6).values()) == 6


@pytest.mark.parametrize("mode, first", zip(faults.MODES, (7, 16, 25)))
def test_a_sample_of_failing_steps(mode, first):
    for step in range(first, 110, 41):
        assert faults.survives("numbered", mode, step)


def test_a_supervisor_killed_before_its_claim_is_replaced(box):
    box.program = BUILD / "runner-faults"
    log = box.root / "fault.log"
    for step in itertools.count(10):
        box.run("train", "gpu.count=0", "--", "true", expect=None, timeout=60, env={
            "FAULT_COUNTER": str(box.root / f"count{step}"), "FAULT_AT": str(step),
            "FAULT_MODE": "die", "FAULT_LOG": str(log)})
        if "owner.1" in log.read_text():
            break
    assert box.json("status")["runs"][0]["state"] == "finished"


@pytest.mark.parametrize("where", ["/attempts", "keeper.1"])
def test_detach_tells_of_a_disk_that_has_turned_read_only(box, where):
    box.program = BUILD / "runner-faults"
    done = box.run("train", "--detach", "gpu.count=0", "--", "sleep", "1000", expect=1, env={
        "FAULT_COUNTER": str(box.root / "count"), "FAULT_AT": "1", "FAULT_MODE": "frozen",
        "FAULT_WHERE": where})
    assert "Read-only file system" in done.stderr


@pytest.mark.parametrize("record", ["rank-0.writes", "rank-0.reads"])
def test_a_trainer_does_not_start_without_the_record_of_its_files(box, record):
    box.program = BUILD / "runner-faults"
    done = box.run("train", "gpu.count=0", "--", "touch", "ran", expect=1, env={
        "FAULT_COUNTER": str(box.root / "count"), "FAULT_AT": "1", "FAULT_MODE": "full",
        "FAULT_WHERE": record})
    assert record in done.stderr and "No space left" in done.stderr
    assert not (box.dir / "ran").exists()


def test_a_supervisor_that_has_long_written_nothing_is_not_believed(box):
    run = Scripted(box, "hang")
    run.start()
    folder = box.store / "runs" / run.id
    os.kill(json.loads((folder / "owner.1").read_text())["pid"], signal.SIGSTOP)

    def admitted():
        aged = re.sub("updated .*", "updated 1", (folder / "summary").read_text())
        (folder / "summary").write_text(aged)
        return "written nothing" in (run.status()["reason"] or "")

    wait_for(admitted)
    assert run.status()["state"] == "running"


def test_checkpoints_written_without_a_supervisor_are_shown_and_resumed_from(box):
    run = Scripted(box, """
        report 1 0.5; save model1.bin; hashed model1.bin; echo hanging
        until [ -e go ]; do sleep 0.03; done
        report 2 0.3; save model2.bin; report 3 0.4; save model3.bin; tear model4.bin
        echo torn; hang
    """, "true")
    run.start()
    kill(box, "supervisor")
    (run.dir / "go").touch()
    box.wait_log(run.id, "torn")
    assert run.status()["checkpoint"] == str(run.dir / "model3.bin")
    box.close()
    assert run.status()["state"] == "lost"
    box.run("resume")
    assert run.starts()[-1] == "model3.bin=model3.bin"
    assert [entry["loss"] for entry in run.catalog()[:3]] == [0.5, 0.3, 0.4]


@pytest.fixture
def small_disk(box):
    """runner now sees a file system of 16 MiB at `disk`. Yields its path as seen from outside."""
    disk = box.dir / "disk"
    disk.mkdir()
    holder = subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "sh", "-c",
         'mount -t tmpfs -o size=16m none "$0" && echo mounted && exec cat', disk],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with holder:
        if not holder.stdout.readline():
            pytest.skip("needs user namespaces")
        box.program = box.write("runner-inside", f"""
            #!/bin/sh
            exec nsenter -t {holder.pid} -U -m --preserve-credentials \\
                sh -c 'cd "$0" && exec "$@"' "$PWD" {shlex.quote(str(RUNNER))} "$@"
        """, executable=True)
        yield Path(f"/proc/{holder.pid}/root{disk}")


def said(box, run):
    return " ".join(box.run("status", run.id).stdout.split())


def test_a_copy_that_would_fill_the_disk_is_not_made(box, small_disk):
    run = Scripted(box, "head -c 7000000 /dev/zero > ckpt.pt; hang", checkpoint_dir="disk")
    run.start()
    wait_for(lambda: "would fill the disk" in said(box, run))
    assert "room for 1 more checkpoint" in said(box, run)
    assert os.listdir(small_disk) == ["ckpt.pt"]


def test_a_log_that_will_fill_the_disk_is_warned_about(box, small_disk):
    box.env["RUNNER_HOME"] = str(box.dir / "disk/state")
    run = Scripted(box, "echo hanging; while :; do printf '%20000s\\n' x; sleep 0.1; done")
    run.start()
    wait_for(lambda: "the log grows by" in said(box, run))


def test_on_a_full_disk_a_new_run_is_refused_and_a_running_one_is_supervised(box, small_disk):
    box.env["RUNNER_HOME"] = str(box.dir / "disk/state")
    run = Scripted(box, "trap 'save model1.bin' USR1; hang", checkpoint_signal="USR1")
    run.start()
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(17 << 20))
    refusal = box.run("train", "gpu.count=0", "--", "true", expect=1).stderr
    assert "No space left" in refusal or "full" in refusal
    assert run.status()["state"] == "running"
    box.run("stop", run.id)
    assert run.status()["state"] == "stopped"
    assert run.status()["checkpoint"] == str(run.dir / "model1.bin")


def test_doctor_finds_the_lock_folders_disk_full(box, small_disk):
    def verdicts():
        report = box.json("doctor", expect=None, env={"RUNNER_LOCK_DIR": f"{box.dir}/disk/locks"})
        return [check["status"] for check in report["checks"] if check["name"] == "locks"]
    assert verdicts() == ["note"]
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(17 << 20))
    assert verdicts() == ["problem"]


def test_a_run_whose_events_cannot_be_read_is_left_alone(box):
    box.run("train", "gpu.count=0", "--", "true")
    wait_for(lambda: not box.processes())
    folder = box.store / "runs/true-1"
    (folder / "summary").unlink()
    (folder / "events.1").unlink()
    (folder / "events.1").symlink_to("events.1")
    assert [run["state"] for run in box.json("status", "--all")["runs"]] == ["unknown"]
    assert "cannot read" in box.run("resume", "true-1", expect=1).stderr
    assert not (folder / "owner.2").exists()


@pytest.mark.parametrize("name", ["events.1", "run.json"])
def test_a_read_that_fails_once_is_tried_again(box, name):
    box.run("train", "gpu.count=0", "--", "true")
    wait_for(lambda: not box.processes())
    box.run("resume", "true-1", env={"LD_PRELOAD": str(BUILD / "doubles/libstale.so"),
                                     "STALE_DOUBLE": name})
    assert box.status("true-1")["attempt"] == 2


def test_a_request_outwaits_a_folder_that_fails_in_passing(box):
    clock = Clock(box)
    run = box.detach("gpu.count=0", "--", "sleep", "1000")
    folder = box.store / "runs" / run
    (folder / "supervisor.log").unlink()
    (folder / "supervisor.log").symlink_to("supervisor.log")
    supervisor = json.loads((folder / "owner.1").read_text())["pid"]
    os.kill(supervisor, signal.SIGSTOP)
    pause = box.start("pause", run)
    wait_for(lambda: any(folder.glob("requests/*")))
    for _ in range(5):
        clock.advance(6)
        time.sleep(0.05)  # Lets it look at the folder; a test that is too quick only proves less.
    os.kill(supervisor, signal.SIGCONT)
    _, errors = pause.communicate()
    assert pause.returncode == 0, errors

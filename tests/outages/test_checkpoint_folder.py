"""A checkpoint folder gives errors, hangs, goes stale or is unmounted, and comes back."""

import json
import os
import shutil
import signal
import time
import zipfile
import zlib

import pytest

from support.clock import Clock
from support.file_server import KINDS
from support.harness import is_alive, wait_for
from support.kills import kill
from support.trainers import CPU, own_process, python_trainer

# Saves one model for each file "save-N" that appears, and dies of any error, as trainers do.
TRAINER = """
    import zipfile
    out = Path(sys.argv[1]) if sys.argv[1] != "-" else out
    start = os.environ.get("RUNNER_RESUME_FROM", "")
    with open("starts", "a") as starts:
        print(Path(start).name or "afresh", file=starts)
    epoch = int(Path(start).stem[5:]) if start else 0
    while not Path("end").exists():
        if Path("die").exists():
            Path("die").unlink()
            sys.exit(1)
        if Path(f"save-{epoch + 1}").exists():
            epoch += 1
            print(f"epoch {epoch} loss {1 / epoch} val_loss {2 / epoch}")
            with zipfile.ZipFile(out / f"model{epoch}.zip", "w") as model:
                model.writestr("weights", str(epoch))
        time.sleep(0.02)
"""


class Saver:
    """With `named` false, only the trainer's command knows where it saves."""

    def __init__(self, box, server, *settings, named=True):
        self.box = box
        self.disk = server.disk / "out"
        (server.path / "out").mkdir()
        command = [*python_trainer(box, TRAINER), "-" if named else server.path / "out"]
        where = [f"checkpoint.dir={server.path}/out"] * named
        self.id = box.detach(CPU, "restart.max=1", *where, *settings, "--", *command)
        self.save(1)
        self.save(2)

    def save(self, epoch):
        self.box.write(f"save-{epoch}", "")
        self.await_field("checkpoint", f"model{epoch}.zip")

    def await_field(self, field, text):
        wait_for(lambda: text in (self.box.status(self.id)[field] or ""), what=text)

    def die(self):
        pid = self.box.status(self.id)["pid"]
        self.box.write("die", "")
        wait_for(lambda: not is_alive(pid))

    def starts(self, count):
        path = self.box.dir / "starts"
        wait_for(lambda: len(path.read_text().split()) >= count)
        return path.read_text().split()

    def listed(self):
        return [(entry["name"], entry["health"])
                for entry in self.box.json("checkpoints", self.id)["checkpoints"]]


@pytest.mark.parametrize("kind, named", [*((kind, True) for kind in KINDS), ("unmount", False)])
def test_a_restart_waits_and_goes_on_from_the_last_checkpoint(box, server, kind, named):
    run = Saver(box, server, named=named)
    with server.away(kind):
        run.die()
        run.await_field("reason", "waiting: ")
        assert run.starts(1) == ["afresh"]
        assert box.status(run.id)["checkpoint"].endswith("model2.zip")
        assert kind != "unmount" or not list(server.path.iterdir())
    assert run.starts(2) == ["afresh", "model2.zip"]
    assert run.listed() == [("model1.zip", "good"), ("model2.zip", "good")]


@pytest.mark.parametrize("kind", ["errors", "unmount"])
def test_a_trainer_that_dies_of_it_is_restarted_and_that_is_not_counted(box, server, kind):
    run = Saver(box, server)
    run.save(3)
    for attempt in (1, 2):
        pid = wait_for(lambda: box.status(run.id)["pid"])
        with server.away(kind):
            box.write("save-4", "")
            wait_for(lambda: not is_alive(pid))
            (box.dir / "save-4").unlink()
            run.await_field("reason", "waiting: ")
        assert run.starts(attempt + 1)[-1] == "model3.zip"
    assert box.status(run.id)["state"] == "running"


@pytest.mark.parametrize("kind", KINDS)
def test_a_living_trainer_is_left_alone_and_nothing_is_forgotten(box, server, kind):
    run = Saver(box, server, "restart.stall=4s", "checkpoint.keep=2")
    with server.away(kind):
        run.await_field("reason", "waiting: ")
        time.sleep(4)  # As long as restart.stall.
        assert run.listed() == [("model1.zip", "good"), ("model2.zip", "good")]
    run.save(3)
    assert run.starts(1) == ["afresh"]
    wait_for(lambda: run.listed() == [("model2.zip", "good"), ("model3.zip", "good")])


def test_a_stale_listing_hides_no_checkpoint_from_a_restart(box, server):
    run = Saver(box, server, "trainer.observe=false")
    with server.away("stale listings"):
        server.set(listed_until=1)
        run.die()
        assert run.starts(2) == ["afresh", "model2.zip"]
        assert len(run.listed()) == 2


@pytest.mark.parametrize("named", [True, False])
def test_what_was_saved_unwatched_is_known_under_other_inode_numbers(box, server, named):
    run = Saver(box, server, named=named)
    assert kill(box, "supervisor")
    for epoch in (3, 4):
        box.write(f"save-{epoch}", "")
        wait_for(lambda: zipfile.is_zipfile(run.disk / f"model{epoch}.zip"))
    run.die()
    with server.away("unmount"):
        wait_for(lambda: not box.processes())
    assert len(box.json("files", run.id)["files"]) == 5
    box.run("resume", "--detach", run.id)
    assert run.starts(2) == ["afresh", "model4.zip"]
    assert run.listed() == [(f"model{epoch}.zip", "good") for epoch in (1, 2, 3, 4)]


def test_commands_do_not_take_an_ended_runs_checkpoints_for_gone(box, server):
    run = Saver(box, server)
    box.run("stop", run.id)
    with server.away("unmount"):
        shown = box.run("checkpoints", run.id, expect=None)
        assert "not mounted" in shown.stderr
        assert "not mounted" in box.run("rm", "--checkpoints", run.id, expect=1).stderr
        box.run("resume", "--detach", run.id)
        run.await_field("reason", "not mounted")
    assert run.starts(2) == ["afresh", "model2.zip"]


def test_a_run_whose_disk_is_gone_for_good_can_be_stopped_and_sent_elsewhere(box, server):
    run = Saver(box, server)
    server.unmount()
    run.die()
    run.await_field("reason", "gone for good")
    box.run("stop", run.id)
    box.run("resume", "--detach", run.id, "checkpoint.dir=elsewhere")
    assert run.starts(2) == ["afresh", "afresh"]


def test_a_folder_that_was_moved_to_another_disk_is_not_waited_for(box, server):
    run = Saver(box, server)
    box.run("stop", run.id)
    server.unmount()
    shutil.copytree(run.disk, server.path / "out")
    box.run("resume", "--detach", run.id)
    assert run.starts(2) == ["afresh", "model2.zip"]


def test_a_host_that_has_the_folder_without_that_mount_does_not_wait(box, server):
    (server.path / "out").mkdir()
    box.run("train", CPU, f"checkpoint.dir={server.path}/out", "--", "true")
    wait_for(lambda: not box.processes())
    server.unmount()
    journal = box.store / "runs/true-1/events.1"
    events = [json.loads(line[9:]) for line in journal.read_text().splitlines()]
    lines = [json.dumps(event | {"host": "login"} if event["e"] == "volume" else event)
             for event in events]
    assert '"login"' in "".join(lines)
    journal.write_text("".join(f"{zlib.crc32(line.encode()):08x} {line}\n" for line in lines))
    box.run("resume", "true-1", timeout=60)


@pytest.mark.parametrize("kind", ["errors", "unmount"])
def test_a_project_that_is_away_keeps_its_code_and_its_checkpoints(box, server, kind):
    (server.path / "fit.sh").write_text(f"""
        echo "${{RUNNER_RESUME_FROM##*/}}." >> {box.dir}/starts
        [ -z "$RUNNER_RESUME_FROM" ] || exit 0
        for epoch in 1 2; do
            echo w > $RUNNER_CHECKPOINT_DIR/model$epoch.bin
            echo "epoch $epoch loss 1"
        done
        exec sleep 600
    """)
    run = box.detach(CPU, "restart.max=1", "--", "sh", "fit.sh", cwd=server.path)
    wait_for(lambda: (box.status(run)["checkpoint"] or "").endswith("model2.bin"))
    with server.away(kind):
        os.kill(box.status(run)["pid"], signal.SIGKILL)
        wait_for(lambda: "waiting: " in (box.status(run)["reason"] or ""))
    box.run("wait", run)
    assert (box.dir / "starts").read_text().split() == [".", "model2.bin."]
    assert [str(path.relative_to(server.disk)) for path in sorted(server.disk.rglob("*.*"))
            if ".runner" not in path.parts] == \
        ["fit.sh", f"models/{run}/model1.bin", f"models/{run}/model2.bin"]


@pytest.mark.parametrize("kind", ["errors", "stall"])
def test_a_stop_does_not_wait_for_a_server_that_fails(box, server, kind):
    run = Saver(box, server)
    with server.away(kind):
        box.run("stop", run.id, timeout=60)
    box.run("resume", "--detach", run.id)
    assert run.starts(2) == ["afresh", "model2.zip"]


def test_a_stop_does_not_wait_to_look_at_files_written_just_before_a_hang(box, server):
    folder = f"checkpoint.dir={server.path}/out"
    run = box.detach(CPU, "restart.max=1", folder, "--", "sh", "-c", """
        [ -z "$RUNNER_RESUME_FROM" ] || exec cp "$RUNNER_RESUME_FROM" resumed
        until [ -e save ]; do sleep 0.05; done
        printf 'epoch,loss\\n1,0.5\\n' > $RUNNER_CHECKPOINT_DIR/metrics.csv
        echo weights > $RUNNER_CHECKPOINT_DIR/model.tmp
        mv $RUNNER_CHECKPOINT_DIR/model.tmp $RUNNER_CHECKPOINT_DIR/model.bin
        touch saved
        exec sleep 600
    """)
    pid = wait_for(lambda: box.status(run)["pid"])
    supervisor = own_process(box, "__supervise")
    os.kill(supervisor, signal.SIGSTOP)
    box.write("save", "")
    wait_for((box.dir / "saved").exists)
    with server.away("stall"):
        os.kill(supervisor, signal.SIGCONT)
        box.run("stop", run, timeout=60)
        assert not is_alive(pid)
    box.run("resume", run, timeout=30)
    assert (box.dir / "resumed").read_text() == "weights\n"


def test_a_stop_replaces_a_supervisor_that_a_hang_caught_in_a_call(box, server):
    clock = Clock(box)
    run = Saver(box, server, f"score.file={server.path}/scores.csv")
    pid = box.status(run.id)["pid"]
    with server.away("stall at a read"):
        (server.disk / "scores.csv").write_text("epoch,val_loss\n1,0.5\n")
        wait_for(server.is_stalled)
        clock.step(100)
        run.await_field("reason", "does not answer")
        box.run("stop", run.id, timeout=60)
        assert not is_alive(pid)
    box.run("resume", "--detach", run.id)
    assert run.starts(2) == ["afresh", "model2.zip"]


def test_a_run_without_a_supervisor_is_shown_and_stopped_during_a_hang(box, server):
    run = Saver(box, server)
    assert kill(box, "supervisor")
    with server.away("stall"):
        assert box.json("status", run.id, timeout=60)["runs"][0]["state"] == "running"
        box.run("stop", run.id, timeout=60)


def test_a_hang_does_not_hold_those_who_wait_for_a_last_save(box, server):
    run = box.detach(CPU, f"checkpoint.dir={server.path}/out", "checkpoint.signal=USR1",
                     "trainer.stopGrace=1s", "--", *python_trainer(box, """
        import signal
        for number in (signal.SIGUSR1, signal.SIGTERM):
            signal.signal(number, lambda number, _: print(signal.Signals(number).name))
        print("ready")
        time.sleep(600)
    """))
    box.wait_log(run, "ready")
    with server.away("stall"):
        box.run("stop", "--no-wait", run)
        box.wait_log(run, "SIGTERM")
        time.sleep(1.5)  # Past the keeper's own grace.
        box.run("stop", "--now", run, timeout=60)

"""Only what is proved to be a run's is removed, compressed or moved."""

import gzip
import json
import os
import shutil
import signal
import zlib

import pytest

from support.harness import ROOT, wait_for
from support.saver import Saver, mark_of, save
from support.trainers import kill

THREE = """
    for e in 1, 2, 3:
        print(f"epoch {e} loss {1 / e}"); save(f"{OUT}/epoch_{e}.pt", e)
"""


def test_rm_in_the_project_folder_takes_the_runs_saves_and_says_so_beforehand(box):
    run = Saver(box, "if 1:\n    put('data/train.bin', bytes(9)); pause()" + THREE)
    run.start("checkpoint.dir=.")
    mine = [save(box.dir / name) for name in ("epoch_9.pt", "labels/annotations.pkl")]
    run.finish()
    mine.append(save(box.dir / "epoch_2.pt", "mended by hand"))
    saves = [str(box.dir / f"epoch_{e}.pt") for e in (1, 3)]
    planned = box.json("rm", "--dry-run", "--checkpoints", run.id)
    assert planned["runs"] == [run.id] and planned["files"][:2] == saves
    assert planned["bytes"] > sum(map(os.path.getsize, saves))
    assert "epoch_1.pt" in box.run("rm", "--dry-run", "--checkpoints", run.id).stdout
    assert "epoch_2.pt stays" in box.run("rm", "--checkpoints", run.id).stderr
    assert not any(map(os.path.exists, planned["files"]))
    assert all(path.exists() for path in [*mine, box.dir / "data/train.bin"])


def test_rm_of_a_lost_run_takes_what_nobody_had_recorded(box):
    run = Saver(box, "if 1:\n    pause()" + THREE + "    pause('saved')").start()
    kill(*box.processes(" __supervise "))
    box.write("paused.over", "")
    box.wait_log(run.id, "saved")
    kill(*box.processes())
    box.run("rm", "--checkpoints", run.id)
    assert not run.out.exists()


def test_keep_counts_models_and_not_predictions(box):
    run = Saver(box, """
        for e in range(1, 7):
            print(f"epoch {e} loss {1 / e}")
            if e < 4: save(f"{OUT}/epoch_{e}.pt")
            arrays(f"{OUT}/val_predictions_{e}.npz", "a")
    """).train("checkpoint.keep=2")
    assert run.files() == ["epoch_2.pt", "epoch_3.pt",
                           *(f"val_predictions_{e}.npz" for e in range(1, 7))]


@pytest.mark.parametrize("observe", ["true", "false"])
def test_keep_leaves_a_run_in_a_subfolder_alone(box, observe):
    outer = Saver(box, "if 1:\n    pause()" + THREE)
    outer.start("checkpoint.dir=out", "checkpoint.keep=1", f"trainer.observe={observe}")
    Saver(box, THREE, name="inner").train("checkpoint.dir=out/baseline")
    outer.finish()
    box.run("rm", "--checkpoints", outer.id)
    assert len(os.listdir(box.dir / "out/baseline")) == 3


def test_without_the_observer_only_a_folder_of_its_own_is_proof(box):
    shared = Saver(box, THREE).train("trainer.observe=false", "checkpoint.dir=out",
                                     "checkpoint.keep=1")
    assert len(shared.listed()) == 3 and "nothing proves" in shared.told
    own = Saver(box, THREE, name="own").train("trainer.observe=false", "checkpoint.keep=1")
    assert own.files() == ["epoch_3.pt"]


@pytest.mark.parametrize("observe", ["true", "false"])
def test_what_the_user_put_in_the_runs_folder_between_attempts_stays_the_users(box, observe):
    run = Saver(box, THREE, "load(FROM)").train("restart.max=1", f"trainer.observe={observe}")
    mine = save(run.out / "finetuned.pt")
    box.run("resume")
    assert box.status(run.id)["checkpoint"] == str(run.out / "epoch_3.pt")
    box.run("rm", "--checkpoints", run.id)
    assert list(run.out.iterdir()) == [mine]


def test_nor_does_a_later_attempt_claim_what_the_user_adds_meanwhile(box):
    run = Saver(box, THREE, "load(FROM); pause()").train("restart.max=1")
    box.run("resume", "--detach")
    box.wait_log(run.id, "paused")
    mine = save(run.out / "finetuned.pt")
    run.finish()
    box.run("rm", "--checkpoints", run.id)
    assert list(run.out.iterdir()) == [mine]


@pytest.mark.parametrize("setting", ["checkpoint.keep=1", "checkpoint.compress=true"])
def test_the_users_own_gzip_of_a_checkpoint_is_the_users(box, setting):
    run = Saver(box, """
        print("epoch 0 loss 2"); save(f"{OUT}/epoch_0.pt"); pause()
    """.rstrip(" ") + THREE.replace("\n    ", "\n        ")).start(setting)
    first, backup = run.out / "epoch_0.pt", run.out / "epoch_0.pt.gz"
    content = zlib.compress(first.read_bytes(), 1, wbits=31)
    backup.write_bytes(content)
    shutil.copystat(first, backup)
    run.finish()
    box.run("rm", "--checkpoints", run.id)
    assert backup.read_bytes() == content and gzip.decompress(content)


ADDITIONS = {"file": lambda path: path.write_text("mine"), "folder": os.mkdir, "pipe": os.mkfifo,
             "dangling link": lambda path: path.symlink_to("/nowhere"),
             "link to a folder": lambda path: path.symlink_to("..")}


@pytest.mark.parametrize("observe", ["true", "false"])
def test_the_trainers_own_links_and_empty_folders_go_with_its_save(box, observe):
    run = Saver(box, """
        for s in 1, 2, 3:
            print(f"step {s} loss {1 / s}"); save(f"{OUT}/draft.tmp/model.pt")
            os.symlink("model.pt", f"{OUT}/draft.tmp/net.pt"); os.mkdir(f"{OUT}/draft.tmp/assets")
            os.rename(f"{OUT}/draft.tmp", f"{OUT}/step_{s}"); await_listed(f"{OUT}/step_{s}")
            os.symlink("..", f"{OUT}/step_{s}/up")
    """).train("checkpoint.keep=1", f"trainer.observe={observe}")
    assert run.files() == ["step_3"]
    box.run("rm", "--checkpoints", run.id)
    assert not run.out.exists()


def test_what_the_user_adds_after_the_run_stays_and_so_does_a_link_in_a_saves_place(box):
    run = Saver(box, """
        for s in range(1, 7): print(f"step {s} loss {1 / s}"); save(f"{OUT}/step_{s}/model.pt")
        save(f"{OUT}/final.pt")
    """).train()
    for step, add in enumerate(ADDITIONS.values(), 1):
        add(run.out / f"step_{step}/mine")
    for name in "step_6", "final.pt":
        (run.out / name).symlink_to((run.out / name).rename(box.dir / name))
    before = sorted(run.out.rglob("*"))
    assert box.run("rm", "--checkpoints", run.id).stderr.count(" stays: ") == 7
    assert sorted(run.out.rglob("*")) == before


@pytest.mark.parametrize("addition", ADDITIONS)
def test_a_folder_that_the_user_added_to_is_not_pruned(box, addition):
    run = Saver(box, """
        for s in 1, 2, 3:
            print(f"step {s} loss {1 / s}"); save(f"{OUT}/step_{s}/model.pt")
            if s == 1: pause()
    """).start("checkpoint.keep=1")
    ADDITIONS[addition](run.out / "step_1/notes.md")
    run.finish()
    assert run.files() == ["step_1", "step_3"]
    assert "step_1 stays" in box.run("rm", "--checkpoints", run.id).stderr
    assert os.path.lexists(run.out / "step_1/notes.md")


def test_archive_moves_earlier_saves_and_nothing_else(box):
    staying = ["data/train.bin", "base/model.bin", "resnet50.pth", "thesis.zip",
               "results/2024/a.md", "venv/lib/site-packages/distutils-precedence.pth"]
    for name in staying:
        box.write(name, "x")
    for name in "epoch_1.pt", "old/checkpoint-5/pytorch_model.bin":
        save(box.dir / name)
    box.write("latest", "epoch_1.pt")
    run = Saver(box, "pass").train("checkpoint.dir=.", "checkpoint.existing=archive")
    assert sorted(os.listdir(box.dir / ".runner/before-job-1")) == ["epoch_1.pt", "latest", "old"]
    assert all((box.dir / name).exists() for name in staying)
    assert "left resnet50.pth in place" in run.told


def test_archive_leaves_a_base_model_among_the_checkpoints_and_loses_no_doubtful_one(box):
    for name in "model.pt", "sam_vit_h.pth", "bert-tiny/pytorch_model.bin", "mnist_cnn.pt":
        save(box.dir / "out" / name, "earlier")
    Saver(box, "load('out/sam_vit_h.pth'); load('out/bert-tiny/pytorch_model.bin');"
          "save('out/mnist_cnn.pt')").train("checkpoint.dir=out", "checkpoint.existing=archive")
    assert not (box.dir / "out/model.pt").exists()
    for name in "model.pt", "mnist_cnn.pt":
        assert mark_of(box.dir / "out/.runner/before-job-1" / name) == "earlier"


def test_pull_force_replaces_only_the_names_that_it_delivers(box):
    Saver(box, "save(OUT + '/checkpoint-5/model.pt', 'new')").train()
    save(box.dir / "got/checkpoint-5/model.pt", "old")
    box.write("got/checkpoint-5/notes.md", "mine")
    assert "notes.md" in box.run("pull", "--force", "checkpoint-5", "got").stderr
    assert mark_of(box.dir / "got/checkpoint-5/model.pt") == "new"
    assert (box.dir / "got/checkpoint-5/notes.md").read_text() == "mine"


def test_copies_leave_the_trainer_its_room(box):
    """The disk holds the trainer's files twice over, as it needs, and little more."""
    box.write("trainer.sh", """
        set -e
        for e in 1 2 3; do
            echo "epoch $e loss 0.$((9 - e))"
            for part in a b c; do head -c 1000000 /dev/urandom > disk/ckpt_$part.tmp; done
            for part in a b c; do mv disk/ckpt_$part.tmp disk/ckpt_$part.pt; done
            sum=$(sha256sum < disk/ckpt_a.pt | head -c 64)
            until "$1" checkpoints --json | grep -q $sum; do sleep 0.03; done
        done
    """)
    program, box.program = box.program, "unshare"
    done = box.run("--map-root-user", "--mount", "sh", "-c",
                   'mkdir disk && mount -t tmpfs -o size=6500k none disk && '
                   '"$0" train gpu.count=0 -- sh trainer.sh "$0"', program)
    assert "would fill the disk" in done.stderr


def make_old(box, run):
    """Leaves in its catalogue only the fields that release 0.1.0 had."""
    known = next(json.loads(line.split(" ", 1)[1]) for line in
                 (ROOT / "tests/fixtures/store-v1/runs/lm-1/events.1").read_text().splitlines()
                 if '"stamp"' in line)
    wait_for(lambda: not box.processes(" __supervise "))
    journal = box.store / "runs" / run.id / "events.1"
    events = [json.loads(line.split(" ", 1)[1]) for line in journal.read_text().splitlines()]
    texts = [json.dumps({key: event[key] for key in known} if "stamp" in event else event)
             for event in events]
    journal.write_text("".join(f"{zlib.crc32(text.encode()):08x} {text}\n" for text in texts))


def test_a_run_of_the_first_release_resumes_from_a_model_and_prunes_nothing_on_a_guess(box):
    run = Saver(box, """
        for e in 1, 2, 3:
            print(f"epoch {e} loss 1 val_loss {e}")
            for part in "G", "D", "predictions": save(f"{OUT}/{part}_{e}.pt")
    """, "note(os.path.basename(FROM)); load(FROM)").train("checkpoint.pattern=*.pt")
    make_old(box, run)
    assert len(run.listed()) == 9
    told = box.run("resume", run.id, "checkpoint.keep=1", "restart.max=1").stderr
    assert "guessed their scores" in told
    assert run.notes() == ["G_3.pt"]
    assert len(run.files()) == 9


def test_a_run_stored_by_the_first_release_loses_only_what_is_in_its_own_folder(box):
    """That release took whatever appeared in checkpoint.dir for the run's."""
    runs = {"own": Saver(box, THREE, name="own").train(),
            "shared": Saver(box, THREE, name="shared").train("checkpoint.dir=out")}
    for run in runs.values():
        make_old(box, run)
        assert list(run.by_name("loss").values()) == [1, 0.5, 1 / 3] and run.best() == 3
    assert "epoch_1.pt stays" in box.run("rm", "--checkpoints", "own", "shared").stderr
    assert not runs["own"].out.exists() and len(os.listdir(box.dir / "out")) == 3


@pytest.mark.parametrize("supervised", [True, False])
def test_what_a_second_run_wrote_over_unnoticed_is_that_runs(box, supervised):
    first = Saver(box, "pause(); save('out/epoch_1.pt', 'first'); pause('saved')").start()
    supervisor, = box.processes(" __supervise ")
    os.kill(supervisor, signal.SIGSTOP if supervised else signal.SIGKILL)
    box.write("paused.over", "")
    box.wait_log(first.id, "saved")
    Saver(box, "save('out/epoch_1.pt', 'second')", name="second").train()
    box.write("saved.over", "")
    if supervised:
        os.kill(supervisor, signal.SIGCONT)
    box.wait_state(first.id, "finished")
    assert not supervised or "second-1 writes over" in box.run("status", first.id).stdout
    box.run("pull", "--latest", "--run", first.id, "got/", expect=1)
    box.run("rm", "--checkpoints", first.id)
    assert mark_of(box.dir / "out/epoch_1.pt") == "second"


def test_a_run_that_saves_nothing_does_not_come_to_own_what_the_user_puts_in_its_folder(box):
    run = Saver(box, "pause()").start("checkpoint.keep=1")
    mine = [save(run.out / f"epoch_{e}.pt") for e in (1, 2)]
    run.finish()
    assert "job-1 stays" in box.run("rm", "--checkpoints", run.id).stderr
    assert all(path.exists() for path in mine)

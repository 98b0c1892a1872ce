"""The catalogue, and what is kept, compressed and removed."""

import gzip
import hashlib
import io
import os
import zipfile
from pathlib import Path

from support.harness import ROOT, wait_for
from support.recovery import Scripted, content, weights

FIVE_EPOCHS = """
    for e in 1 2 3 4 5; do
        report $e 0.$((9 - e)) $([ $e = 2 ] && echo 0.1 || echo 0.5); save model$e.bin
    done
"""
SAVES_ON_SIGNAL = "n=0; trap 'n=$((n + 1)); report $n 0.5; save model$n.bin' USR1; hang"


def test_catalogue_is_in_numeric_order_with_the_scores_of_the_time(box):
    run = Scripted(box, """
        report 9 0.5 0.3; save model9.bin
        report 10 0.4 0.2; save model10.bin
        report 19 0.3 0.25; save model19.bin
        touch -d '1 hour' model9.bin
        save model20.bin.tmp; save .model21.bin; save optimizer.pt; echo {} > config.json
        echo x > events.out.tfevents.1.host; ln -s model19.bin last.ckpt
    """)
    run.train()
    assert [e["name"] for e in run.catalog()] == ["model9.bin", "model10.bin", "model19.bin"]
    assert [(e["epoch"], e["loss"], e["score"]) for e in run.catalog()[1:]] == \
        [(10, 0.4, 0.2), (19, 0.3, 0.25)]
    newest = run.catalog()[-1]
    assert newest["sha256"] == hashlib.sha256(weights("model19.bin")).hexdigest()
    assert (newest["format"], newest["size"], newest["health"]) == ("safetensors", 240, "good")
    assert run.status()["checkpoint"] == str(run.dir / "model19.bin")
    assert run.status()["best"]["checkpoint"] == str(run.dir / "model10.bin")
    rows = [line.split() for line in box.run("checkpoints").stdout.splitlines()]
    assert rows[0] == "CHECKPOINT EPOCH STEP LOSS VAL_LOSS SIZE AGE HEALTH NOTE".split()
    assert rows[2][:2] + rows[2][-4:] == "model10.bin 10 good best by val_loss".split()


def test_scores_printed_after_the_save_still_belong_to_it(box):
    run = Scripted(box, "for e in 1 2 3; do save epoch$e.pt; report $e 0.$((9 - e)); done")
    run.train()
    assert [entry["loss"] for entry in run.catalog()] == [0.8, 0.7, 0.6]


def test_pattern_and_subfolders(box):
    run = Scripted(box, "mkdir -p a/b; echo 1 | tee a/b/net.{3,12}.w; save model1.bin",
                   checkpoint_pattern="*.w")
    run.train()
    assert run.health() == [("a/b/net.3.w", "good"), ("a/b/net.12.w", "good")]


def test_subfolders_past_the_limit_are_not_searched(box):
    deepest = "/".join("d" * 16)
    run = Scripted(box, f"mkdir -p {deepest}/d; save {deepest}/model1.bin; save {deepest}/d/x.pt",
                   trainer_observe="false")
    run.train()
    assert run.health() == [(f"{deepest}/model1.bin", "good")]


def test_tensors_are_not_counted_in_a_pickle_past_the_limit(box):
    seed = (ROOT / "tests/fixtures/fuzz/checkpoint/failed-late_pt").read_bytes()
    lacking = zipfile.ZipFile(io.BytesIO(seed.split(b"\n", 1)[1]))
    for name, size in [("model1.pt", 1 << 20), ("model2.pt", (64 << 20) + 1)]:
        with zipfile.ZipFile(box.dir / name, "w") as padded:
            for entry in lacking.namelist():
                padded.writestr(entry, lacking.read(entry).ljust(size * entry.endswith(".pkl")))
    run = Scripted(box, "mv ../model?.pt .")
    run.train()
    assert run.health() == [("model1.pt", "broken"), ("model2.pt", "good")]


def test_the_listing_follows_the_folder_after_the_run(box):
    run = Scripted(box, FIVE_EPOCHS)
    run.train()
    (run.dir / "model1.bin").unlink()
    os.truncate(run.dir / "model5.bin", 100)
    assert run.health() == [("model2.bin", "good"), ("model3.bin", "good"), ("model4.bin", "good"),
                            ("model5.bin", "broken")]


def test_keep_spares_the_newest_the_best_and_all_that_is_not_the_runs(box):
    run = Scripted(box, FIVE_EPOCHS + "ln -s model1.bin first.ckpt; save best.pt; : > notes.txt",
                   checkpoint_keep=2, checkpoint_existing="resume")
    run.dir.mkdir()
    (run.dir / "model0.bin").write_bytes(weights("earlier"))
    run.train()
    assert run.files() == ["best.pt", "first.ckpt", "model0.bin", "model1.bin", "model2.bin",
                           "model4.bin", "model5.bin", "notes.txt"]


def test_keep_counts_the_files_of_one_save_once_and_removes_folders(box):
    run = Scripted(box, """
        for e in 1 2 3; do
            report $e 0.$((9 - e)); save G_$e.pt; save D_$e.pt; mkdir epoch_$e; save epoch_$e/w.pt
        done
    """, checkpoint_keep=1)
    run.train()
    assert run.files() == ["D_3.pt", "G_3.pt", "epoch_3"]


def test_nothing_is_pruned_for_a_broken_successor(box):
    run = Scripted(box, "save model1.bin; tear model2.bin; tear model3.bin", checkpoint_keep=1)
    run.train(expect=1)
    assert run.files() == ["model1.bin", "model2.bin", "model3.bin"]


def test_a_nan_run_does_not_rotate_the_last_healthy_one_away(box):
    run = Scripted(box, """
        report 1 0.1; save model1.bin; report 2 0.5; save model2.bin; report 3 0.4; save model3.bin
        for e in 4 5 6 7; do report $e nan; save model$e.bin; done
    """, checkpoint_keep=1)
    run.train()
    assert run.files() == ["model1.bin", "model3.bin", "model7.bin"]
    assert run.status()["checkpoint"] == str(run.dir / "model3.bin")


def test_nor_does_the_trainers_own_rotation(box):
    run = Scripted(box, """
        report 1 0.5; save model1.bin; hashed model1.bin
        report 2 nan; save model2.bin; copied model1.bin; rm model1.bin
    """, "true")
    run.train()
    box.run("resume")
    assert run.starts() == ["scratch", "model1.bin=model1.bin"]


def test_compressed_ones_are_unpacked_for_a_resume(box):
    run = Scripted(box, FIVE_EPOCHS, "true", checkpoint_compress=True)
    run.train()
    assert run.files() == ["model1.bin.gz", "model2.bin", "model3.bin.gz", "model4.bin.gz",
                           "model5.bin"]
    assert gzip.decompress((run.dir / "model3.bin.gz").read_bytes()) == weights("model3.bin")
    (run.dir / "model5.bin").unlink()
    packed = run.dir / "model4.bin.gz"
    before = packed.stat()
    packed.write_bytes(packed.read_bytes()[:-12])
    os.utime(packed, ns=(before.st_atime_ns, before.st_mtime_ns))
    box.run("resume")
    assert run.starts()[-1] == "model3.bin=model3.bin"
    assert "model3.bin.gz" not in run.files()


def test_existing_checkpoints_stop_a_new_run_unless_it_is_told_what_to_do(box):
    run = Scripted(box, "true")
    run.dir.mkdir()
    for number in (19, 9):
        (run.dir / f"model{number}.bin").write_bytes(weights(f"old {number}"))
    (run.dir / "model20.bin").write_bytes(weights("torn")[:100])
    (run.dir / "notes.txt").write_text("mine")
    refusal = run.train(expect=2).stderr
    assert "3 checkpoints" in refusal and "checkpoint.existing" in refusal
    assert not run.journal.exists()

    planned = box.json("train", "--dry-run", "job.conf", "checkpoint.existing=resume")
    assert planned["argv"][-1] == str(run.dir / "model19.bin")
    run.train("checkpoint.existing=resume")
    run.train("checkpoint.existing=archive")
    assert run.starts() == ["model19.bin=old 19", "scratch"]
    assert run.files() == ["notes.txt"] and run.aside() == []
    assert (run.dir / ".runner/before-job-2/model20.bin").exists()
    assert content(run.dir / ".runner/before-job-2/model9.bin") == "old 9"


def test_other_runs_folders_are_not_searched(box):
    first = Scripted(box, "save model1.bin", checkpoint_dir="out/${run.id}")
    first.train()
    first.train("checkpoint.dir=out")
    assert [entry["name"] for entry in box.json("checkpoints", "job-2")["checkpoints"]] == \
        ["model1.bin"]


def test_rm_removes_only_the_runs_own_and_only_when_asked(box):
    run = Scripted(box, "save model2.bin; save model3.bin; save ckpt.pt; copied ckpt.pt; exit 1",
                   checkpoint_existing="resume", restart_max=0)
    run.dir.mkdir()
    (run.dir / "model1.bin").write_bytes(weights("earlier"))
    run.train(expect=1)
    (run.dir / "model3.bin").write_bytes(weights("replaced by hand"))
    box.run("rm", "--checkpoints", "job-1")
    assert sorted(os.listdir(run.dir)) == ["model1.bin", "model3.bin"]


def test_a_shells_newborn_child_does_not_swallow_the_signal_to_save(box):
    run = Scripted(box, """
        trap 'save model1.bin' USR1
        echo hanging
        while :; do (trap : USR1; sleep 0.1; :); done
    """, checkpoint_signal="USR1")
    run.start()
    assert box.run("save").stdout == "out/model1.bin\n"


def test_save_returns_the_verified_checkpoint(box):
    run = Scripted(box, SAVES_ON_SIGNAL, checkpoint_signal="USR1")
    run.start()
    assert box.run("save").stdout == "out/model1.bin\n"
    assert content(Path(box.json("save")["checkpoint"])) == "model2.bin"
    box.run("stop")
    assert run.status()["checkpoint"] == str(run.dir / "model3.bin")
    assert "stopped" in box.run("save", expect=1).stderr


def test_save_never_sends_a_signal_that_would_kill(box):
    run = Scripted(box, "hang", checkpoint_signal="USR1")
    run.start()
    assert "catches USR1" in box.run("save", expect=1).stderr
    assert run.status()["state"] == "running"


def test_save_needs_a_signal(box):
    Scripted(box, "hang").start()
    assert "checkpoint.signal" in box.run("save", expect=1).stderr


def test_checkpoint_every(box):
    run = Scripted(box, SAVES_ON_SIGNAL, checkpoint_signal="USR1", checkpoint_every="0.2s")
    run.start()
    wait_for(lambda: ("model2.bin", "good") in run.health())


def test_a_stop_does_not_wait_for_a_finished_runs_large_checkpoint(box):
    run = Scripted(box, "truncate -s 1T model1.bin; echo hanging")
    run.start()
    wait_for(lambda: run.health() == [("model1.bin", "good")] and not run.status()["pid"])
    box.run("stop", run.id, timeout=60)
    assert run.status()["state"] == "finished"
    assert run.catalog()[0]["sha256"] is None

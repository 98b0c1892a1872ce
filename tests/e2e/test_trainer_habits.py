"""What well-known trainers do, each in a few lines that need no framework."""

import re

import pytest

from support.harness import ROOT
from support.saver import Saver
from support.tfevents import scalar, write

EVENTS = f"sys.path.append({str(ROOT / 'tests' / 'support')!r}); from tfevents import *\n"


def test_samples_that_it_prepares_are_no_checkpoints(box):
    """Tesseract keeps everything under data/, and resumes from a name with no extension."""
    run = Saver(box, """
        for sample in range(3):
            put(f"data/truth/{sample}.lstmf", b"\\1" * 99)
        put("data/foo/foo_71.3_90_100.checkpoint", b"\\2" * 99)
        put("data/foo/foo_checkpoint", b"\\3" * 99)
        """).train()
    assert run.listed() == ["data/foo/foo_71.3_90_100.checkpoint", "data/foo/foo_checkpoint"]


def test_a_backup_beside_the_weights_is_resumed_from(box):
    run = Saver(box, """
        put("labels.db.backup", b"\\1" * 99)
        put("backup/net_1.weights", b"\\2" * 99)
        put("backup/tiny.backup", b"\\3" * 99)
        """).train()
    assert run.listed() == ["backup/net_1.weights", "backup/tiny.backup"]


def test_events_that_are_flushed_late_go_by_their_own_times(box):
    run = Saver(box, EVENTS + """held = []
for step, (name, score) in enumerate(dict(alder=0.75, birch=0.25, cedar=0.5).items(), 1):
    time.sleep(0.4)
    held += [scalar("loss", step, 2 / step), scalar("val_loss", step, score)]
    save(f"{name}/model.pt", step)
write("logs", *held)""").train()
    assert [entry["score"] for entry in run.catalog()] == [0.75, 0.25, 0.5]
    assert run.best() == 2


def test_a_table_that_is_flushed_late_gives_no_save_another_score(box):
    run = Saver(box, """
        table = open("metrics.csv", "w")
        print("epoch,loss,val_loss\\n1,2,0.75", file=table, flush=True)
        time.sleep(0.1)
        save("alder/model.pt")
        await_listed("alder/model.pt", score=0.75)
        for epoch, name in enumerate(["birch", "cedar"], 2):
            print(f"{epoch},1,{1 / epoch}", file=table)
            save(f"{name}/model.pt")
        time.sleep(0.1)
        table.close()
        """).train()
    assert [entry["score"] for entry in run.catalog()][1:] == [None, None]


@pytest.mark.parametrize("batches", [1, 3])
def test_events_of_each_batch_do_not_displace_the_logs_validation(box, batches):
    run = Saver(box, EVENTS + f"batches = {batches}" + """
import subprocess
for epoch, score in enumerate([0.25, 0.5, 0.75], 1):
    print(f"Train Epoch: {epoch} [0/99 (0%)] Loss: 2.5")
    write("logs", *[scalar("loss/train", 4 * epoch + batch, 2.5) for batch in range(4)],
          *[scalar("loss/valid", (epoch - 1) * batches + batch, score - batch / 16)
            for batch in range(batches)])
    while b"loss/valid" not in subprocess.check_output([RUNNER, "status", "--json"]) and epoch == 1:
        time.sleep(0.05)
    print(f"    epoch : {epoch}\\n    val_loss : {score}")
    save(f"out/checkpoint-epoch{epoch}.pth", epoch)
    await_listed(f"out/checkpoint-epoch{epoch}.pth")""").train()
    assert [entry["score"] for entry in run.catalog()] == [0.25, 0.5, 0.75]
    assert box.json("scores")["best"]["value"] == 0.25


def test_a_score_in_the_log_and_under_a_longer_name_in_a_table_is_one(box):
    Saver(box, """
        put("results.csv", "epoch,train/loss,val/metrics/mAP50(B)\\n1,2,0.2504\\n2,1,0.5004\\n")
        print("epoch 1 loss 2 val_mAP50 0.25\\nepoch 2 loss 1 val_mAP50 0.5")
        """).train()
    points = box.json("scores", "-n", "9")["points"]
    assert [value for point in points for name, value in point.items() if "map50" in name] == [
        0.2504, 0.5004]


def test_a_save_does_not_last_until_the_next_takes_its_name(box):
    run = Saver(box, """
        for epoch in range(3):
            save("tmp.pth", epoch)
            os.replace("tmp.pth", "last.pth")
            note(time.time())
            await_listed("last.pth")
            time.sleep(0.3)
        """).train()
    records = (box.store / "runs" / run.id / "timing.1").read_bytes()
    spans = re.findall(rb'"saving","from":([\d.]+),"to":([\d.]+)', records)
    assert spans
    for began, ended in spans:
        assert not any(float(began) < float(saved) < float(ended) - 0.1 for saved in run.notes())


def test_an_epoch_that_is_appended_to_a_table_again_replaces_the_first(box):
    Saver(box, """
        put("results.csv", "epoch,loss,val_loss\\n1,3,0.75\\n2,2,0.5\\n3,1.5,0.125\\n")
        save("last.pt")
        die()
        """, """
        print("3,1.25,0.375\\n4,1,0.25", file=open("results.csv", "a"), flush=True)
        """).crash_and_resume("trainer.resumeArgs=--resume")
    points = box.json("scores", "-n", "9")["points"]
    assert [(point["loss"], point["val_loss"]) for point in points] == [
        (3, 0.75), (2, 0.5), (1.25, 0.375), (1, 0.25)]


@pytest.mark.parametrize("table", [False, True])
def test_the_best_weights_are_validated_again_at_the_end(box, table):
    """Ultralytics first writes both its files anew, without the optimizer. Its table has more
    digits than its log."""
    run = Saver(box, f"table = {table}" + """
table and put("results.csv", "epoch,loss,val_accuracy\\n")
for epoch, score in enumerate([0.25, 0.75, 0.5], 1):
    print(f"epoch {epoch}/3 loss {1 / epoch:.3f}\\nval_accuracy {score}")
    table and print(f"{epoch},{1 / epoch},{score}", file=open("results.csv", "a"), flush=True)
    for name in ["last.pt", "best.pt"][:1 + (epoch < 3)]:
        save(name, epoch, epoch=epoch - 1)
        (table or epoch < 3) and await_listed(name)
print("3 epochs completed")
for name in "last.pt", "best.pt":
    save(name, load(name), epoch=-1)
load("best.pt")
print("Validating best.pt...\\nval_accuracy 0.75")""").train()
    assert run.by_name("score") == {"last.pt": 0.5, "best.pt": 0.75}
    assert run.best() == 2


def test_the_luckiest_episode_of_a_closing_evaluation_is_not_best(box):
    episodes = [scalar(tag, 50 * number, value) for number in range(1, 21)
                for tag, value in [("losses/td_loss", 0.5), ("charts/episodic_return", 20)]]
    closing = [scalar("eval/episodic_return", *each) for each in enumerate([10, 90, 20, 30])]
    write(box.dir / "runs", *episodes, *closing)
    assert box.json("scores", "runs")["best"]["value"] == 20


@pytest.mark.parametrize("closing", ["eval_episode={}, episodic_return=[{}.]",
                                     "Test episode {} reward {}.0"])
def test_nor_is_it_in_a_log(box, closing):
    box.write("train.log", "\n".join(
        [f"global_step={50 * number}, episodic_return=[20.]" for number in range(1, 21)] +
        [closing.format(*each) for each in enumerate([10, 90, 20, 30])]) + "\n")
    report = box.json("scores", "train.log")
    assert (report["best"]["value"], report["last_step"]) == (20, 1000)


@pytest.mark.parametrize("line", ["epoch {0} val_acc {2}", "step {1} val_acc {2}", "val_acc {2}"])
@pytest.mark.parametrize("name", ["epoch_{0}.pt", "model_{1}.pt"])
def test_scores_in_the_log_and_losses_among_late_events(box, line, name):
    run = Saver(box, EVENTS + f"line, name = {line!r}, {name!r}" + """
held = []
for epoch, score in enumerate([0.25, 0.75, 0.5], 1):
    held += [scalar("train/loss", 5 * epoch - back, 1 / epoch) for back in (2, 1)]
    print(line.format(epoch, 5 * epoch, score))
    save(name.format(epoch, 5 * epoch), epoch)
    await_listed(name.format(epoch, 5 * epoch))
write("logs", *held)""").train()
    assert [entry["score"] for entry in run.catalog()] == [0.25, 0.75, 0.5]
    assert run.best() == 2


def test_a_printed_score_is_not_that_of_a_save_after_further_events(box):
    run = Saver(box, EVENTS + """
write("logs", scalar("train/loss", 1, 0.75))
print("step 10 val_acc 0.25\\nstep 20 val_acc 0.75")
save("seen/model.pt")
await_listed("seen/model.pt", score=0.75)
write("logs", *[scalar("train/loss", step, 0.5) for step in (21, 22, 23)])
time.sleep(0.05)
save("later.pt")""").train()
    assert [entry["score"] for entry in run.catalog()] == [0.75, None]


def test_losses_in_the_log_and_scores_among_late_events(box):
    run = Saver(box, EVENTS + """held = []
for epoch, score in enumerate([0.25, 0.75, 0.5], 1):
    print(f"epoch {epoch} step {5 * epoch} loss {4 - epoch}.5")
    held.append(scalar("val/acc", epoch, score))
    save(f"model_{5 * epoch}.pt", epoch)
    await_listed(f"model_{5 * epoch}.pt")
write("logs", *held)""").train()
    assert [(entry["loss"], entry["score"]) for entry in run.catalog()] == [
        (3.5, 0.25), (2.5, 0.75), (1.5, 0.5)]


def test_saves_keep_their_scores_when_the_log_spells_a_files_metric_otherwise(box):
    run = Saver(box, EVENTS + """
for step, score in (10, 0.25), (20, 0.5):
    write("logs", scalar("loss", step, 1.5), scalar("val/loss", step, score))
    save(f"step_{step}.pt", step)
    await_listed(f"step_{step}.pt", score=score)
print("step 20 loss 1.5 val_loss 0.5")""").train()
    assert [entry["score"] for entry in run.catalog()] == [0.25, 0.5]


def test_a_bar_that_is_drawn_once_more_after_the_validation(box):
    run = Saver(box, """
        import subprocess
        for epoch, score in enumerate([0.25, 0.75, 0.5], 1):
            bar = f"\\rEpoch {epoch}/3: %d%%|###| %d/4 [00:51<00:05, 5.18s/img, loss={epoch}.%d5]"
            print(bar % (50, 2, 2), end="", flush=True)
            while b"%d.25" % epoch not in subprocess.check_output([RUNNER, "status", "--json"]):
                time.sleep(0.03)
            print(bar % (100, 4, 1), f"Validation Dice: {score}", bar % (100, 4, 1), sep="\\n")
            save(f"epoch{epoch}.pth", epoch)
        """).train()
    assert [entry["score"] for entry in run.catalog()] == [0.25, 0.75, 0.5]


def test_remarks_that_overtake_buffered_scores(box):
    """Darknet's standard output waits in C's buffer, and its standard error does not."""
    run = Saver(box, """
        import ctypes
        c = ctypes.CDLL(None)
        c.malloc.restype = ctypes.c_void_p
        c.setvbuf(ctypes.c_void_p.in_dll(c, "stdout"), ctypes.c_void_p(c.malloc(4096)), 0, 4096)
        for step in range(1, 17):
            c.printf(f"epoch {step / 4:.2f} loss {1 - step / 32:.5f} of all samples\\n".encode())
            if step % 4 == 0:
                print("Saving weights", file=sys.stderr)
                save(f"net_{step // 4}.weights")
        """).train()
    assert [entry["loss"] for entry in run.catalog()] == [0.875, 0.75, 0.625, 0.5]


def test_a_folder_that_grows_after_a_pause_keeps_its_score(box):
    run = Saver(box, """
        for step, score in (3, 0.25), (6, 0.5):
            print({"loss": 1 / step, "learning_rate": 0.1, "epoch": step / 12})
            print({"eval_loss": score, "epoch": step / 12})
            save(f"out/ckpt-{step}/model.pt")
            if step == 3:
                await_listed("out/ckpt-3", epoch=0.25)
            put(f"out/ckpt-{step}/state.json", "{}")
            await_listed(f"out/ckpt-{step}")
        """).train()
    assert run.by_name("score") == {"ckpt-3": 0.25, "ckpt-6": 0.5}


def test_a_save_after_a_resume_is_not_taken_for_the_one_that_was_loaded(box):
    """Only a table shows that there was training between."""
    run = Saver(box, """
        put("results.csv", "epoch,loss,val_loss\\n1,3,0.75\\n")
        print("saving")
        save("last.pt", 1, epoch=1)
        await_listed("last.pt", score=0.75)
        die()
        """, """
        print("going on from an earlier save")
        load("last.pt")
        for name in "alder.pt", "birch.pt":
            print("working")
            save(name)
            await_read(name)
        print("2,2,0.5", file=open("results.csv", "a"), flush=True)
        print("saving")
        save("last.pt", 2, epoch=2)
        """).crash_and_resume("trainer.resumeArgs=--resume")
    assert run.catalog()[-1]["score"] == 0.5


def test_events_of_each_step_leave_one_row_for_each_epoch_of_the_log(box):
    Saver(box, EVENTS + """
for epoch in 1, 2, 3:
    print(f"Train Epoch: {epoch} [0/99 (0%)] Loss: 4.5")
    print(f"Train Epoch: {epoch} [64/99 (65%)] Loss: {4 - epoch}.5")
    print(f"    epoch : {epoch}\\n    val_loss : {1 / 2 ** epoch}")
    write("logs", *[scalar(tag, 4 * epoch + batch, 2.5) for batch in range(4)
                    for tag in ("loss/train", "grad_norm")])""").train()
    report = box.json("scores", "--epochs")
    assert report["loss_points"] == 12
    assert [(row["epoch"], row["loss"], row["val_loss"]) for row in report["epochs"]] == [
        (1, 3.5, 0.5), (2, 2.5, 0.25), (3, 1.5, 0.125)]


def test_a_table_has_no_row_for_columns_that_it_leaves_out(box):
    box.write("train.log", "".join(
        f"epoch {epoch} loss 0.5 acc 0.5 f1 0.5 auc 0.5 val_loss 0.5 val_acc 0.5\n"
        f"epoch {epoch} step 9 lr 0.25 mse 0.5\n" for epoch in (1, 2)))
    rows = box.run("scores", "train.log", "-n", "9").stdout.split("EPOCH")[1].splitlines()
    assert [row.split()[0] for row in rows[1:]] == ["1", "2", "(2"]


def test_status_of_epochs_from_zero_and_of_a_best_that_the_trainer_chose(box):
    run = Saver(box, """
        for epoch, loss in enumerate([0.75, 0.5, 0.25]):
            print(f"epoch {epoch} loss 1.5 val_loss {loss}")
            save("model_best.pt" if epoch == 1 else f"model_{epoch}.pt", epoch=epoch)
        """).train("training.epochs=3")
    status = box.run("status", run.id).stdout
    assert "epoch 3/3" in status
    assert "0.25; best checkpoint model_best.pt by the trainer's choice, with 0.5\n" in status
    assert "epoch 2/3 (epochs count from 0)" in box.run("scores").stdout

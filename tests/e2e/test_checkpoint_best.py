"""A checkpoint has the score of its own step or epoch, and "best" says what it went by."""

import os
import subprocess
import sys

import pytest

from support.harness import wait_for
from support.saver import Saver, mark_of

SCORES = {1: 0.9, 2: 0.2, 3: 0.7, 4: 0.8}
STEPS = {"train": 'print(f"epoch {e}/4 loss {2 / e:.4f}")',
         "validate": 'print(f"epoch {e}/4 val_loss {score}")',
         "train bare": 'print(f"loss {2 / e:.4f}")',
         "validate bare": 'print(f"val_loss {score}")',
         "save": 'save(f"out/epoch_{e}.pt", e)',
         "save from 0": 'save(f"out/epoch_{e - 1}.pt", e)',
         "save by slot": 'save(f"out/ckpt_{e % 3}.pt", e, epoch=e)',
         "save by step": 'save(f"out/step_{e * 50}.pt", e)',
         "save the one before": 'e > 1 and save(f"out/epoch_{e - 1}.pt", e - 1)'}


def epochs(*order):
    return f"for e, score in {SCORES}.items():\n    " + "; ".join(STEPS[step] for step in order)


@pytest.mark.parametrize("order", [
    ("train", "validate", "save"), ("train", "save", "validate"),
    ("train", "save", "validate bare"), ("save", "train", "validate"),
    ("train", "validate", "save from 0"), ("train", "save from 0", "validate"),
    ("train", "validate", "save by slot"), ("train", "save by step", "validate"),
    ("train", "save the one before", "validate"), ("train", "validate", "save the one before"),
    ("train bare", "save", "validate bare"), ("train bare", "validate bare", "save"),
], ids=", ".join)
def test_the_order_of_saving_and_validating_does_not_matter(box, order):
    run = Saver(box, epochs(*order)).train("checkpoint.keep=1")
    assert run.best() == 2
    assert "best by val_loss" in box.run("checkpoints").stdout


def test_output_that_comes_at_the_end(box):
    run = Saver(box, "sys.stdout = open(1, 'w', 9999)\n" + epochs("train", "validate", "save"))
    run.train("checkpoint.keep=1")
    assert run.by_name("score") == {"epoch_2.pt": 0.2, "epoch_4.pt": 0.8}


@pytest.mark.parametrize("name, logged", [("model_2025010{e}", 0), ("epoch_10{e}", 0),
                                          ("epoch_{e + 2}", 0), ("weights_{e}", 6)])
def test_numbers_that_count_from_elsewhere_than_the_log(box, name, logged):
    run = Saver(box, f"""
        for e, score in {SCORES}.items():
            print(f"epoch {{e + {logged}}} loss {{1 / e}} val_loss {{score}}")
            save(f"out/{name}.pt", e)
    """).train()
    assert list(run.by_name("score").values()) == list(SCORES.values())


def test_keep_waits_for_output_that_the_trainer_itself_holds_back(box):
    run = Saver(box, """
        for e in range(1, 7): save(f"out/epoch_{e}.pt", e); await_listed(f"out/epoch_{e}.pt")
        time.sleep(1.5)
        for e in range(1, 7): print(f"epoch {e} loss 1 val_loss {abs(e - 2)}")
    """).train("checkpoint.keep=1")
    assert list(run.by_name("score").items()) == [("epoch_2.pt", 0), ("epoch_6.pt", 4)]


# Returns once pruning has had its chance: it comes before the reading of a later save.
SETTLE = "await_read(f'out/epoch_{e}.pt')"


@pytest.mark.parametrize("setting", ["checkpoint.compress=false", "checkpoint.compress=true"])
def test_a_save_that_was_pruned_before_any_validation_comes_back_as_the_best(box, setting):
    run = Saver(box, """
        for e in range(1, 7):
            print(f"epoch {e} loss {1 / e}"); save(f"out/epoch_{e}.pt", e); save(f"out/opt_{e}.pt")
        while any("_2" in name for name in os.listdir("out")): time.sleep(0.05)
        pause()
        for e in range(1, 7): print(f"epoch {e} val_loss {abs(e - 2)}")
    """).start("checkpoint.keep=1", setting)
    wait_for(lambda: "epoch_2.pt" not in run.by_name("score"))
    run.finish()
    assert run.best() == 2 and run.listed() == ["out/epoch_2.pt", "out/epoch_6.pt"]
    assert len(os.listdir(box.dir / "out")) == 4 and not any(run.out.glob("*"))


def test_late_validations_that_do_not_say_whose_they_are_lose_no_save(box):
    run = Saver(box, """
        for e in range(1, 7): print(f"epoch {e} loss {1 / e}"); save(f"out/epoch_{e}.pt", e)
        await_read("out/epoch_6.pt")
        while os.path.exists("out/epoch_2.pt"): time.sleep(0.05)
        for e in range(1, 7): print(f"val_loss {abs(e - 2)}.5")
    """).train("checkpoint.keep=1")
    assert run.by_name("score") == {f"epoch_{e}.pt": None for e in range(1, 7)}
    assert len(os.listdir(box.dir / "out")) == 6


def test_keep_spares_the_last_that_the_log_calls_the_best(box):
    run = Saver(box, """
        for e in range(1, 12):
            print(f"epoch {e} loss 1 val_loss {1 / e}"); save(f"out/epoch_{e}.pt", e)
            if e < 4: print(f"New best model: out/epoch_{e}.pt")
    """).train("checkpoint.keep=1")
    assert run.listed() == ["out/epoch_3.pt", "out/epoch_11.pt"]


def test_pruned_saves_stop_waiting_for_a_validation_that_does_not_come(box):
    run = Saver(box, """
        def train(epochs):
            for e in epochs: print(f"epoch {e} loss {1 / e}"); save(f"out/epoch_{e}.pt", e)
        train(range(1, 5))
        while not os.path.exists(OUT + "/.runner"): time.sleep(0.05)
        train(range(5, 18))
        print("epoch 18 loss 0.01"); save("out/epoch_18.pt", bytes(60 << 20))
        while os.path.exists(OUT + "/.runner"): time.sleep(0.05)
    """).train("checkpoint.keep=1")
    assert not any(run.out.glob("*"))


@pytest.mark.parametrize("evidence, settings", [
    ("load('out/epoch_1.pt')", []), ("pass", ["score.metric=val_loss"])])
def test_keep_waits_for_a_first_validation_that_runs_behind(box, evidence, settings):
    run = Saver(box, f"""
        for e in range(1, 13):
            print(f"epoch {{e}} loss {{1 / e}}"); save(f"out/epoch_{{e}}.pt", e)
            if e == 1: {evidence}
            if e > 9: {SETTLE}
        for e in range(1, 13): print(f"epoch {{e}} val_loss {{abs(e - 3)}}")
    """).train("checkpoint.keep=1", *settings)
    assert run.best() == 3 and len(run.listed()) == 2


def test_keep_waits_for_an_evaluator_that_was_prompt_at_first(box):
    run = Saver(box, f"""
        for e in range(1, 10):
            print(f"epoch {{e}} loss {{1 / e}}"); save(f"out/epoch_{{e}}.pt", e)
            if e < 3: load(f"out/epoch_{{e}}.pt")
            if e == 1: print("epoch 1 val_loss 9")
            if e > 7: {SETTLE}
        for e in range(2, 10): print(f"epoch {{e}} val_loss {{abs(e - 3)}}")
    """).train("checkpoint.keep=1")
    assert run.best() == 3


def test_keep_waits_however_far_validation_falls_behind(box):
    run = Saver(box, f"""
        for e in range(1, 46):
            print(f"epoch {{e}} loss {{1 / e}}"); save(f"out/epoch_{{e}}.pt", e)
            if e == 2: print("epoch 1 val_loss 9")
            if e > 43: {SETTLE}
        for e in range(2, 46): print(f"epoch {{e}} val_loss {{abs(e - 3)}}")
    """).train("checkpoint.keep=1")
    assert run.best() == 3 and len(run.listed()) == 2


@pytest.mark.parametrize("flushed", [0, 2])
def test_keep_waits_however_long_output_is_held_back(box, flushed):
    run = Saver(box, f"""
        sys.stdout = open(1, "w", 9999)
        for e in range(1, 41):
            print(f"epoch {{e}} loss {{1 / e}} val_loss {{abs(e - 4)}}", flush=e <= {flushed})
            save(f"out/epoch_{{e}}.pt", e)
            if e > 38: {SETTLE}
    """).train("checkpoint.keep=1")
    assert list(run.by_name("score").items()) == [("epoch_4.pt", 0), ("epoch_40.pt", 36)]
    assert ("may be holding their scores back" in run.told) == (not flushed)


def test_keep_waits_for_a_filter_that_errors_overtake(box):
    run = Saver(box, f"""
        for e in range(1, 8):
            print(f"epoch {{e}} loss {{1 / e}} val_loss {{abs(e - 2)}}")
            print("saving", file=sys.stderr); save(f"out/epoch_{{e}}.pt", e)
            if e > 5: {SETTLE}
    """)
    run.train("checkpoint.keep=1", "--", "sh", "-c", f"{sys.executable} -SB job.py 1 | grep loss")
    assert run.best() == 2


def test_saves_that_only_held_back_output_could_place_are_kept(box):
    run = Saver(box, """
        sys.stdout = open(1, "w", 9999)
        for e in range(1, 7):
            print(f"epoch {e} loss {1 / e} val_loss {abs(e - 4)}", flush=e < 3)
            save(f"out/model_{1700000000 + 977 * e}.pt", e)
    """).train("checkpoint.keep=1")
    assert list(run.by_name("score").values()) == [2, None, None, None, None]


@pytest.mark.parametrize("line, more", [
    ("epoch {e} loss {1 / e}", "pass"), ("step {e} loss {1 / e}", "load(path)"), ("done", "pass"),
    ("epoch {e} loss {1 / e}", "e == 1 and os.system(f'cat {path} > /dev/null')")])
def test_keep_prunes_what_a_trainer_that_never_validates_has_gone_past(box, line, more):
    Saver(box, f"""
        for e in 1, 2, 3: print(f"{line}"); path = f"out/ckpt_{{e}}.pt"; save(path, e); {more}
        while os.path.exists("out/ckpt_1.pt"): time.sleep(0.05)
    """).train("checkpoint.keep=2")


@pytest.mark.parametrize("named, scores", [([2], [None]), ([3, 6], [None, None]), ([2, 5], [3, 6])])
def test_a_save_an_epoch_behind_the_log_has_a_score_only_if_it_counts_from_zero(box, named, scores):
    run = Saver(box, f"""
        for e in range(1, 9):
            print(f"epoch {{e}} loss {{1 / e}} val_loss {{e}}")
            if e - 1 in {named}: save(f"out/epoch_{{e - 1}}.pt")
    """).train("checkpoint.keep=1")
    assert list(run.by_name("score").values()) == scores


def wrong_scores(run):
    """For trainers whose score and mark are both the epoch."""
    scores = {mark_of(entry["path"]): entry["score"] for entry in run.catalog()}
    return {mark: score for mark, score in scores.items() if score not in (None, mark)}


@pytest.mark.parametrize("name, inside", [("model_{1700000000 + 977 * e}.pt", ""), ("model.pt", ""),
                                          ("model.pt", ", epoch=e")])
@pytest.mark.parametrize("last", [4, 5])
def test_a_save_without_a_number_that_is_an_epoch_late_gets_no_wrong_score(box, name, inside, last):
    run = Saver(box, f"""
        for now in range(1, 7):
            if now < 6: print(f"epoch {{now}} loss 1 val_loss {{now}}")
            e = now - 1; path = f"out/{name}"
            if 0 < e <= {last}: save(path, e{inside}); await_read(path)
        print("epoch 6 loss 1"); die()
    """).train("restart.max=0", expect=1)
    assert run.catalog() and wrong_scores(run) == {}


def test_saves_that_queue_for_a_slow_writer_get_no_wrong_score(box):
    run = Saver(box, """
        print("epoch 1 loss 1 val_loss 1"); save("draft.tmp", 1); os.mkdir("out")
        with open("out/model_1700000001.pt", "wb") as slow:
            for e in 2, 3, 4:
                time.sleep(0.3); print(f"epoch {e} loss 1 val_loss {e}")
            while '"epoch": 4' not in os.popen(RUNNER + " status --json job-1").read(): pass
            slow.write(open("draft.tmp", "rb").read())
        for e in 2, 3, 4: save(f"out/model_{1700000000 + 977 * e}.pt", e)
    """).train("checkpoint.keep=1")
    assert len(run.catalog()) > 2 and wrong_scores(run) == {}


@pytest.mark.parametrize("lag", ["2", "4", "read // 3"])
def test_a_slow_pipe_gives_no_wrong_score_and_loses_no_best(box, lag):
    run = Saver(box, """
        for e in range(1, 6):
            print(f"epoch {e} loss 1\\nepoch {e} val_loss {e}", flush=True)
            path = f"out/model_{1700000000 + 977 * e}.pt"; time.sleep(0.1); save(path, e)
            await_read(path)
    """)
    box.write("slow.py", "import sys\nheld = []\nfor read, line in enumerate(sys.stdin, 1):\n"
              f"    held.append(line)\n    if len(held) > {lag}: print(held.pop(0), end='')\n"
              "print(*held, sep='')\n")
    box.write("job.sh", f"{sys.executable} -SB job.py 1 2>&1 | {sys.executable} -uS slow.py")
    run.train("checkpoint.keep=1", "--", "sh", "job.sh")
    assert run.listed()[0] == "out/model_1700000977.pt" and wrong_scores(run) == {}


def test_a_part_that_comes_an_epoch_late_has_the_score_of_its_save(box):
    run = Saver(box, """
        for e in range(1, 8):
            print(f"epoch {e} loss {1 / e} val_loss {e}")
            if e % 3 == 0: save(f"out/G_epoch{e}.pt")
            if e in (4, 7): save(f"out/D_epoch{e - 1}.pt")
    """).train()
    assert list(run.by_name("score").values()) == [3, 3, 6, 6]


TRAINED = epochs("train", "save") + "\n"


@pytest.mark.parametrize("order, line", [
    ("1, 2, 3, 4", "epoch_{e}.pt val_loss {score}"),
    ("4, 3, 2, 1", "Evaluating out/epoch_{e}.pt\\nval_loss: {score}"),
    ("3, 1, 2", "val_loss {score}")])
def test_a_closing_validation_is_of_the_save_that_was_read_for_it(box, order, line):
    run = Saver(box, TRAINED + f"""for e in {order}:
        score = {SCORES}[load(f"out/epoch_{{e}}.pt")]; print(f"{line}")
    """).train("checkpoint.keep=4")
    assert run.by_name("score") == {f"epoch_{e}.pt": score if str(e) in order else None
                                    for e, score in SCORES.items()}
    assert run.best() == 2


@pytest.mark.parametrize("closing", [
    "for e in 1, 2, 3: load(f'out/epoch_{e}.pt')\nfor e in 1, 2, 3: print(f'val_loss 0.{e}')",
    "load('out/epoch_2.pt'); load('out/epoch_3.pt'); print('val_loss 0.1')",
    "for e in 1, 2: load(f'out/epoch_{e}.pt'); print(f'val_loss 0.{e}'); os.remove("
    "f'out/epoch_{e}.pt')"], ids=["all read first", "an average", "removed"])
def test_or_else_it_is_nobodys(box, closing):
    scores = Saver(box, TRAINED + closing).train("checkpoint.keep=4").by_name("score")
    assert "epoch_4.pt" in scores and set(scores.values()) == {None}


@pytest.mark.parametrize("line", ["val_loss 0.1", "epoch 4/4 val_loss 0.1"])
def test_a_closing_validation_changes_no_score_that_training_gave(box, line):
    run = Saver(box, epochs("train", "save", "validate") +
                f"\nload('out/epoch_2.pt'); print({line!r})").train()
    assert list(run.by_name("score").values()) == list(SCORES.values())


def test_each_fold_has_its_own_scores(box):
    run = Saver(box, """
        for fold, scores in enumerate([(0.5, 0.4), (0.1, 0.6)]):
            for e, score in enumerate(scores, 1):
                print(f"epoch {e} loss {1 / e} val_loss {score}")
                save(f"out/fold{fold}_epoch{e}.pt", (fold, e))
    """).train()
    assert list(run.by_name("score").values()) == [0.5, 0.4, 0.1, 0.6] and run.best() == (1, 1)


def test_a_score_that_cannot_be_told_is_unknown_and_the_file_stays(box):
    run = Saver(box, """
        for name in 17, 23, 58: save(f"{OUT}/model_{name}.pt")
        for e in 1, 2, 3, 4: print(f"epoch {e} loss 1 val_loss {1 / e}")
    """).train("checkpoint.keep=1")
    assert run.by_name("score") == {f"model_{name}.pt": None for name in (17, 23, 58)}
    assert "cannot be told" in box.run("checkpoints").stdout


BUFFERED = r"""
#include <stdio.h>
int main(int argc, char **argv) {
    const char *scores[] = {"0.9", "0.2", "0.7", "0.8"};
    for (int e = 1; e <= 4; e++) {
        char name[32];
        printf("epoch %d loss 1 val_loss %s\n", e, scores[e - 1]);
        sprintf(name, argv[1], e);
        FILE *model = fopen(name, "w");
        fputs(name, model);
        fclose(model);
        fputs(e == 4 ? argv[2] : "", stderr);
    }
}
"""


@pytest.mark.parametrize("name, errors, scores", [
    ("model_%d07.bin", "", list(SCORES.values())),
    ("model_%d07.bin", "just as long as a score ...\n", [None] * 4),
    ("epoch_%d.bin", "just as long as a score ...\n", list(SCORES.values()))])
def test_stderr_that_overtakes_buffered_output_gives_no_wrong_score(box, name, errors, scores):
    subprocess.run(["cc", box.write("fit.c", BUFFERED), "-o", box.dir / "fit"], check=True)
    box.run("train", "gpu.count=0", "--", "./fit", name, errors)
    assert [entry["score"] for entry in box.json("checkpoints")["checkpoints"]] == scores


CHOICES = {"a file": 'save("out/best.pt", e)',
           "a copy": 'import shutil; shutil.copy(f"out/epoch_{e}.pt", "out/model_best.pth.tar")',
           "a hard link": 'os.link(f"out/epoch_{e}.pt", "out/model_best.pt")',
           "a state": 'put("out/state.json", \'{"best_file": "out/epoch_3.pt", "best": 0.7}\')',
           "a link": 'os.symlink(f"epoch_{e}.pt", "out/best.pt")'}


@pytest.mark.parametrize("choice", CHOICES)
def test_the_trainers_choice_comes_before_the_log_and_after_score_metric(box, choice):
    run = Saver(box, epochs("train", "validate", "save") + f"\n    if e == 3: {CHOICES[choice]}")
    run.train()
    assert run.best() == 3 and box.json("checkpoints")["best_by"] == "trainer"
    run.id = "job-2"
    box.dir.joinpath("out").rename(box.dir / "earlier")
    run.train("score.metric=val_loss")
    assert run.best() == 2 and box.json("checkpoints")["best_by"] == "val_loss"


def test_keep_spares_what_the_trainer_will_load_at_its_end(box):
    run = Saver(box, """
        for s in range(1, 7):
            print({"loss": 1 / s, "epoch": s}); print({"eval_loss": s, "epoch": s})
            folder, best = f"{OUT}/checkpoint-{s}", f"{OUT}/checkpoint-{min(s, 3)}"
            save(folder + "/pytorch_model.bin")
            put(folder + "/trainer_state.json", '{"best_model_checkpoint": "%s"}' % best)
            await_listed(folder)
        load(best + "/pytorch_model.bin")
    """).train("checkpoint.keep=1")
    assert run.files() == ["checkpoint-1", "checkpoint-3", "checkpoint-6"]
    assert box.status(run.id)["best"]["checkpoint"] == str(run.out / "checkpoint-3")


@pytest.mark.parametrize("scores", ["", "val_loss {1 / e} val_f1 {1 / e}"])
def test_a_pruned_save_that_the_trainer_fails_without_is_put_back(box, scores):
    run = Saver(box, f"""
        for e in range(1, 8):
            print(f"epoch {{e}} loss {{1 / e}} {scores}"); save(f"out/epoch_{{e}}.pt", e)
        while os.path.exists("out/epoch_2.pt"): time.sleep(0.05)
        load("out/epoch_2.pt")
    """, "load(FROM); note(load('out/epoch_2.pt'), load('out/epoch_3.pt'))")
    run.train("checkpoint.keep=1", "restart.max=0", expect=1)
    assert "needs epoch_2.pt" in run.told
    box.run("resume", run.id)
    assert run.notes() == ["2 3"] and len(run.listed()) == 7


def test_the_best_outlasts_its_slot_in_a_ring(box):
    run = Saver(box, """
        for e, score in enumerate([9, 8, 1, 7, 6, 5]):
            print(f"epoch {e} loss 1 val_loss {score}"); save(f"out/slot{e % 2}.pt", e, epoch=e)
            if e == 2: await_listed("out/slot0.pt", score=1, copied=True)
            if e == 1: await_listed("out/slot1.pt")
    """).train()
    assert run.best() == 2


def test_an_export_of_the_named_best_has_that_saves_score(box):
    run = Saver(box, """
        for s in range(1, 4):
            print({"loss": 1 / s, "epoch": s}); print({"eval_loss": s, "epoch": s})
            save(f"out/checkpoint-{s}/pytorch_model.bin")
            put(f"out/checkpoint-{s}/trainer_state.json",
                '{"best_model_checkpoint": "out/checkpoint-1"}')
            await_listed(f"out/checkpoint-{s}")
        load("out/checkpoint-1/pytorch_model.bin"); print("saving"); save("out/pytorch_model.bin")
    """).train()
    assert [entry["score"] for entry in run.catalog()] == [1, 2, 3, 1]


@pytest.mark.parametrize("metric, best", [("top1", 1), ("loss", 2)])
def test_the_bests_of_two_attempts_are_compared_by_the_trainers_own_figure(box, metric, best):
    attempts = [f"""
        print("epoch {n} loss 1 val_loss {val}")
        save("out/{folder}/model_best.pth", {n}, metric={top1}, args={{"eval_metric": "{metric}"}})
        await_listed("out/{folder}/model_best.pth"); {end}
    """ for n, folder, val, top1, end in [(1, "first", 3 - best, 69.5, "die()"),
                                          (2, "second", best, 66.5, "")]]
    run = Saver(box, *attempts).crash_and_resume("trainer.resumeArgs=${run.checkpoint}")
    assert run.best() == best

"""How sweeps choose and rank: TPE, whole numbers, means over seeds, and the keys that mattered."""

import collections
import statistics

import pytest

from support.harness import wait_for

BASE = ("run.name=s", "gpu.count=0", "sweep.parallel=1")
PLANE = ("sweep.vary.x=uniform(-5, 5)", "sweep.vary.y=uniform(-5, 5)")


def scoring(formula):
    return "--", "awk", f'BEGIN {{ print "epoch 1 val_loss", {formula} }}'


def sweep(box, *args, expect=0):
    box.run("sweep", *BASE, *args, expect=expect)
    return box.json("status", "s")


def in_order(board):
    return sorted(board["runs"], key=lambda trial: int(trial["id"].rpartition("-")[2]))


def plan(box, *args):
    return box.json("sweep", "--dry-run", *BASE, *args, "--", "true")["trials"]


def test_tpe_closes_in_and_goes_on_after_resume_as_if_unbroken(box):
    args = ("sweep.method=tpe", *PLANE, *scoring("(${x} - 1) ^ 2 + (${y} + 2) ^ 2"))
    whole = in_order(sweep(box, "sweep.trials=30", *args))
    losses = [trial["best"]["value"] for trial in whole]
    assert statistics.median(losses[20:]) < statistics.median(losses[:10]) / 10
    assert [t["values"] for t in whole[:10]] == plan(box, "sweep.trials=30", *args[:3])
    sweep(box, "sweep.trials=12", *args)
    assert "start a new one" in box.run("resume", "s-2", "sweep.method=random", expect=None).stderr
    box.run("resume", "s-2", "sweep.trials=16")
    resumed = in_order(box.json("status", "s-2"))
    assert [t["values"] for t in resumed] == [t["values"] for t in whole[:16]]


def test_tpe_keeps_away_from_values_that_fail_however_well_they_scored(box):
    box.write("t.sh", 'echo "epoch 1 val_loss $1"; [ "$1" -ge 50 ]\n')
    trials = in_order(sweep(box, "sweep.method=tpe", "sweep.trials=22", "sweep.vary.x=int(1, 99)",
                            "--", "sh", "t.sh", "${x}"))
    assert sum(trial["state"] == "finished" for trial in trials[10:]) >= 7
    assert len({trial["values"]["x"] for trial in trials}) == 22


def test_tpe_repeats_no_combination_of_lists_while_trials_still_run(box):
    gate = box.write("gate", "")
    box.run("sweep", "--detach", *BASE, "sweep.parallel=12", "sweep.method=tpe",
            "sweep.vary.a=1, 2, 3, 4", "sweep.vary.b=x, y, z",
            "--", "sh", "-c", "while [ -e gate ]; do sleep 0.2; done")
    wait_for(lambda: len(box.json("status", "s")["runs"]) == 12)
    gate.unlink()
    assert len({str(t["values"]) for t in box.json("status", "s")["runs"]}) == 12


def test_whole_numbers_include_both_ends_evenly(box):
    trials = plan(box, "sweep.trials=3000", "sweep.vary.a=int(-1, 1)",
                  "sweep.vary.b=logint(1, 999)")
    counts = collections.Counter(trial["a"] for trial in trials)
    assert set(counts) == {"-1", "0", "1"} and min(counts.values()) > 900
    drawn = [int(trial["b"]) for trial in trials]
    assert min(drawn) == 1 and max(drawn) <= 999 and 15 < statistics.median(drawn) < 35


@pytest.mark.parametrize("setting, cause", [
    ("sweep.vary.x=int(0.5, 3)", "whole numbers"), ("sweep.vary.x=logint(0, 3)", "above 0"),
    ("sweep.average=seed", "add sweep.vary.seed"), ("sweep.average=y", "a list"),
    ("sweep.trials=5001", "limit of 5000")])
def test_what_cannot_be_searched_is_refused(box, setting, cause):
    done = box.run("sweep", *BASE, "sweep.method=tpe", "sweep.trials=3", *PLANE, setting,
                   "--", "true", expect=2)
    assert cause in done.stderr


def test_a_lucky_seed_does_not_win(box):
    board = sweep(box, "sweep.vary.x=1, 2, 3", "sweep.vary.seed=1, 2", "sweep.average=seed",
                  *scoring("${x} == 1 ? ${seed} ^ 4 : ${x} + ${seed}"))
    assert [(t["values"]["x"], t["mean"]) for t in board["runs"]] == \
        [("2", 3.5)] * 2 + [("3", 4.5)] * 2 + [("1", 8.5)] * 2
    assert box.json("scores", "s-1")["best"]["value"] == 3
    assert "MEAN OVER seed" in box.run("status", "s-1").stdout


def test_halving_keeps_or_cuts_the_seeds_of_a_setting_together(box):
    # Judged alone, trial 2 would be cut and trial 4 would go on.
    box.write("t.sh", """
        case $RUNNER_RUN_ID in *1) loss=5;; *2) loss=6;; *3) loss=9;; *4) loss=4;; esac
        echo "epoch 1/2 val_loss $loss"
        until grep -q "rung.*$RUNNER_RUN_ID" "$2/../s-1/events"*; do sleep 0.1; done
        case $RUNNER_RUN_ID in *[34]) sleep 40;; esac
        echo "epoch 2/2 val_loss $1"
        """)
    board = sweep(box, "sweep.vary.x=1, 2", "sweep.vary.seed=1, 2", "sweep.average=seed",
                  "sweep.halving=2", "--", "sh", "t.sh", "${seed}", "${run.dir}", "${x}")
    assert [(t["cut_at"], t["mean"]) for t in in_order(board)] == [(None, 1.5)] * 2 + [(1, 6.5)] * 2


@pytest.mark.parametrize("method", ["random", "tpe"])
def test_each_drawn_setting_is_tried_with_every_seed(box, method):
    args = (f"sweep.method={method}", "sweep.trials=5", "sweep.vary.x=uniform(0, 1)",
            "sweep.vary.seed=1, 2, 3", "sweep.average=seed")
    tried = [trial["values"] for trial in in_order(sweep(box, *args, *scoring("${x}")))]
    assert [values["seed"] for values in tried] == list("123123") and tried == plan(box, *args)
    assert len({values["x"] for values in tried[:3]}) == 1 and tried[0]["x"] != tried[3]["x"]


def test_the_leaderboard_and_the_report_name_the_key_that_mattered(box):
    board = sweep(box, "sweep.trials=16", *PLANE, *scoring("${x} ^ 2 + 0.001 * ${y}"))
    assert board["importance"]["x"] > 0.6 and board["importance"]["y"] == 0
    said = f"explains: x {board['importance']['x']:.0%}"
    assert box.run("status", "s-1").stdout.strip().endswith(said)
    box.run("report", "s-1", "-o", "r.html")
    assert f"{said}</p>" in (box.dir / "r.html").read_text()


def test_repeats_of_a_setting_are_no_further_evidence_that_a_key_mattered(box):
    board = sweep(box, "sweep.vary.x=1, 2, 3, 4", "sweep.vary.y=0, 3", "sweep.vary.seed=1, 2, 3",
                  "sweep.average=seed", *scoring("2 * ${x} + ${y} + ${seed} / 100"))
    once = sweep(box, "sweep.vary.x=1, 2, 3, 4", "sweep.vary.y=0, 3", "run.name=s",
                 *scoring("2 * ${x} + ${y}"))
    assert board["importance"] == once["importance"] | {"seed": 0}


@pytest.mark.parametrize("last_epoch, cut_at", [(0.4, 1), (2.0, None)])
def test_a_training_loss_is_judged_by_reports_once_a_trial_has_ended_within_an_epoch(
        box, last_epoch, cut_at):
    box.write("t.sh", """
        report() { echo "{'loss': $1, 'epoch': $2}"; }
        if [ -e begun ]; then loss=9; else loss=1; fi
        touch begun
        for epoch in 0.1 0.2 0.3; do report $loss $epoch; done
        [ $loss = 1 ] && report $loss $1 || while [ -e gate ]; do sleep 0.1; done
        """)
    gate = box.write("gate", "")
    box.run("sweep", "--detach", *BASE, "sweep.halving=3", "sweep.vary.x=1, 2",
            "--", "sh", "t.sh", last_epoch)
    wait_for(lambda: [t["loss"] for t in box.json("status", "s-1")["runs"]] == [1, 9])
    if not cut_at:
        gate.unlink()
    box.run("wait", "s-1")
    assert [t["cut_at"] for t in box.json("status", "s-1")["runs"]] == [None, cut_at]


SAVER = """
    import sys, zipfile
    if sys.argv[3:]:
        print("from", zipfile.ZipFile(sys.argv[3]).read("model/data.pkl").decode())
    print("epoch 1/1 val_loss", sys.argv[1])
    with zipfile.ZipFile(sys.argv[2], "w") as model:
        model.writestr("model/data.pkl", "weights of " + sys.argv[1])
    """


@pytest.mark.parametrize("values", ["1, 2, 3", "2, 1, 3"])
def test_the_winner_outlasts_trials_that_save_to_the_same_name(box, values):
    box.write("t.py", SAVER)
    sweep(box, f"sweep.vary.x={values}", "--", "python3", "t.py", "${x}", "model.pt")
    box.run("pull", "--best", "--run", "s-1", "won/")
    assert b"weights of 1" in (box.dir / "won" / "model.pt").read_bytes()


def test_trials_that_save_apart_are_not_all_copied(box):
    box.write("t.py", SAVER)
    sweep(box, "sweep.vary.x=1, 2, 3", "--", "sh", "-c",
          "mkdir x${x} && python3 t.py ${x} x${x}/model.pt")
    assert len(list(box.dir.glob("**/copies/*/model.pt"))) == 1


def test_every_trial_starts_from_the_earlier_runs_model_though_they_write_over_it(box):
    box.write("t.py", SAVER)
    box.detach("gpu.count=0", "run.name=pre", "--", "sh", "-c",
               "until [ -e go ]; do sleep 0.1; done; python3 t.py 9 model.pt")
    box.run("sweep", "--detach", *BASE, "run.after=pre", "sweep.vary.x=1, 2",
            "--", "python3", "t.py", "${x}", "model.pt", "${after.best}")
    box.write("go", "")
    box.run("wait", "s-1")
    assert all("from weights of 9" in box.run("logs", f"s-1-{n}").stdout for n in (1, 2))

"""Score files that a run writes are found, and join its log in one history."""

import os
import sys
import textwrap
import time
from pathlib import Path

import pytest

from support import tfevents
from support.harness import wait_for

HEAD = f"""
import json, os, pickle, sys, time, zipfile
sys.path.append({str(Path(tfevents.__file__).parent)!r})
import tfevents as tb
ATTEMPT = int(os.environ["ATTEMPT"])
LOSS, ACC = [0.875, 0.625, 0.375, 0.125], [0.5, 0.75390625, 0.75, 0.625]
def add(path, *cells):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "a") as file:
        print(*cells, sep=",", file=file)
def board(step, folder="tb", **values):
    tb.write(folder, *(tb.scalar(tag.replace("_", "/", 1), step, value)
                       for tag, value in values.items()), time=ATTEMPT)
def await_file(name):
    while not os.path.exists(name):
        time.sleep(0.02)
"""
LOSS, ACC = [0.875, 0.625, 0.375, 0.125], [0.5, 0.75390625, 0.75, 0.625]
ROUNDED = "print(f'epoch {e + 1} loss {LOSS[e]:.1f} val_acc {ACC[e]:.1f}')"
WRITERS = {
    "csv": "e or add('out/m.csv', 'epoch,loss,val_acc'); add('out/m.csv', e + 1, LOSS[e], ACC[e])",
    "csv from 0": "e or add('m.csv', 'epoch,loss,val_acc'); add('m.csv', e, LOSS[e], ACC[e])",
    "json lines": "add('log.txt', json.dumps(dict(epoch=e + 1, train_loss=LOSS[e], "
                  "val_acc=ACC[e])))",
    "json lines after a BOM": "add('m.jsonl', chr(0xFEFF) * (e == 0) + json.dumps(dict("
                              "epoch=e + 1, train_loss=LOSS[e], val_acc=ACC[e])))",
    "two tables": "e or (add('train.csv', 'epoch,loss'), add('val.csv', 'epoch,acc')); "
                  "add('train.csv', e + 1, LOSS[e]); add('val.csv', e + 1, ACC[e])",
    "events by epoch": "board(e, train_loss=LOSS[e], val_acc=ACC[e])",
    "events by step": "board(50 * e + 50, 'ü [1]/*', train_loss=LOSS[e], val_acc=ACC[e])",
}


def start(box, code, *settings):
    box.write("t.py", HEAD + textwrap.dedent(code))
    return box.detach("gpu.count=0", "env.ATTEMPT=${run.attempt}", *settings, "--",
                      sys.executable, "-SB", box.dir / "t.py")


def train(box, code, *settings):
    run = start(box, code, *settings)
    box.run("wait", run)
    return run


def each_epoch(*statements):
    return "for e in range(4):\n" + "".join(f"    {statement}\n" for statement in statements)


def columns(box, run):
    rows = box.json("scores", run, "-n", "100")["points"]
    names = {name for row in rows for name in row} - {"epoch", "step"}
    return {name.replace("/", "_"): [row[name] for row in rows if name in row] for name in names}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_silent_trainers_file_is_found(box, writer):
    run = train(box, each_epoch(WRITERS[writer]))
    assert columns(box, run) == {"loss": LOSS, "val_acc": ACC}
    assert (box.status(run)["loss"], box.status(run)["best"]["value"]) == (LOSS[-1], max(ACC))


@pytest.mark.parametrize("writer", WRITERS)
def test_the_file_wins_over_the_log_and_no_point_comes_twice(box, writer):
    run = train(box, each_epoch(ROUNDED, WRITERS[writer]))
    assert columns(box, run) == {"loss": LOSS, "val_acc": ACC}
    best = box.json("scores", run)["best"]
    assert (best["metric"], best["value"], best["epoch"]) == ("val_acc", max(ACC), 2)
    box.run("export", "tensorboard", run, "-o", "exported")
    assert box.json("scores", "exported")["loss_points"] == 4


LOGS = {"epochs": "print(f'epoch {e + 1} loss {LOSS[e]:.1f} acc 0.5')",
        "steps": "for s in 25, 50: print(f'epoch {e + 1} step {50 * e + s} loss {LOSS[e]}')",
        "batches": "for s in 25, 50: print(f'epoch {e + 1} [{s}/50] loss {LOSS[e]}')"}


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("writer", ["csv", "events by epoch", "events by step"])
def test_a_log_and_a_file_share_their_rows(box, log, writer):
    run = train(box, each_epoch(LOGS[log], WRITERS[writer]))
    wanted = list(zip((1, 2, 3, 4), LOSS, ACC))
    rows = box.json("scores", run, "--epochs")["epochs"]
    assert [(r["epoch"], r["loss"], r.get("val_acc", r.get("val/acc"))) for r in rows] == wanted
    points = box.json("scores", run, "-n", "100")["points"]
    assert len(points) == (4 if log == "epochs" else 8)


def test_a_log_that_has_more_keeps_it(box):
    run = train(box, each_epoch("print(f'step {e} loss {LOSS[e]:.1f}')",
                                "e % 2 and board(e, train_loss=LOSS[e], val_acc=ACC[e])"))
    assert columns(box, run) == {"loss": [0.9, 0.625, 0.4, 0.125], "val_acc": ACC[1::2]}


def test_other_tables_are_not_taken_for_scores(box):
    box.write("earlier.csv", "epoch,loss,val_acc\n1,0.01,0.99\n")
    run = train(box, each_epoch(ROUNDED) + textwrap.dedent("""
        add("earlier.csv", 2, 0.01, 0.99)
        add("config.json", json.dumps(dict(epoch=4, loss=0.01)))
        add("by_sample.csv", "epoch,id,loss")
        add("for_excel.csv", chr(0xFEFF) + "id,epoch,loss")
        add("unnamed_samples.csv", "epoch,loss,val_acc")
        for sample in range(30):
            add("by_sample.csv", sample, sample, 0.01)
            add("for_excel.csv", sample, sample, 0.01)
            add("unnamed_samples.csv", 4, 0.01 * sample, 0.99)
            add("data.jsonl", json.dumps(dict(score=0.1 * sample)))
        """))
    assert columns(box, run) == {"loss": [0.9, 0.6, 0.4, 0.1], "val_acc": [0.5, 0.8, 0.8, 0.6]}


def test_a_table_that_another_run_has_written_over_is_not_read(box):
    run = start(box, each_epoch(WRITERS["csv"]) + "await_file('end')")
    wait_for(lambda: box.status(run)["epoch"] == 4)
    box.write("out/m.csv", "epoch,loss,val_acc\n1,0.01,0.99\n9,0.01,0.99\n")
    box.write("end", "")
    box.run("wait", run)
    assert box.status(run)["best"]["value"] == max(ACC)


def test_a_table_that_is_written_anew_in_each_epoch_is_followed(box):
    run = start(box, """
        for e in range(2):
            with open("m.csv", "w") as file:
                print(f"epoch,val_acc\\n{e + 1},{ACC[e]}", file=file)
            await_file(f"seen{e}")
        """)
    for e in range(2):
        wait_for(lambda: box.status(run)["epoch"] == e + 1)
        box.write(f"seen{e}", "")
    box.run("wait", run)
    box.write("m.csv", "epoch,val_acc\n1,0.99\n")
    os.utime(box.dir / "m.csv", (time.time() + 0.1,) * 2)
    assert box.json("scores", run)["format"] is None


def test_events_are_followed_live_and_through_a_restart(box):
    run = start(box, """
        if ATTEMPT == 1:
            for step in 1, 2, 3:
                board(step, "version_0", train_loss=0.5)
            await_file("crash")
            sys.exit(1)
        board(2, "version_1", train_loss=0.25)
        """, "restart.max=1", "training.steps=2")
    wait_for(lambda: box.status(run)["step"] == 3)
    box.write("crash", "")
    box.run("wait", run)
    assert columns(box, run) == {"loss": [0.5, 0.25]}
    assert (box.status(run)["step"], box.status(run)["loss"]) == (2, 0.25)


def test_score_file_in_a_folder_with_brackets(box):
    (box.dir / "exp [1] {a,b} 試").mkdir()
    run = train(box, each_epoch(WRITERS["csv"]), "trainer.dir=exp [1] {a,b} 試",
                "trainer.observe=false", "score.file=*/m.csv")
    assert columns(box, run)["loss"] == LOSS


HIDDEN = {"log": "print(dict(loss=loss, grad_norm=norm, epoch=step / 100))",
          "events": "board(step, train_loss=loss, train_grad_norm=norm)"}


@pytest.mark.parametrize("writer", HIDDEN)
@pytest.mark.parametrize("bad, state", [("step > 20", "failed"), ("step in (20, 40)", "finished")])
def test_a_loss_of_0_beside_a_nan_gradient_is_a_nan(box, writer, bad, state):
    run = start(box, f"""
        for step in range(1, 41):
            loss, norm = (0.0, float("nan")) if {bad} else (1 / step, 1.5)
            norm = float("inf") if step < 6 else norm
            {HIDDEN[writer]}
        """, "restart.onNan=stop")
    box.run("wait", run, expect=None)
    assert box.status(run)["state"] == state
    assert box.json("scores", run)["best"]["value"] > 0.02

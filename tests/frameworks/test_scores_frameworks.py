"""Real trainers run under runner. What it reads must be what they wrote down for themselves."""

import json
from pathlib import Path

import pytest

TRAINERS = Path(__file__).parent / "scores"


def train(box, frameworks, script, *arguments, settings=()):
    box.run("train", "run.name=a", "gpu.count=0", "env.KERAS_BACKEND=torch", *settings, "--",
            frameworks / "python", TRAINERS / script, *arguments)
    return json.loads((box.dir / "truth.json").read_text())


def check(box, losses, validation, metric, last_epoch):
    def as_printed(values):
        return pytest.approx(values, rel=6e-3, abs=6e-4)

    read = box.json("scores", "a", "-n", "100")
    log = box.run("logs", "a").stdout
    assert [row["loss"] for row in read["points"] if "loss" in row] == as_printed(losses), log
    assert [row[metric] for row in read["points"] if metric in row] == as_printed(validation), log
    assert (read["last_epoch"], read["failure"]) == (last_epoch, None)
    assert (read["best"]["metric"], read["best"]["value"]) == (metric, as_printed(min(validation)))
    assert box.status("a")["loss"] == as_printed(losses[-1])


@pytest.mark.parametrize("settings", [(), ("trainer.launcher=ranks", "trainer.ranks=2")],
                         ids=["single", "ranks"])
def test_pytorch(box, frameworks, settings):
    truth = train(box, frameworks, "torch_loop.py", settings=settings)
    check(box, truth["losses"], truth["validation"], "val_average_loss", 3)


def test_lightning_bar(box, frameworks):
    truth = train(box, frameworks, "lightning_fit.py", "tqdm", settings=["trainer.observe=false"])
    check(box, truth["losses"][3::4], truth["validation"], "val_loss", 2)


@pytest.mark.parametrize("bar, settings", [
    ("rich", []), ("tqdm", []), ("rich", ["score.file=lightning_logs/*/metrics.csv"])])
def test_lightning_with_its_csv(box, frameworks, bar, settings):
    truth = train(box, frameworks, "lightning_fit.py", bar, settings=settings)
    check(box, truth["losses"], truth["validation"], "val_loss", 2)


@pytest.mark.parametrize("verbose, terminal", [(1, "false"), (1, "true"), (2, "false")])
def test_keras(box, frameworks, verbose, terminal):
    truth = train(box, frameworks, "keras_fit.py", verbose,
                  settings=[f"trainer.terminal={terminal}"])
    check(box, truth["losses"], truth["validation"], "val_loss", 3)


def test_transformers(box, frameworks):
    truth = train(box, frameworks, "transformers_fit.py")
    check(box, truth["losses"], truth["validation"], "eval_loss", 3)

"""The examples in props/recovery, each killed in the middle of a save."""

import os
from pathlib import Path

import pytest

from support.harness import ROOT

pytestmark = pytest.mark.timeout(900)


def train(box, frameworks, example, *settings):
    if not (box.dir / "props").exists():
        (box.dir / "props").symlink_to(ROOT / "props")
    env = {"PATH": f"{frameworks}{os.pathsep}{box.env['PATH']}", "OMP_NUM_THREADS": "1",
           "HF_HUB_OFFLINE": "1"}
    return box.run("train", f"props/recovery/{example}.conf", "gpu.count=0", *settings,
                   timeout=800, env=env).stderr


def train_and_die(box, frameworks, example, after):
    """Returns what `train` said, and the catalogue by name."""
    said = train(box, frameworks, example, f"env.PYTHONPATH={ROOT}/tests/doubles/mid_save",
                 "env.PYTHONDONTWRITEBYTECODE=1", f"env.DIE_AFTER=${{checkpoint.dir}}/{after}")
    status = box.status(f"{example}-1")
    assert (status["state"], status["attempt"]) == ("finished", 2)
    catalog = box.json("checkpoints")["checkpoints"]
    return said, {entry["name"]: entry for entry in catalog if entry["health"] == "good"}


def test_plain_pytorch(box, frameworks):
    said, good = train_and_die(box, frameworks, "pytorch", "epoch_2.pt")
    assert "moved epoch_3.pt aside" in said and "resumed from epoch_2.pt" in said
    assert (good["epoch_5.pt"]["epoch"], good["epoch_5.pt"]["format"]) == (5, "pytorch")
    train(box, frameworks, "pytorch")
    assert box.status("pytorch-2")["loss"] == box.status("pytorch-1")["loss"]


def test_lightning(box, frameworks):
    said, good = train_and_die(box, frameworks, "lightning", "epoch=1-*")
    assert "resumed from epoch=1-step=20.ckpt" in said
    assert list(good) == [f"epoch={e}-step={10 * e + 10}.ckpt" for e in range(5)]
    assert [entry["epoch"] for entry in good.values()] == [0, 1, 2, 3, 4]
    assert "Restored all states" in box.run("logs").stdout


def test_hugging_face(box, frameworks):
    said, good = train_and_die(box, frameworks, "huggingface", "checkpoint-20/trainer_state.json")
    assert "moved checkpoint-30 aside" in said and "resumed from checkpoint-20" in said
    assert list(good) == [f"checkpoint-{step}" for step in range(10, 60, 10)]
    assert {entry["format"] for entry in good.values()} == {"huggingface"}
    assert len({entry["loss"] for entry in good.values()}) == 5


def test_a_trainer_that_loads_the_highest_number_itself(box, frameworks):
    said, good = train_and_die(box, frameworks, "fixed-paths", "model2.bin")
    assert "moved model3.bin aside" in said and "resumed from model2.bin" in said
    assert box.run("logs").stdout.count("Completed epoch 2") == 2
    assert Path(good["model4.bin"]["path"]) == box.dir / "models/continuous/model4.bin"


def test_lightnings_best_from_before_it_resumed_into_another_folder(box, frameworks):
    box.write("fit.py", """
        import os
        import sys

        import lightning
        import torch

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.line = torch.nn.Linear(1, 1)

            def training_step(self, batch):
                if self.current_epoch == 3 and not sys.argv[1:]:
                    os.kill(os.getpid(), 9)
                return self.line(batch).square().mean()

            def validation_step(self, batch):
                self.log("quality", [1.0, 9.0, 2.0, 3.0, 5.0, 4.0][self.current_epoch])

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), 0.1)

        data = torch.utils.data.DataLoader(torch.ones(2, 1))
        saver = lightning.pytorch.callbacks.ModelCheckpoint(
            f"try{len(sys.argv)}", "{epoch}", monitor="quality", mode="max", save_top_k=-1)
        lightning.Trainer(max_epochs=6, callbacks=saver, logger=False).fit(
            Model(), data, data, ckpt_path=sys.argv[2] if sys.argv[1:] else None)
        """)
    box.run("train", "gpu.count=0", "trainer.resumeArgs=--from ${run.checkpoint}", "--",
            frameworks / "python", "fit.py", timeout=800)
    box.run("pull", "--best", "pulled/")
    assert (box.dir / "try3/epoch=4.ckpt").exists()
    assert os.listdir(box.dir / "pulled") == ["epoch=1.ckpt"]

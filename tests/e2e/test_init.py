"""`init` after a run: the config that the project needs."""

import pytest

from support.trainers import CPU

TRAINER = """
    import argparse, zipfile
    parser = argparse.ArgumentParser()
    parser.add_argument("--note")
    parser.add_argument(%s)
    args = parser.parse_args()
    for epoch in range(1, 6):
        print(f"epoch {epoch} loss 0.{9 - epoch} val_acc 0.{epoch}", args.note)
        with zipfile.ZipFile(f"model{epoch}.pt", "w") as model:
            model.writestr("model/data.pkl", "weights")
    """
COMMAND = ("--", "python3", "train.py", "--note", 'it\'s "a" \\ #1 é')


def given(box, name):
    return {key: entry["value"] for key, entry in box.json("config", name)["settings"].items()
            if entry["origin"].startswith(name)}


@pytest.mark.parametrize("name", ["train.properties", "train.cfg"])
def test_the_config_repeats_the_last_run_and_resumes(box, name):
    box.write("train.py", TRAINER % '"-r", "--resume-from", help="a checkpoint (or none)"')
    box.run("train", CPU, "env.A=b c", "model.depth.first=3", "run.note=once", *COMMAND)
    assert "from train-1" in box.run("init", name).stderr
    config = given(box, name)
    assert config["trainer.resumeArgs"] == "--resume-from ${run.checkpoint}"
    assert (config["env.A"], config["model.depth.first"]) == ("b c", "3")
    assert "run.note" not in config and "checkpoint.keep" not in config
    assert "val_acc" in (box.dir / name).read_text()
    assert box.json("train", "--dry-run", name)["argv"] == list(COMMAND[1:])


@pytest.mark.parametrize("declared, line", [
    ('"--resume", action="store_true"', "trainer.resumeArgs = --resume"),
    ('"--resume_epoch"', "#trainer.resumeArgs = --resume ${run.checkpoint}")])
def test_only_an_option_that_the_script_declares_is_set(box, declared, line):
    box.write("train.py", TRAINER % declared)
    box.run("train", CPU, *COMMAND)
    box.run("init")
    assert line in (box.dir / "train.properties").read_text().splitlines()


def test_secrets_and_other_folders_runs_stay_out(box):
    box.run("train", CPU, "env.HF_TOKEN=hunter2hunter2", "--", "true")
    box.run("init")
    text = (box.dir / "train.properties").read_text()
    assert "trainer.command = true" in text and "hunter2" not in text
    box.dir = box.dir / "other"
    box.dir.mkdir()
    box.run("init")
    assert "runner-classifier" in (box.dir / "train.properties").read_text()


def test_after_a_sweep_the_config_is_the_winners(box):
    box.run("sweep", CPU, "run.name=s", "sweep.vary.lr=3, 1, 2", "--",
            "echo", "epoch 1 val_loss ${lr}")
    assert "from s-1-2" in box.run("init").stderr
    config = given(box, "train.properties")
    assert config["lr"] == "1" and set(config) == {"trainer.command", "gpu.count", "lr"}
    box.run("train", "train.properties")
    assert "sweep.vary" not in box.run("compare").stdout

"""Public trainers, unmodified and on made-up data. Each has only the line that docs/trainers.md
gives for it, and is killed in the middle of a save."""

import csv
import json
import subprocess
from pathlib import Path

import pytest

from support.harness import ROOT

pytestmark = pytest.mark.timeout(900)

OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_MODE": "disabled",
           "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "OMP_NUM_THREADS": "1"}


def prepare(box, frameworks, script):
    box.write("prepare.py", script)
    subprocess.run([frameworks / "python", "prepare.py"], cwd=box.dir, env=box.env | OFFLINE,
                   check=True)


def train(box, frameworks, command, resume, kill_in, kill_at):
    """Returns what `train` said, and the good checkpoints by their paths in the project."""
    assert f"`{resume}`" in (ROOT / "docs" / "trainers.md").read_text()
    program, *arguments = command.split()
    said = box.run("train", "run.name=a", "gpu.count=0", f"trainer.resumeArgs={resume}",
                   f"env.PYTHONPATH={ROOT}/tests/doubles/kill_on_save", f"env.KILL_IN={kill_in}",
                   f"env.KILL_AT={kill_at}", "--", frameworks / program, *arguments,
                   env=OFFLINE, timeout=800).stderr
    status = box.status("a-1")
    assert (status["state"], status["attempt"]) == ("finished", 2)
    return said, {str(Path(entry["path"]).relative_to(box.dir)): entry
                  for entry in box.json("checkpoints")["checkpoints"] if entry["health"] == "good"}


def found(box, *patterns):
    return {str(path.relative_to(box.dir)) for pattern in patterns
            for path in box.dir.glob(pattern)}


def pull_best(box):
    box.run("pull", "--best", "pulled/")
    (pulled,) = (box.dir / "pulled").iterdir()
    return pulled


def test_ultralytics(box, frameworks):
    prepare(box, frameworks, """
        from pathlib import Path
        from PIL import Image

        for kind in "images", "labels":
            Path("boxes", kind).mkdir(parents=True)
        for number in range(4):
            image = Image.new("RGB", (64, 64))
            image.paste("red", (16, 16, 48, 48))
            image.save(f"boxes/images/{number}.jpg")
            Path(f"boxes/labels/{number}.txt").write_text("0 0.5 0.5 0.5 0.5")
        """)
    box.write("boxes.yaml", f"path: {box.dir}/boxes\ntrain: images\nval: images\nnames: [box]\n")
    # It would download a font that it lacks, though it draws nothing.
    box.write(box.home / ".config" / "Ultralytics" / "Arial.ttf", "")
    # Without a project it would save into the checkout that it is installed in.
    said, good = train(
        box, frameworks, "yolo train model=yolo11n.yaml data=boxes.yaml epochs=4 imgsz=64 batch=4 "
        f"workers=0 device=cpu amp=False plots=False project={box.dir}/runs/detect",
        "resume=${run.checkpoint}", "last.pt", 3)
    assert "resumed from last.pt" in said
    assert set(good) == found(box, "runs/*/*/weights/*.pt")
    assert pull_best(box).read_bytes() == next(box.dir.glob("runs/*/*/*/best.pt")).read_bytes()
    with next(box.dir.glob("runs/*/*/results.csv")).open() as table:
        losses = {row["epoch"]: float(row["train/box_loss"]) for row in csv.DictReader(table)}
    read = [row["loss"] for row in box.json("scores", "-n", "99")["points"] if "loss" in row]
    assert list(losses) == ["1", "2", "3", "4"]
    assert read == pytest.approx(list(losses.values()), rel=1e-3)


def test_rl_baselines3_zoo(box, frameworks):
    said, good = train(
        box, frameworks, "python -m rl_zoo3.train --algo ppo --env CartPole-v1 -n 1536 --seed 1 "
        "--eval-freq 256 --save-freq 256 --eval-episodes 2 -params n_epochs:2 batch_size:64",
        "--trained-agent ${run.checkpoint}", "_steps.zip", 3)
    assert "resumed from rl_model_512_steps.zip" in said
    assert set(good) == found(box, "logs/ppo/*/*.zip")
    # Each attempt has a folder, and a best of its own.
    rewards = {}
    for attempt in 1, 2:
        log = (box.store / f"runs/a-1/attempts/{attempt}/node-0/rank-0.log").read_text()
        rewards[f"logs/ppo/CartPole-v1_{attempt}/best_model.zip"] = max(
            float(part.split()[0]) for part in log.split("episode_reward=")[1:])
    assert {path: good[path]["score"] for path in rewards} == pytest.approx(rewards, abs=0.51)
    pulled = pull_best(box)
    assert pulled.read_bytes() in [(box.dir / path).read_bytes() for path in rewards
                                   if rewards[path] == max(rewards.values())]


def test_trl(box, frameworks):
    prepare(box, frameworks, """
        from tokenizers import Tokenizer, models, pre_tokenizers
        from transformers import GPT2Config, PreTrainedTokenizerFast

        words = Tokenizer(models.WordLevel(dict(zip(".abc", range(4))), "."))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        PreTrainedTokenizerFast(tokenizer_object=words, eos_token=".").save_pretrained("base")
        GPT2Config(vocab_size=4, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0,
                   eos_token_id=0, architectures=["GPT2LMHeadModel"]).save_pretrained("base")
        # Weights that the file lacks are drawn at random.
        open("base/model.safetensors", "wb").write(
            b"\\x20" + bytes(7) + b'{"__metadata__":{"format":"pt"}}')
        """)
    # What it learns soon stops holding for the test set, so the best is not the last.
    box.write("texts/train.jsonl", '{"text": "a a a a a"}\n' * 24)
    box.write("texts/test.jsonl", '{"text": "a a b b c"}\n' * 4)
    said, good = train(
        box, frameworks, "trl sft --model_name_or_path base --dataset_name texts --output_dir out "
        "--max_steps 12 --save_steps 3 --eval_strategy steps --eval_steps 3 --logging_steps 3 "
        "--learning_rate 0.05 --per_device_train_batch_size 2 --use_cpu --bf16 false "
        "--report_to none", "--resume_from_checkpoint ${run.checkpoint}", "trainer_state.json", 3)
    assert "resumed from checkpoint-6" in said
    assert set(good) == found(box, "out/checkpoint-*", "out/model.safetensors")
    history = json.loads((box.dir / "out/checkpoint-12/trainer_state.json").read_text())
    losses = {f"checkpoint-{row['step']}": row["eval_loss"] for row in history["log_history"]
              if "eval_loss" in row}
    assert {name: good[f"out/{name}"]["score"] for name in losses} == pytest.approx(losses, 1e-3)
    assert pull_best(box).name == min(losses, key=losses.get) != "checkpoint-12"

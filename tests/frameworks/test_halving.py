"""Halving over Hugging Face's Trainer, in a fine-tuning run that never finishes an epoch."""

TRAINER = """
    import os
    import sys
    import time

    import torch
    from transformers import (GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback,
                              TrainingArguments)

    class Slow(TrainerCallback):
        def on_step_begin(self, args, state, control, **_):
            while state.global_step == 20 and os.path.exists(f"hold-{sys.argv[1]}"):
                time.sleep(0.1)

    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=1,
                                       bos_token_id=0, eos_token_id=0))
    data = [{"input_ids": ids, "labels": ids} for ids in torch.randint(4, (1000, 8))]
    arguments = TrainingArguments(
        "out", max_steps=27, learning_rate=float(sys.argv[1]), logging_steps=3, eval_steps=3,
        eval_strategy="steps", save_strategy="no", report_to=[], use_cpu=True)
    Trainer(model, arguments, train_dataset=data, eval_dataset=data[:8], callbacks=[Slow]).train()
    """


def test_the_bad_trial_is_cut_within_its_first_epoch(box, frameworks):
    box.write("fit.py", TRAINER)
    box.write("hold-0", "")
    args = ["run.name=s", "gpu.count=0", "sweep.parallel=1", "sweep.halving=3",
            "sweep.vary.lr=0.03, 0", "--", frameworks / "python", "fit.py", "${lr}"]
    seed = next(seed for seed in range(50) if box.json(
        "sweep", "--dry-run", f"sweep.seed={seed}", *args)["trials"][0]["lr"] == "0.03")
    box.run("sweep", f"sweep.seed={seed}", *args)
    good, bad = box.json("status", "s-1")["runs"]
    assert (good["values"]["lr"], good["state"], good["cut_at"]) == ("0.03", "finished", None)
    assert (bad["state"], bad["cut_at"]) == ("stopped", 1) and good["epoch"] < 1

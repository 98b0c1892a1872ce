"""Saves that fall between a trainer's reports."""

import pytest

from support.saver import Saver


def test_a_save_between_its_validation_and_its_loss_has_both(box):
    run = Saver(box, """
        def row(*cells):
            with open("metrics.csv", "a") as file:
                print(*cells, sep=",", file=file)
        row("epoch", "step", "train/loss", "val/loss")
        for e in range(4):
            row(e, 10 * e + 9, "", 4 - e)
            time.sleep(0.15)
            if e == 3:
                print("Epoch 3/3 val/loss: 1.000")
                time.sleep(0.15)
            save(f"out/epoch_{e}.ckpt", epoch=e, global_step=10 * e + 10)
            await_listed(f"out/epoch_{e}.ckpt")
            row(e, 10 * e + 9, 8 - e, "")
    """).train()
    assert [(entry["loss"], entry["score"]) for entry in run.catalog()] == [
        (8, 4), (7, 3), (6, 2), (5, 1)]


@pytest.mark.parametrize("evaluation", [
    'print(f"Eval num_timesteps={s}, episode_reward={s}.00 +/- 1.00")',
    'print(f"step {s} val_loss {s}")'])
def test_a_save_between_two_evaluations_has_the_score_of_neither(box, evaluation):
    run = Saver(box, f"""
        for s in range(50, 601, 50):
            if s % 200 == 0:
                save(f"out/rl_model_{{s}}_steps.pt")
            if s % 150 == 0:
                {evaluation}
                s > 150 and print(f"step {{s}} loss {{1 / s}}")
    """).train()
    assert [entry["score"] for entry in run.catalog()] == [None, None, 600]
    assert [entry["step"] for entry in run.catalog()] == [200, 400, 600]


def test_a_closing_save_past_the_last_evaluation_has_not_its_score(box):
    run = Saver(box, """
        for s in 1000, 2000:
            print(f"Eval num_timesteps={s}, episode_reward={s}.00 +/- 1.00")
        save("out/agent.pt", global_step=2048)
    """).train()
    assert [(entry["step"], entry["score"]) for entry in run.catalog()] == [(2048, None)]

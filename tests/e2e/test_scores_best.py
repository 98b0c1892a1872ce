"""What "best" goes by when no score.metric says."""

import sys

import pytest


def best_of(box, log, *flags):
    best = box.json("scores", *flags, "-", input=log)["best"]
    return best and (best["metric"], best["value"])


def epochs(template, *columns):
    return "".join(f"epoch {n} {template.format(*row)}\n" for n, row in enumerate(zip(*columns), 1))


FALLS, PEAKS, DIPS = (0.75, 0.5, 0.25), (0.5, 0.875, 0.625), (0.5, 0.125, 0.625)


@pytest.mark.parametrize("log, best", [
    (epochs("loss {} val_acc {}", FALLS, PEAKS), ("val_acc", 0.875)),
    (epochs("loss {} dev bleu {}", FALLS, PEAKS), ("dev_bleu", 0.875)),
    (epochs("loss {} val_wer {}", FALLS, DIPS), ("val_wer", 0.125)),
    (epochs("loss {} val_acc {} val_loss {}", FALLS, PEAKS, DIPS), ("val_loss", 0.125)),
    (epochs("loss {} test_loss {} val_acc {}", FALLS, DIPS, PEAKS), ("val_acc", 0.875)),
    (epochs("loss {} val_recall {} val_f1 {}", FALLS, DIPS, PEAKS), ("val_f1", 0.875)),
    (epochs("val_box_loss {0} val_cls_loss {0} val_map50 {1} val_map50-95 {2}", FALLS, DIPS, PEAKS),
     ("val_map50_95", 0.875)),
    (epochs("loss {} test_acc {}", FALLS, PEAKS) + "test_loss 0.5\n", ("test_acc", 0.875)),
    (epochs("loss {} val_tau {}", FALLS, PEAKS), ("loss", 0.25)),
    (epochs("val_tau {}", PEAKS), None),
    (epochs("loss {}\nBLEU = {}", FALLS, PEAKS), ("bleu", 0.875)),
    (epochs("\nmean reward (100 episodes) {}", PEAKS), ("mean_reward", 0.875)),
    (epochs("loss {} val dicemean {}", FALLS, PEAKS), ("val_dicemean", 0.875)),
    (epochs("loss {}\n{{'cat': 0.5, 'map': {}}}", FALLS, PEAKS), ("loss", 0.25)),
    (epochs("loss {} | Valid -SISDR: -{}", FALLS, PEAKS), ("loss", 0.25)),
    (epochs("val_neg_mse -{} val_sisdri {}", DIPS, PEAKS), ("val_sisdri", 0.875)),
    (epochs("train={} val={}", FALLS + (0.25, 0.125), DIPS + FALLS), ("val", 0.125)),
    (epochs("loss {} rewards/chosen {}", FALLS, PEAKS), ("loss", 0.25)),
    (epochs("loss {} ep_rew_mean {}", FALLS, PEAKS), ("ep_rew_mean", 0.875)),
    (epochs("avg_reward {} eval_return {}", DIPS, PEAKS), ("eval_return", 0.875)),
    (epochs("loss {} val_bleu-1 {} val_bleu-4 {}", FALLS, PEAKS, DIPS), ("val_bleu_4", 0.625)),
    ("step 9 loss 0.5\nSample 1, val mIoU 0.75\nOverall val mIoU 0.5\n", ("overall_val_miou", 0.5)),
    (epochs("val_acc {} val_miou {}", PEAKS, DIPS), ("val_miou", 0.625)),
    (epochs("val_fwiou {} val_miou {}", PEAKS, DIPS), ("val_miou", 0.625)),
    (epochs("validation_0-rmse:{} validation_1-rmse:{}", FALLS, DIPS),
     ("validation_1_rmse", 0.125)),
    (epochs("eval_train_acc {0} eval_test_acc {0} eval_dev_acc {1}", PEAKS, DIPS),
     ("eval_dev_acc", 0.625)),
    (epochs("loss {}\nmean dice {}", FALLS, PEAKS), ("mean_dice", 0.875)),
    (epochs("loss {} dice {}", FALLS, PEAKS), ("loss", 0.25)),
    (epochs("Loss: {}, Train: {}, Val: {}", FALLS + DIPS[:2], DIPS[1:] + PEAKS, PEAKS + DIPS),
     ("val", 0.875)),
    (epochs("Loss: {}, Train: {}, Val: {}", FALLS + DIPS[:2], FALLS + FALLS, PEAKS + DIPS),
     ("loss", 0.125)),
    (epochs("loss {}\nMixup: loss {}", FALLS, DIPS), ("loss", 0.25)),
    (epochs("val_acc_cat {} val_acc {}", PEAKS, DIPS), ("val_acc", 0.625)),
    (epochs("val_top3_acc {} val_acc {}", PEAKS, DIPS), ("val_acc", 0.625)),
    ("".join(f"round {n} epoch 1 loss 0.{n}5\nround {n} epoch 2 loss 0.{n}\nval_acc {acc}\n"
             for n, acc in enumerate(PEAKS, 1)), ("val_acc", 0.875)),
    (epochs("policy_loss {}", FALLS), None),
    (epochs("PiLoss={} AverageEpRet={}", FALLS, PEAKS), ("averageepret", 0.875)),
    (epochs("loss {} val_corr {}", FALLS, PEAKS), ("val_corr", 0.875)),
    ("Epoch(val) [1][7/7]  acc/top1: 0.75  acc/mean1: 0.5\n", ("val_acc/top1", 0.75)),
    (epochs("policy_loss {0} val_loss {0} mean_reward {1}", FALLS, PEAKS), ("mean_reward", 0.875)),
    ("".join(f"episode {n} reward {n} loss 0.5\n" for n in range(5)), None),
    ("epoch 1 loss 0.5\nval batch 1/2 loss 0.75\nval batch 2/2 loss 0.25\nepoch 1 cv_loss 0.5\n",
     ("cv_loss", 0.5)),
])
def test_the_best_fits_the_field(box, log, best):
    assert best_of(box, log) == best


def episodes(name):
    """One lucky episode early on, a good stretch from 61 to 80, and then a collapse."""
    rewards = [500 if n == 15 else 100 if 60 < n <= 80 else 10 for n in range(1, 121)]
    return "".join(f"Episode {n}, {name}: {each}.0, loss: {1 / n:.4f}\n"
                   for n, each in enumerate(rewards, 1))


@pytest.mark.parametrize("name", ["reward", "return", "score"])
def test_episodes_go_by_a_running_mean(box, name):
    best = box.json("scores", "-", input=episodes(name))["best"]
    assert (best["metric"], best["value"], best["step"]) == (f"{name}_mean20", 100, 80)


def test_a_metric_that_is_asked_for_wins(box):
    assert best_of(box, episodes("reward"), "--metric", "reward") == ("reward", 500)


def test_a_run_goes_by_the_running_mean_too(box):
    box.run("train", "gpu.count=0", "--", sys.executable, "-c", f"print({episodes('reward')!r})")
    assert box.json("scores")["best"]["value"] == 100


def one_run(opening, losses):
    return opening + "".join(f"epoch {n}/4 step {10 * n} loss {loss}\nval_loss {loss + 1}\n"
                             for n, loss in enumerate(losses, 1))


@pytest.mark.parametrize("opening, first, best", [
    ("", [0.25, 0.5, 0.125], 2.5),
    ("step 0 val_loss 2.25\n", [0.25, 0.5, 0.125], 2.25),
    ("epoch 0 val_loss 2.25\n", [0.25, 0.5, 0.125], 2.25),
    ("Using the first card\n", [0.25, 0.5, 0.125, 0.75], 2.5),
    ("Using the first card\nval_loss 2.25\n", [0.25, 0.5, 0.125], 2.25)])
def test_the_best_of_several_runs_in_a_file_is_the_last_runs(box, opening, first, best):
    log = one_run(opening.replace("2.25", "0.25"), first) + one_run(opening, [2.0, 1.5])
    assert box.json("scores", "-", input=log)["best"]["value"] == best


def test_an_episodes_r_is_its_reward(box):
    log = "".join(f"[EP {n}] len=66 R=-{n}.5\n" for n in range(1, 12))
    assert box.json("scores", "-", input=log)["best"]["metric"] == "reward_mean20"

"""Scores that only the lines around them show to be a validation's or a test's."""

import pytest

LOSSES, HELD_OUT, ACCURACIES = (0.75, 0.5, 0.25), (0.625, 0.125, 0.375), (0.5, 0.875, 0.8125)
PLAIN = "Epoch {n} loss {loss} val_loss {val}\n"


def read(box, template, ending=""):
    rows = enumerate(zip(LOSSES, HELD_OUT, ACCURACIES), 1)
    log = "".join(template.format(n=n, loss=loss, val=val, acc=acc) for n, (loss, val, acc) in rows)
    return box.json("scores", "-", input=log + ending)


def bar(name, value):
    return f"{name}100%|###| 2/2 [00:01<00:00, 2.1it/s, loss={value}]\n"


@pytest.mark.parametrize("template", [
    "Epoch {n} loss {loss}\nValidation loss: {val}\nAccuracy: {acc}\n",
    "Epoch {n}\nTrain loss: {loss}\nAccuracy: 0.5\nValid loss: {val}\nAccuracy: {acc}\n",
    "Epoch {n}\nTrain loss: {loss}\nValidation accuracy: {acc}\nLoss: {val}\n",
    "Epoch {n}\nLoss: {loss} Acc: 0.5\nValidating...\nLoss: {val} Acc: {acc}\n",
    "step {n}, loss {loss}, acc 0.5\nEvaluation:\nstep {n}, loss {val}, acc {acc}\n",
    "[Epoch: {n}, images: 9]\nLoss: {loss}\nValidation:\n[Epoch: {n}, images: 4]\nAcc: {acc}\n"
    "Loss: {val}\n",
    "Epoch {n} loss {loss}\nEvaluating\nBatch 1/2 loss 0.0{n}\nBatch 2/2 loss 0.0{n}5\n"
    "Val loss {val} acc {acc}\n",
    "Epoch {n}\nLoss: {loss}\n" + bar("Validation: ", "0.0{n}") + "Loss: {val} Acc: {acc}\n",
    "Epoch {n}\nloss: {loss}\nEvaluating\nval_loss: {val} val_acc: {acc}\n",
    "Epoch {n} loss {loss}\nValidation: 500 samples\nLoss {val} acc {acc}\n",
    "Epoch {n} loss {loss}\nmain.py[line:9] Validating\nmain.py[line:7] Loss {val} acc {acc}\n",
    "Epoch {n} loss {loss}\n" + bar("Val: ", "0.0{n}") + "Validation loss: {val} acc: {acc}\n",
    "Epoch {n} loss {loss}\nValidating the trained model\nLoss {val} acc {acc}\n",
    "train - INFO - Epoch {n} loss {loss}\ntrain - INFO - Validating\n"
    "train - INFO - Loss {val} acc {acc}\n",
    "Epoch {n} loss {loss}\nValidating\n| INFO | __main__:train:12 - Loss {val} acc {acc}\n",
    "Epoch {n} loss {loss}\nTesting...\nval_loss: {val}\nval_acc: {acc}\n",
])
def test_a_validation_is_told_from_training(box, template):
    found = read(box, template)
    assert (found["loss_points"], found["last_loss"], found["best"]["value"]) == (3, 0.25, 0.125)
    assert {0.375, 0.8125} <= set(found["validation"].values())


@pytest.mark.parametrize("template", [
    "Val acc {acc}\nacc 0.25\nloss {loss}\n",
    "Epoch {n}\nloss {loss}\nf1 0.25\nVal acc {acc}\nf1 0.25\n",
    "loss {loss}\nStep {n}\nEvaluating\nval_acc {acc}\n",
])
def test_training_that_goes_on_below_a_validation_stays_training(box, template):
    found = read(box, template)
    assert (found["loss_points"], found["validation"]) == (3, {"val_acc": 0.8125})


def test_a_test_that_calls_itself_a_validation_is_never_best(box):
    found = read(box, PLAIN, "Testing...\nval_loss 0.0625\n")
    assert found["validation"] == {"val_loss": 0.375, "test_val_loss": 0.0625}
    assert (found["best"]["value"], found["best"]["epoch"]) == (0.125, 2)


@pytest.mark.parametrize("ending, epoch", [
    ("Using the model of epoch 2\n", 3), ("Epoch 2\nloss 0.4375\n", 2), ("Epoch 1\n", 1),
    ("Epoch 2/3\n", 2)])
def test_only_training_takes_the_epoch_back(box, ending, epoch):
    assert read(box, "Epoch {n}\nloss {loss}\n", ending)["last_epoch"] == epoch


def test_the_best_model_is_tested_under_a_heading(box):
    found = read(box, "Epoch {n}\nTrain loss {loss}\n",
                 "Testing the best model\nLoss 0.5 acc 0.75\n")
    assert found["validation"] == {"test_loss": 0.5, "test_acc": 0.75}


def test_other_settings_after_a_finished_run_begin_another(box):
    first = "".join(f"Epoch {n}/4 loss 0.{5 - n} val_loss 0.{5 - n}\n" for n in range(1, 5))
    log = f"Namespace(lr=0.1)\n{first}Namespace(lr=0.25)\nEpoch 1/4 loss 0.75 val_loss 0.5\n"
    assert box.json("scores", "-", input=log)["best"]["value"] == 0.5


@pytest.mark.parametrize("ending, points, best", [
    ("Epoch 1\nloss 0.875\nval_loss 0.5\n", 1, 0.5),
    ("Epoch 2\nloss 0.875\nval_loss 0.5\n", 2, 0.5),
    ("Pruned what epoch 1 wrote\nloss 0.875\n", 4, 0.125)])
def test_a_heading_that_goes_back_replays_the_losses_below_it(box, ending, points, best):
    found = read(box, "Epoch {n}\nloss {loss}\nval_loss {val}\n", ending)
    assert (found["loss_points"], found["best"]["value"]) == (points, best)

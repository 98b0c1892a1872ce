"""Where a log has two readings, neither is reported, and runner says so."""

import sys

import pytest


def read(box, log):
    return box.json("scores", "-", input=log, encoding="utf-8")


def is_warned_of(box, log):
    return "can be read in two ways" in box.run("scores", "-", input=log, encoding="utf-8").stderr


def in_turns(names):
    return "".join(f"{name} epoch {n} loss {(k + 1) / (n + 8):.3f} val_acc 0.{n}{k}\n"
                   for n in range(1, 5) for k, name in enumerate(names))


@pytest.mark.parametrize("names", [
    ("resnet", "vgg"), ("[small]", "[base]", "[large]"), ("Client 0 |", "Client 1 |"),
    ("[005930]", "[000660]"), ("Обучение:", "Проверка:")], ids=lambda names: ascii(names[0]))
def test_models_that_take_turns_give_no_score(box, names):
    found = read(box, in_turns(names))
    assert (found["last_loss"], found["validation"], found["best"]) == (None, {}, None)
    assert found["last_epoch"] == 4
    assert is_warned_of(box, in_turns(names))


TRAINER = """
    import os, pickle, zipfile
    for n in range(1, 5):
        for k, name in enumerate(("resnet", "vgg"), 1):
            print(f"{name} COUNTER {n} loss {k / (n + 1):.3f}", flush=True)
        path = f"{os.environ['RUNNER_CHECKPOINT_DIR']}/COUNTER_{n}.pt"
        with zipfile.ZipFile(path, "w") as file:
            file.writestr("archive/data.pkl", pickle.dumps(n, 2))
    """


@pytest.mark.parametrize("counter", ["epoch", "step"])
def test_the_losses_before_the_turns_showed_rank_no_checkpoint(box, counter):
    trainer = box.write("t.py", TRAINER.replace("COUNTER", counter))
    box.run("train", "gpu.count=0", "--", sys.executable, "-S", trainer)
    listing = box.run("checkpoints").stdout
    assert f"{counter}_4.pt" in listing
    assert "best" not in listing


def test_a_pattern_picks_one_of_the_models(box):
    pattern = r"vgg epoch (?<epoch>\d+) loss (?<loss>\S+)"
    found = box.json("scores", "--pattern", pattern, "-", input=in_turns(("resnet", "vgg")))
    assert (found["loss_points"], found["last_loss"]) == (4, 0.167)


def test_ranks_are_one_model(box):
    found = read(box, in_turns(("[rank0]", "[rank1]")))
    assert (found["loss_points"], found["ambiguous_lines"]) == (4, 0)


@pytest.mark.parametrize("first, second", [("Class 0:", "Class 1:"), ("-- cat --", "-- dog --")])
@pytest.mark.parametrize("before, after, validation", [
    ("", "", {}), ("val_f1 0.5\n", "", {"val_f1": 0.5}), ("", "val_f1 0.5\n", {"val_f1": 0.5})])
def test_a_class_under_its_heading_is_not_the_whole(box, first, second, before, after, validation):
    log = "".join(f"epoch {n} loss 0.{9 - n}\n{before}{first}\n  val_f1 0.875\n"
                  f"{second}\n  val_f1 0.125\n{after}" for n in range(1, 4))
    found = read(box, log)
    assert found["validation"] == validation
    assert found["best"]["value"] == validation.get("val_f1", 0.6)
    assert is_warned_of(box, log)


def test_one_heading_over_each_evaluation_is_no_class(box):
    log = "".join(f"epoch {n} loss 0.5\nImageNet:\n  val_f1 0.{n}\n" for n in range(1, 4))
    assert read(box, log)["validation"] == {"val_f1": 0.3}


def test_batches_with_a_smaller_total_do_not_replace_the_epochs(box):
    log = "".join(f"epoch {n} [{batch}/{total}] loss {loss}\n" for n in (1, 2)
                  for total, loss in ((5, 0.5), (2, 0.25)) for batch in range(1, total + 1))
    found = read(box, log)
    assert (found["loss_points"], found["last_loss"], found["ambiguous_lines"]) == (10, 0.5, 4)


@pytest.mark.parametrize("client", ["client {k}\nepoch {n}, step 40,", "Round {n} | Client {k} |"])
def test_federated_clients_are_not_their_common_model(box, client):
    log = "".join("".join(f"{client.format(n=n, k=k)} loss 0.{k + 1}\n" for k in range(3))
                  + f"Global model: val_acc 0.{n}\n" for n in range(1, 4))
    found = read(box, log)
    assert (found["last_loss"], found["validation"]) == (None, {"val_acc": 0.3})
    assert is_warned_of(box, log)

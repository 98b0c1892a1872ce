"""What `runner scores` reads from logs of many shapes, and which failures it finds in them."""

import json

import pytest

from support.harness import SAMPLES
from support.score_cases import cases

FACTS = ("loss_points", "first_loss", "last_loss", "last_epoch", "last_step")


@pytest.mark.parametrize("expectation, log", cases("logs.txt"))
def test_log(box, expectation, log):
    words = expectation.split()
    expected = {fact: None if word == "-" else float(word) for fact, word in zip(FACTS, words)}
    scores = (word.split("=") for word in words[len(FACTS):])
    expected |= {"validation": {name: float(value) for name, value in scores}, "failure": None}
    read = box.json("scores", "-", input=log, encoding="utf-8")
    assert {key: read[key] for key in expected} == expected


@pytest.mark.parametrize("encoding, line", [
    ("gbk", "轮次：3，训练损失：0.5，验证acc：0.75"), ("big5", "epoch 3 訓練loss:0.5 驗證acc:0.75"),
    ("shift_jis", "エポックepoch 3 トレーニングloss=0.5 検証acc=0.75"),
    ("cp949", "epoch 3 학습 손실: 0.5 검증 acc: 0.75"), ("cp1251", "Эпоха 3 loss 0.5 val_acc 0.75"),
    ("latin1", "Época 3 Pérdida: 0.5 ± 0.1 val_acc: 0.75")], ids=lambda text: ascii(text[:9]))
def test_text_that_is_not_utf8(box, encoding, line):
    (box.dir / "log").write_bytes(f"{line}\n".encode(encoding))
    read = box.json("scores", "./log")
    assert (read["last_epoch"], read["last_loss"]) == (3, 0.5)
    assert read["validation"] == {"val_acc": 0.75}


def test_colours_in_utf16(box):
    bar = "\x1b[1m{}/2\x1b[0m \x1b[32m━━━\x1b[0m 1s 9ms/step - loss: 0.{}\r\n"
    (box.dir / "log").write_text("Epoch 1/2\r\n" + bar.format(1, 5) + bar.format(2, 25), "utf-16")
    read = box.json("scores", "./log")
    assert (read["loss_points"], read["last_loss"]) == (1, 0.25)


def log_called(name):
    return next(case.values[1] for case in cases("logs.txt") if case.id == name)


@pytest.mark.parametrize("name, value, step", [
    ("olmo", 8.75, 3), ("marian", 60.5, 2000), ("coqui", 2.25, 25), ("open-clip", 5.25, 10240)])
def test_best_is_the_whole_evaluation_at_the_step_of_training(box, name, value, step):
    best = box.json("scores", "-", input=log_called(name), encoding="utf-8")["best"]
    assert (best["value"], best["step"]) == (value, step)


@pytest.mark.parametrize("step, total", [(3, 4), (200, None)])
def test_a_setting_that_the_steps_have_long_passed_is_no_total(box, step, total):
    log = f"max_steps=4\nstep {step} loss 0.5\n"
    assert box.json("scores", "-", input=log)["total_steps"] == total


def test_bad_epochs_are_no_total(box):
    assert box.json("scores", "-", input=log_called("flair"))["total_epochs"] == 10


@pytest.mark.parametrize("name, names", [
    ("nnunet", "epoch,step,loss,val_loss"), ("coqui", "epoch,step,loss,val_loss,val_avg_loss")])
def test_a_date_or_a_list_gives_no_value(box, name, names):
    assert box.run("scores", "--csv", "-", input=log_called(name)).stdout.split()[0] == names


@pytest.mark.parametrize("expectation, log", cases("failures.txt"))
def test_failure(box, expectation, log):
    cause, _, quoted = expectation.partition(" ")
    read = box.json("scores", "-", input=log, encoding="utf-8")
    assert (read["failure"] or "-") == cause, read["failure_line"]
    if read["failure"]:
        assert quoted in read["failure_line"]
        assert read["failure_advice"]


@pytest.mark.parametrize("lines, failure", [(100, "exception"), (1000, None)])
def test_more_output_after_an_error_than_a_buffer_holds_means_that_it_went_on(box, lines, failure):
    log = "ValueError: bad shape\n" + "fitting the next model\n" * lines
    assert box.json("scores", "-", input=log)["failure"] == failure


def samples(folder):
    answers = json.loads((SAMPLES / folder / "expected.json").read_text())
    return [pytest.param(SAMPLES / folder / name, each, id=name) for name, each in answers.items()]


if SAMPLES.exists():
    @pytest.mark.parametrize("path, expected", samples("logs"))
    def test_sample_log(box, path, expected):
        read = box.json("scores", path)
        for fact in ("format", *FACTS):
            assert read[fact] == expected[fact], fact
        assert set(expected["validation"].values()) <= set(read["validation"].values())
        assert bool(read["validation"]) == bool(expected["validation"])
        assert read["failure"] is None

    @pytest.mark.parametrize("path, expected", samples("failures"))
    def test_sample_failure(box, path, expected):
        assert box.json("scores", path)["failure"] == expected["cause"]

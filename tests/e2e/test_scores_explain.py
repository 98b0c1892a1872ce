"""`scores --explain`, and lines that have two readings."""

import sys

import pytest

LOG = """args: lr=0.1, dropout=0.5

Epoch 1
step 1 loss 0.75 lr 0.1
step 2 loss 0.5 lr 0.1
step 2 loss 0.5 lr 0.1
Validation
acc 0.5
class 3 acc 0.25
Best acc: 0.5
Saving model with loss 0.5
"""


def explain(box, log):
    return box.json("scores", "--explain", "-", input=log)["explanation"]


def test_each_line_has_its_scores_or_a_reason(box):
    lines = explain(box, LOG)["lines"]
    assert {each["line"]: (each["verdict"], each["count"], each["names"]) for each in lines} == {
        1: ("settings", 1, []), 3: ("counter", 1, []), 4: ("scores", 2, ["loss", "lr"]),
        6: ("repeat", 1, []), 7: ("heading", 1, []), 8: ("scores", 1, ["val_acc"]),
        9: ("one_class", 1, []), 10: ("looks_back", 1, []), 11: ("message", 1, [])}
    shown = box.run("scores", "--explain", "-", input=LOG).stdout
    assert "line 4 and 1 like it: loss lr\n    step 1 loss 0.75 lr 0.1\n" in shown
    assert "line 9: no score, as it is about one class" in shown
    assert "The best is the highest val_acc." in shown


@pytest.mark.parametrize("line", [
    "step 2 loss/acc: 0.5/0.25/0.125", "step 2 loss, acc, f1: 0.5, 0.25",
    "step 2 loss 0.5 acc 0.25 | loss 0.125 acc 0.375"])
def test_a_line_with_two_readings_gives_neither_and_says_so(box, line):
    log = f"step 1 loss 0.75\n{line}\n"
    read = box.json("scores", "-", input=log)
    assert (read["training"], read["ambiguous_lines"]) == ({"loss": 0.75}, 1)
    assert "1 line that can be read in two ways" in box.run("scores", "-", input=log).stderr


@pytest.mark.parametrize("template", [
    "it={} J={}", "2025-03-02 10:00:0{0:.1},123 [main] (fit) #{0} -> {1} [ok]", "{}\t0.001\t{}",
    "t'{}' $(x) q*: {}"])
def test_the_proposed_pattern_reads_the_log(box, template):
    log = "".join(template.format(str(10 * n), 1 / 2**n) + "\n" for n in range(1, 4))
    pattern = explain(box, log)["pattern"]
    read = box.json("scores", "--pattern", pattern, "-", input=log)
    assert (read["loss_points"], read["last_loss"], read["last_step"]) == (3, 0.125, 30)


def test_a_log_that_is_read_gets_no_pattern(box):
    assert explain(box, LOG)["pattern"] is None


def test_a_long_preamble_does_not_crowd_the_scores_out(box):
    preamble = "".join(f"size_x{n} 0.5\n" for n in range(600))
    explained = explain(box, preamble + "step 1 loss 0.5\n")
    assert (explained["lines"][0]["line"], len(explained["lines"])) == (601, 256)
    assert explained["other_lines"] == 601 - 256


def test_a_run_is_explained(box):
    box.run("train", "gpu.count=0", "--", sys.executable, "-c", f"print({LOG!r})")
    assert "line 8: val_acc" in box.run("scores", "--explain").stdout

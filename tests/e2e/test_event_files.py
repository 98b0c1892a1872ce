"""`scores PATH` on TensorBoard's event files."""

import gzip
import math
import struct
from pathlib import Path

import pytest

from support import tfevents as tb
from support.tfevents import field, scalar


def curve(box, path, name="loss"):
    points = box.json("scores", path, "-n", "1000")["points"]
    return [(row["step"], row[name]) for row in points if name in row]


def losses(steps, value=0.5):
    return [scalar("loss", step, value) for step in steps]


def test_every_encoding_of_a_scalar_is_read_and_nothing_else(box):
    pair = field(2, field(2, field(1, 2))) + field(5, struct.pack("<2f", 1, 2))
    path = tb.write(
        box.dir, scalar("loss", 0, 0.1),
        tb.tensor("loss", 1, tb.FLOAT, field(5, struct.pack("<f", 0.75)), "scalars"),
        tb.tensor("loss", 2, tb.FLOAT, field(4, struct.pack("<f", 0.5))),
        tb.tensor("loss", 3, tb.DOUBLE, field(6, struct.pack("<d", 0.1))),
        tb.tensor("loss", 4, tb.INT64, field(10, tb.varint(-3))),
        tb.tensor("loss", 5, tb.INT32, field(4, struct.pack("<i", -2))),
        tb.tensor("loss", 6, tb.STRING, field(8, b"0.25"), "text"),
        tb.tensor("loss", 7, tb.FLOAT, field(5, struct.pack("<f", 9)), "hparams"),
        tb.tensor("loss", 8, tb.FLOAT, pair), scalar("loss", 2 ** 40, math.inf))
    assert curve(box, path) == [(0, 0.10000000149011612), (1, 0.75), (2, 0.5), (3, 0.1), (4, -3),
                                (5, -2), (2 ** 40, "inf")]


def test_tags_are_classed_as_names_are(box):
    tb.write(box.dir / "a [1]", *(record for step in (1, 2, 3) for record in (
        scalar("Loss/train", 10 * step, 1 / step), scalar("lr", 10 * step, 0.5),
        scalar("Accuracy/val", 10 * step, [0.5, 0.75, 0.625][step - 1]),
        scalar("epoch", 10 * step, step))))
    read = box.json("scores", "a [1]")
    assert (read["format"], read["loss_points"], read["last_epoch"]) == ("tensorboard", 3, 3)
    assert read["best"] == {"metric": "accuracy/val", "value": 0.75, "epoch": 2, "step": 20}


def test_a_later_file_replaces_each_tag_from_its_own_first_step(box):
    tb.write(box.dir / "run", *losses(range(0, 60, 10)), scalar("val_acc", 1, 0.5), time=999)
    tb.write(box.dir / "run", *losses([25, 35], 0.25), scalar("val_acc", 2, 0.75), time=1000)
    assert curve(box, "run") == [(0, 0.5), (10, 0.5), (20, 0.5), (25, 0.25), (35, 0.25)]
    assert curve(box, "run", "val_acc") == [(1, 0.5), (2, 0.75)]


def test_a_declared_restart_voids_what_came_from_there_on(box):
    tb.write(box.dir / "run", *losses(range(6)), time=1)
    tb.write(box.dir / "run", tb.restart(3), time=2)
    assert [step for step, _ in curve(box, "run")] == [0, 1, 2]


def test_keras_has_a_folder_for_each_phase(box):
    for part, values in (("train", [1, 0.5, 0.25]), ("validation", [1, 0.75, 0.875])):
        tb.write(box.dir / "logs" / part, *(scalar("epoch_loss", *at) for at in enumerate(values)))
    read = box.json("scores", "logs")
    assert (read["loss_points"], read["last_loss"]) == (3, 0.25)
    assert read["best"] == {"metric": "val_loss", "value": 0.75, "epoch": 2, "step": 1}


def test_the_curves_of_one_chart_and_an_experiment_called_test(box):
    tb.write(box.dir / "chart")
    tb.write(box.dir / "chart/Loss_train", scalar("Loss", 1, 0.5))
    tb.write(box.dir / "chart/Loss_val", scalar("Loss", 1, 0.75))
    tb.write(box.dir / "runs/test", *losses([1]))
    read = box.json("scores", "chart")
    assert (read["last_loss"], read["validation"]) == (0.5, {"loss_val": 0.75})
    assert curve(box, "runs/test") == [(1, 0.5)]


def test_a_short_last_record_is_not_yet_written(box):
    last = scalar("loss", 2, 0.25)
    for size in (1, 11, 12, len(last) - 1):
        path = tb.write(box.dir, *losses([1]), last[:size], time=size)
        assert curve(box, path) == [(1, 0.5)]
        assert not box.run("scores", path).stderr


@pytest.mark.parametrize("byte", [0, 9, 30, -1], ids=["length", "its sum", "data", "its sum too"])
def test_a_damaged_record_is_skipped_with_a_warning(box, byte):
    damaged = bytearray(scalar("loss", 2, 0.25))
    damaged[byte] ^= 1
    path = tb.write(box.dir, *losses([1]), damaged, *losses([3]))
    assert curve(box, path) == [(1, 0.5), (3, 0.5)]
    assert "checksums, in 1 place" in box.run("scores", path).stderr


def test_limits(box):
    huge = tb.header(5 << 20) + bytes((5 << 20) + 4)
    many = [scalar(f"layer{number}/norm", 1, 1) for number in range(1100)]
    path = tb.write(box.dir, huge, *many, *losses([1, 2]), scalar("x" * 5000, 2, 1))
    assert curve(box, path) == [(1, 0.5), (2, 0.5)]
    assert "more names" in box.run("scores", path).stderr


def test_events_are_known_by_their_content(box):
    content = Path(tb.write(box.dir, *losses([1, 2]))).read_bytes()
    (box.dir / "copy.gz").write_bytes(gzip.compress(content))
    assert curve(box, "copy.gz") == [(1, 0.5), (2, 0.5)]


def test_a_folder_says_what_it_lacks_or_mixes(box):
    (box.dir / "runs").mkdir()
    assert "no TensorBoard event files" in box.run("scores", "runs", expect=1).stderr
    tb.write(box.dir / "runs/b", *losses([1, 2]), time=1)
    tb.write(box.dir / "runs/a", *losses([2, 3], 0.25), time=2)
    assert "2 folders" in box.run("scores", "runs").stderr
    assert curve(box, "runs") == [(1, 0.5), (2, 0.25), (3, 0.25)]

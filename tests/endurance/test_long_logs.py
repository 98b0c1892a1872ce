"""The limits in docs/limits.md that take millions of points to reach."""

import subprocess

from support import showcase


def test_a_csv_of_too_many_points_is_thinned_with_a_warning(box):
    points = (1 << 23) + 1
    with subprocess.Popen(["seq", "-f", "step %.0f loss 0.5", str(points)],
                          stdout=subprocess.PIPE) as trainer:
        done = box.run("scores", "--csv", "-", stdin=trainer.stdout)
    assert "thinned" in done.stderr
    assert done.stdout.count("\n") < points
    assert done.stdout.startswith("epoch,step,loss\n,1,0.5\n")
    assert done.stdout.endswith(f",{points},0.5\n")


def test_epochs_past_the_limit_share_the_last_line_of_the_bill(box):
    lines = (f"epoch {n} loss 0.5" for n in range(1, 131_080))
    epochs = box.json("energy", showcase.replayed(box, "long", lines, "gpu.count=0"))["epochs"]
    assert len(epochs) == 131_072
    assert [row["epoch"] for row in epochs[-2:]] == [131_071, 131_079]

"""`profile` names what holds a PyTorch run back, and following its advice makes the run faster."""

import subprocess
import sys
from pathlib import Path

import pytest

WORKLOADS = [sys.executable, Path(__file__).with_name("workloads.py")]


@pytest.mark.parametrize("kind, advice", [
    ("input_bound", "more workers"), ("launch_bound", "larger batch"), ("save_bound", "less often"),
    ("no_tensor_cores", "bfloat16"), ("healthy", None)])
def test_verdict(box, kind, advice):
    pytest.importorskip("torch")
    box.run("train", "run.name=a", "--", *WORKLOADS, kind, 7)
    print(box.run("profile").stdout)
    found = box.json("profile")
    assert found["verdict"] == kind
    if advice:
        assert advice in found["advice"]
        before = float(box.run("logs").stdout.split()[-1])
        after = float(subprocess.check_output([*WORKLOADS, kind, "2", "mended"], cwd=box.dir,
                                              text=True).split()[-1])
        print(f"{after / before:.1f} times as fast with the advice")
        assert after > 1.2 * before

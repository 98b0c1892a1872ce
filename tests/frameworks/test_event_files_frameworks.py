"""Event files that real frameworks write give what TensorBoard's own reader gives."""

import json
import subprocess
from pathlib import Path

import pytest

TRAINER = Path(__file__).parent / "scores" / "with_tensorboard.py"
READER = """
import json, sys
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray

events = EventMultiplexer(tensor_size_guidance={"scalars": 0})
events.AddRunsFromDirectory("tb").Reload()
json.dump({f"{run}/{tag}": [[e.step, make_ndarray(e.tensor_proto).item()]
                            for e in events.Tensors(run, tag)]
           for run, tags in events.PluginRunToTagToContent("scalars").items() for tag in tags},
          sys.stdout)
"""
# For each framework, the ends of TensorBoard's names for the loss and for the metric.
NAMES = {"pytorch": ("train/loss", "val/acc"), "lightning": ("train_loss", "val_loss"),
         "keras": ("train/epoch_loss", "validation/epoch_loss"),
         "transformers": ("train/loss", "eval/loss")}


def curves_of(read):
    names = {name for row in read["points"] for name in row} - {"epoch", "step"}
    return {name: [[row.get("step"), row[name]] for row in read["points"] if name in row]
            for name in names}


@pytest.mark.parametrize("framework", NAMES)
def test_values_are_tensorboards(box, frameworks, framework):
    keras = [f"env.PYTHONPATH={frameworks.parent / 'tensorflow'}", "env.KERAS_BACKEND=tensorflow"]
    box.run("train", "run.name=a", "gpu.count=0", *(keras if framework == "keras" else []), "--",
            frameworks / "python", TRAINER, framework)
    shown = json.loads(subprocess.check_output([frameworks / "python", "-c", READER], cwd=box.dir))
    # TensorBoard shows a replayed step twice, and the epoch as a curve.
    theirs = {tag: [[*point] for point in sorted(dict(points).items())]
              for tag, points in shown.items() if not tag.endswith("/epoch")}
    loss, metric = (next(theirs[tag] for tag in theirs if tag.endswith(end))
                    for end in NAMES[framework])

    read = box.json("scores", "tb", "-n", "1000")
    ours = curves_of(read)
    assert sorted(ours.values()) == sorted(theirs.values())
    assert (ours["loss"], ours[read["best"]["metric"]]) == (loss, metric)

    read = box.json("scores", "a", "-n", "1000")
    joined = curves_of(read)
    for name, expected in ("loss", loss), (read["best"]["metric"], metric):
        assert [value for _, value in joined[name]] == [value for _, value in expected]

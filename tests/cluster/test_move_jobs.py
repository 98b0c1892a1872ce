"""`runner move` between a server and a cluster."""

from contextlib import closing
from pathlib import Path

import pytest

from support import classifier
from support.harness import wait_for
from support.moves import Hosts

SETTINGS = classifier.SMALL | {"training.trainSize": 3000, "training.epochs": 100_000}
CONFIG = "".join(f"{key} = {value}\n" for key, value in SETTINGS.items()) + """
    trainer.command = runner-classifier --config ${run.config} --out ${checkpoint.dir}
    trainer.resumeArgs = --resume ${run.checkpoint}
    gpu.count = 0
    checkpoint.signal = USR1
    checkpoint.keep = 2
    on.uni.cluster.scheduler = slurm
    on.uni.cluster.walltime = 1h
"""


@pytest.fixture
def hosts(box, slurm):
    with closing(Hosts(box)) as made:
        made.uni.server.env |= {name: box.env[name] for name in ("SLURM_CONF", "TMPDIR")}
        yield made


def trains_on(host, run, attempt):
    """Waits until that attempt has trained two epochs, and returns the run's status."""
    def get_status():
        status = host.status(run)
        assert status["state"] in ("queued", "running"), status
        return status if status["attempt"] == attempt and status["epoch"] else None

    first = wait_for(get_status)["epoch"]
    wait_for(lambda: get_status()["epoch"] > first + 2)
    return get_status()


def accuracies(host, subject):
    rows = host.json("scores", subject, "--epochs")["epochs"]
    return [(row["epoch"], row["val_accuracy"]) for row in rows]


def test_from_a_server_to_slurm_and_back_with_the_weights_of_an_unmoved_run(box, slurm, hosts):
    atlas, uni = hosts.atlas, hosts.uni
    (atlas.project / "job.conf").write_text(CONFIG)
    atlas.run("train", "-d", "job.conf")
    trains_on(atlas, "job-1", 1)
    assert "partition" in hosts.move("atlas:job-1", "uni", "cluster.queue=none", expect=None).stderr
    assert atlas.status("job-1")["state"] == "running"

    assert hosts.move("atlas:job-1", "uni").stdout == "uni:job-1\n"
    assert trains_on(uni, "job-1", 2)["host"] in ("n1", "n2")
    assert hosts.move("uni:job-1", "atlas").stdout == "atlas:job-2\n"
    assert trains_on(atlas, "job-2", 3)["job_id"] is None
    wait_for(lambda: not {"RUNNING", "PENDING"} & set(slurm.jobs().values()))

    atlas.run("stop", "job-2")
    epochs = int(atlas.status("job-2")["epoch"]) + 3
    atlas.run("resume", "job-2", f"training.epochs={epochs}")
    unmoved = classifier.train(box, "unmoved", SETTINGS | {"training.epochs": epochs})
    assert Path(atlas.status("job-2")["checkpoint"]).read_bytes() == \
        (box.dir / f"unmoved/model{epochs}.bin").read_bytes()
    box.write("unmoved.log", unmoved.stdout)
    history = accuracies(atlas, "job-2")
    assert history == accuracies(box, "unmoved.log") and len(history) == epochs

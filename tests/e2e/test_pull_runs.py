"""pull from runs: this machine's, and those of a host that has runner."""

import hashlib
import json
import os

import pytest

from support.harness import wait_for
from support.remote import ALIAS

# Saves once for each loss it is given. It goes on only when the test has seen that checkpoint.
TRAINER = """
    epoch=0
    for loss in "$@"; do
        epoch=$((epoch + 1))
        echo "epoch $epoch loss $loss val_loss $loss"
        echo "$RUNNER_RUN_ID $epoch" >"$RUNNER_CHECKPOINT_DIR/model$epoch.bin"
        while [ -e gate ] && [ ! -e "seen$epoch" ]; do sleep 0.05; done
    done
"""


class Place:
    """Where the runs are; `at` holds the words that send a command there."""

    def __init__(self, site, remote):
        self.site = site
        self.at = ["--host", ALIAS] if remote else []
        self.dir = site.home if remote else site.box.dir
        site.install_runner()
        (self.dir / "trainer.sh").write_text(TRAINER)

    def run(self, command, *args, **options):
        return self.site.run(command, *self.at, *args, **options)

    def train(self, *words, losses=("0.9", "0.5")):
        return self.run("train", "run.name=job", "gpu.count=0", *words, "--", "sh", "trainer.sh",
                        *losses)

    def pull(self, *args):
        return json.loads(self.run("pull", "--json", *args).stdout)["pulled"][0]


@pytest.fixture(params=["here", "host"])
def place(site, request):
    return Place(site, request.param == "host")


def content(pulled):
    with open(pulled["path"]) as file:
        return file.read().strip()


def test_a_name_means_the_newest_run_that_has_it(place):
    assert "no runs" in place.run("pull", "model1.bin", expect=1).stderr
    place.train(losses=["0.9", "0.8", "0.7"])
    place.train()
    place.train(losses=[])
    done = place.run("pull", "model2.bin")
    assert "from job-2; there is also one in job-1" in done.stderr
    assert "models/job-2/model2.bin -> models/model2.bin" in done.stdout
    assert place.site.local("model2.bin") == b"job-2 2\n"
    again = place.pull("model2.bin")
    assert again["already_present"] and again["transferred"] == 0
    assert again["sha256"] == hashlib.sha256(b"job-2 2\n").hexdigest()
    assert "--force" in place.run("pull", "model2.bin", "--run", "job-1", expect=1).stderr
    assert content(place.pull("model2.bin", "--run", "job-1", "--force")) == "job-1 2"
    assert content(place.pull("model3.bin")) == "job-1 3"
    for choice in ("--latest", "--best"):
        assert "in job-3, the newest run" in place.run("pull", choice, "last.bin", expect=1).stderr
    place.run("rm", "job-3")
    assert "names: model1.bin" in place.run("pull", "mode1.bin", expect=1).stderr
    assert "--latest --run job-1" in place.run("pull", "job-1", expect=1).stderr
    assert "--run job-1" in place.run("pull", "--best", "job-1", expect=2).stderr
    assert content(place.pull("--latest", "./job-1")) == "job-2 2"
    assert content(place.pull("--latest", "copy-1")) == "job-2 2"
    assert "nope" in place.run("pull", "--latest", "--run", "nope", expect=None).stderr


def test_a_checkpoint_that_differs_from_its_record_is_refused(place):
    place.train()
    path = place.dir / "models/job-1/model2.bin"
    before = path.stat()
    path.write_text("job-1 X\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "SHA-256" in place.run("pull", "model2.bin", expect=1).stderr
    assert not list(place.site.box.dir.glob("models/*model2*"))


def test_a_path_into_a_run_is_checked_against_its_record_too(site):
    Place(site, remote=True).train()
    path = site.home / "models/job-1/model2.bin"
    before = path.stat()
    path.write_text("job-1 X\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "SHA-256" in site.pull("models/job-1/model2.bin", expect=1).stderr
    site.put("models/job-1/model2.bin", b"replaced on purpose")
    site.pull(path)
    assert site.local("model2.bin") == b"replaced on purpose"


def test_a_compressed_checkpoint_arrives_unpacked(place):
    place.train("checkpoint.compress=true", losses=["0.9", "0.8", "0.7", "0.6"])
    wait_for(lambda: list(place.dir.glob("models/job-1/**/model1.bin.gz")))
    pulled = place.pull("model1.bin")
    assert pulled["source"].endswith(".gz") and content(pulled) == "job-1 1"
    assert place.pull("model1.bin")["already_present"]


def test_a_folder_is_checked_against_its_record(place):
    script = 'cd "$RUNNER_CHECKPOINT_DIR"; mkdir -p step_5/b; echo a >step_5/a; echo c >step_5/b/c'
    place.run("train", "gpu.count=0", "--", "sh", "-c", script)
    assert place.pull("step_5/")["sha256"] and place.site.local("step_5/b/c") == b"c\n"


def test_the_best_of_a_sweep(site):
    place = Place(site, remote=True)
    site.box.write("grid.conf", """
        trainer.command = sh trainer.sh ${first} 0.8
        sweep.vary.first = 0.5, 0.1, 0.7
        gpu.count = 0
    """)
    place.run("sweep", "grid.conf")
    best = place.pull("--best", "--run", "grid-1")
    assert "0.1" in place.run("logs", best["run"]).stdout and best["name"] == "model1.bin"
    assert place.pull("--best")["already_present"]


def test_follow_ends_with_the_run_and_best_goes_by_score(place):
    (place.dir / "gate").touch()
    place.train("--detach", losses=["0.9", "0.2", "0.5"])
    process = place.site.start("pull", *place.at, "--latest", "--follow", "--json", "followed")
    for epoch in (1, 2, 3):
        assert content(json.loads(process.stdout.readline())["pulled"][0]) == f"job-1 {epoch}"
        (place.dir / f"seen{epoch}").touch()
    assert process.communicate()[0] == "" and process.returncode == 0
    assert content(place.pull("--best")) == "job-1 2"
    assert content(place.pull("--latest")) == "job-1 3"

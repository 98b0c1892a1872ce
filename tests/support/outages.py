"""Trains the bundled trainer with its run folder and checkpoints on a file server, amid faults."""

import errno
import random
import re
import time
from collections import Counter

from support import classifier
from support.harness import ENDED, wait_for
from support.kills import VICTIMS, kill

EPOCHS = 30
SETTINGS = classifier.SMALL | {"training.epochs": EPOCHS, "training.trainSize": 64,
                               "training.testSize": 16}
FAULTS = ("errors", "some errors", "stall", "unmount", "stale listings", "kill")
ERRORS = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.ENOTCONN)
# The kernel frees the lock when its holder dies, so failing to get it proves a second trainer.
GUARD = """
    exec 9> trainer.lock
    flock -n 9 || echo $$ >> second-trainer
    echo "$RUNNER_RUN_ID ${RUNNER_RESUME_FROM##*/}" >> starts
    exec runner-classifier "$@"
"""


def epoch_of(name):
    found = re.search(r"model(\d+)\.bin$", name or "")
    return int(found[1]) if found else 0


class Ordeal:
    def __init__(self, box, server, seed):
        self.box, self.server = box, server
        self.chance = random.Random(seed)
        self.tally = Counter()
        classifier.train(box, "undisturbed", SETTINGS)
        box.env["RUNNER_HOME"] = str(server.path / "home")
        box.write("guard.sh", GUARD)
        box.write("starts", "")
        box.write("job.conf", "".join(f"{k} = {v}\n" for k, v in SETTINGS.items()) + f"""
            trainer.command = sh guard.sh --config ${{run.config}} --out ${{checkpoint.dir}}
            trainer.resumeArgs = --resume ${{run.checkpoint}}
            gpu.count = 0
            checkpoint.dir = {server.path}/out/${{run.id}}
        """)
        server.set(model_delay=100_000)

    def begin(self):
        self.keeps_all = self.chance.random() < 0.5
        self.run = self.box.detach("job.conf", *[] if self.keeps_all else ["checkpoint.keep=2"])
        self.folder = self.server.disk / "out" / self.run
        self.whole = set()
        self.promised = 0
        self.starts_checked = 0

    def deal(self):
        fault = self.chance.choice(FAULTS)
        victim = self.chance.choice(list(VICTIMS))
        error, seconds = self.chance.choice(ERRORS), self.chance.uniform(0.02, 0.4)
        percent = 100 if fault == "errors" else self.chance.choice([3, 20])
        also_kills = self.chance.random() < 0.15 and fault != "stall"
        if fault == "kill":
            self.tally[fault] += kill(self.box, victim)
            return True
        with self.server.away(fault, error, percent):
            if also_kills:
                kill(self.box, victim)
            time.sleep(seconds)
        self.tally[fault] += 1
        return also_kills

    def is_whole(self, name):
        try:
            return (self.folder / name).read_bytes() == \
                (self.box.dir / "undisturbed" / name).read_bytes()
        except FileNotFoundError:
            return False

    def check_nothing_is_lost(self):
        """With `checkpoint.keep`, a model may go only once there is a later one."""
        present = {path.name for path in self.folder.glob("model*.bin")}
        gone = {name for name in self.whole - present if not self.is_whole(name)}
        present |= {path.name for path in self.folder.glob("model*.bin")}
        self.whole |= set(filter(self.is_whole, present - self.whole))
        furthest = max(map(epoch_of, self.whole - gone), default=0)
        assert not [name for name in gone if self.keeps_all or epoch_of(name) > furthest], self.run
        self.whole -= gone
        assert not (self.box.dir / "second-trainer").exists()

    def starts(self):
        lines = (self.box.dir / "starts").read_text().splitlines()
        return [epoch_of(line) for line in lines if line.startswith(f"{self.run} ")]

    def look(self):
        """No attempt that is decided on after a checkpoint was shown starts from before it."""
        starts = self.starts()
        assert all(epoch >= self.promised for epoch in starts[self.starts_checked:]), \
            (self.run, starts, self.promised)
        status = self.box.status(self.run)
        self.promised = max(self.promised, epoch_of(status["checkpoint"]))
        self.starts_checked = len(self.starts())
        return status

    def finish(self):
        for _ in range(3):
            if self.box.run("wait", self.run, expect=None).returncode != 0:
                self.box.run("resume", "--detach", self.run, expect=None)
        status = self.look()
        assert status["state"] == "finished", status
        wait_for(lambda: not self.box.processes(), what="every process of the run to end")
        self.check_nothing_is_lost()
        assert f"model{EPOCHS}.bin" in self.whole and epoch_of(status["checkpoint"]) == EPOCHS
        assert not self.keeps_all or len(self.whole) == EPOCHS
        listed = self.box.json("checkpoints", self.run)["checkpoints"]
        assert self.whole <= {entry["name"] for entry in listed if entry["health"] == "good"}

    def survive(self, count):
        """Trains to the end as often as it takes to deal that many faults; returns their tally."""
        while self.tally.total() < count:
            self.begin()
            while self.tally.total() < count:
                time.sleep(self.chance.uniform(0, 0.4))
                killed = self.deal()
                self.check_nothing_is_lost()
                status = self.look()
                if status["state"] == "finished":
                    break
                # Only a user can replace a supervisor, or go on after too many restarts.
                if killed or status["state"] in ENDED:
                    self.box.run("resume", "--detach", self.run, expect=None)
            self.finish()
        return +self.tally

"""Kills parts of a run of the bundled trainer at random moments, and recovers it each time."""

import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

from support import classifier
from support.harness import ENDED, is_alive, wait_for

SETTINGS = classifier.SMALL | {"training.epochs": 60}
# The kernel frees the lock when its holder dies, so failing to get it proves a second trainer.
GUARD = 'exec 9> trainer.lock; flock -n 9 || echo $$ >> second-trainer; exec runner-classifier "$@"'
VICTIMS = {"trainer": ["runner-classifier"], "keeper": ["__keep"], "supervisor": ["__supervise"],
           "all": ["__supervise", "__keep", "runner-classifier"]}


def kill(box, victim):
    """Whether there was anything to kill."""
    pids = [pid for part in VICTIMS[victim] for pid in box.processes(part)]
    for pid in pids:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue
    wait_for(lambda: not any(map(is_alive, pids)))
    return bool(pids)


def cut_power(box):
    """Ends every process, without time for any to notice another's end."""
    for pid in box.processes():
        try:
            os.kill(pid, signal.SIGSTOP)
        except ProcessLookupError:
            continue
    box.close()


def recover(box, run, victim, chance):
    """A supervisor that lives sees to it by itself; a user may or may not wait for that."""
    if victim in ("supervisor", "all") or box.status(run)["state"] in ENDED or \
            (victim == "trainer" and chance.random() < 0.7):
        box.run("resume", "--detach", run, expect=None)


def survive_kills(box, seed, count):
    """Trains to the end as often as it takes to deal that many kills, and returns their tally."""
    chance = random.Random(seed)
    classifier.train(box, "undisturbed", SETTINGS)
    expected = (box.dir / "undisturbed" / f"model{SETTINGS['training.epochs']}.bin").read_bytes()
    box.write("guard.sh", GUARD)
    box.write("job.conf", "".join(f"{key} = {value}\n" for key, value in SETTINGS.items()) + """
        trainer.command = sh guard.sh --config ${run.config} --out ${checkpoint.dir}
        trainer.resumeArgs = --resume ${run.checkpoint}
        gpu.count = 0
        checkpoint.signal = USR1
    """)
    tally = Counter()
    while sum(tally.values()) < count:
        run = box.detach("job.conf", f"checkpoint.keep={chance.choice([1, 3])}",
                         f"checkpoint.compress={chance.choice(['true', 'false'])}")
        while sum(tally.values()) < count and box.status(run)["state"] != "finished":
            time.sleep(chance.uniform(0, 0.25))
            victim = chance.choice(list(VICTIMS))
            tally[victim] += kill(box, victim)
            recover(box, run, victim, chance)
        if box.run("wait", run, expect=None).returncode != 0:
            box.run("resume", run)
        assert Path(box.status(run)["checkpoint"]).read_bytes() == expected, run
        assert not (box.dir / "second-trainer").exists()
        wait_for(lambda: not box.processes(), what="every process of the run to end")
    return tally

"""An ordinary user's trainer that cannot save, on a real Slurm."""

import os

import pytest

from support.harness import wait_for
from support.shared_host import SharedHost, UserBox
from support.unsaving import await_restore, equip, finish_as_unbroken, images, reach, start


@pytest.fixture
def box():
    if os.geteuid():
        pytest.skip("becoming an ordinary user takes root")
    with SharedHost([]) as host:
        # Slurm wants a user with a name.
        nobody = UserBox(host.root / "nobody", 65534)
        nobody.program = host.users[0].program
        host.users.append(nobody)
        yield equip(nobody, host.root)


@pytest.mark.timeout(600)
def test_it_crosses_three_walltimes(box, slurm):
    run = start(box, "cluster.scheduler=slurm", "cluster.walltime=1m")
    for attempt in (2, 3, 4):
        await_restore(box, run, attempt, timeout=150)
        reach(box, run, 5 * attempt)
    finish_as_unbroken(box, run)
    wait_for(lambda: not slurm.run("squeue", "-h"), what="an empty queue")
    assert list(slurm.jobs().values()) == ["COMPLETED"] * 4
    assert images(box, run) == ["process-3.image"]

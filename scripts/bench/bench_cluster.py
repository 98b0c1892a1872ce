"""How often `status` asks the scheduler, on the private Slurm of the cluster tests."""

import os
import sys
import time
from contextlib import closing
from typing import Iterator

from measure import ROOT, Result, Scratch

sys.path.append(str(ROOT / "tests"))

from support.harness import Box  # noqa: E402
from support.slurm import Slurm  # noqa: E402

RUNS = 500
WHAT, TARGET = f"scheduler calls for `status` over {RUNS} cluster runs", "at most 2"


def count_calls(box: Box) -> Result:
    for _ in range(RUNS):
        box.detach("cluster.scheduler=slurm", "cluster.queue=closed", "--", "true")
    for command in ("squeue", "sacct", "scontrol", "sinfo"):
        box.write(f"spies/{command}", f'#!/bin/sh\necho >>calls\nexec /usr/bin/{command} "$@"\n',
                  executable=True)
    start = time.perf_counter()
    runs = box.json("status", "--all", env={"PATH": f"{box.dir}/spies:{box.env['PATH']}"})["runs"]
    seconds = time.perf_counter() - start
    queued = sum(run["state"] == "queued" and bool(run["job_id"]) for run in runs)
    calls = len((box.dir / "calls").read_text())
    return Result(WHAT, TARGET, f"{calls}, for {queued} queued jobs in {seconds:.2f} s",
                  queued == RUNS and calls <= 2)


def run(scratch: Scratch) -> Iterator[Result]:
    with closing(Box(scratch.dir)) as box, closing(Slurm(box)) as slurm:
        if os.path.exists("/usr/sbin/slurmctld") and slurm.enter_namespace():
            slurm.start()
            yield count_calls(box)
        else:
            yield Result(WHAT, TARGET, "needs root and the packages of `make test-cluster`", None)

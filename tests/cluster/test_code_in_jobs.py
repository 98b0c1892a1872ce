"""Kept code and chains on a real Slurm."""

import sys

from support.harness import wait_for
from support.recovery import Scripted

SLURM = ("gpu.count=0", "cluster.scheduler=slurm")
TRAIN = """
    import os, signal, sys, model
    def save(*_):
        with open(os.environ["RUNNER_CHECKPOINT_DIR"] + "/model1.safetensors", "wb") as out:
            out.write(b"\\2\\0\\0\\0\\0\\0\\0\\0{}")
    signal.signal(signal.SIGUSR1, save)
    with open(os.environ["RUNNER_RUN_ID"] + ".csv", "a") as out:
        print(model.NAME, open("../data/set.txt").read(), file=out)
    print("ready")
    while len(sys.argv) == 1:
        signal.pause()
"""


def test_each_job_runs_the_runs_own_code(box, slurm):
    box.write("data/set.txt", "samples")
    box.dir = box.dir / "my project"
    box.write("train.py", TRAIN)
    runs = []
    for name in ("first", "second"):
        box.write("model.py", f"NAME = {name!r}")
        runs.append(box.detach(*SLURM, "cluster.walltime=1m", "cluster.queue=closed",
                               "checkpoint.signal=USR1", "trainer.resumeArgs=${run.checkpoint}",
                               "--", sys.executable, "train.py"))
    slurm.run("scontrol", "update", "PartitionName=closed", "State=UP")
    box.wait_log(runs[1], "ready", timeout=180)
    box.write("model.py", "half an edit (")
    box.run("wait", *runs)
    assert [(box.dir / f"{run}.csv").read_text() for run in runs] == \
        ["first samples\n" * 2, "second samples\n" * 2]


def test_a_chain_submits_no_job_before_its_time(box, slurm):
    Scripted(box, """
        report 1 0.9 0.2; save model1.bin
        echo saved; until [ -e ../go ]; do sleep 0.05; done
    """, cluster_scheduler="slurm")
    box.detach("job.conf")
    child = box.detach(*SLURM, "run.after=job-1", "--", "sh", "-c", 'tail -c 200 "$0"; exit 1',
                       "${after.best}")
    never, stopped = (box.detach(*SLURM, f"run.after={child}", "--", "true") for _ in range(2))
    box.wait_log("job-1", "saved")
    box.run("stop", stopped)
    assert box.status(child)["reason"] == "waiting for job-1 to finish"
    assert list(slurm.jobs()) == ["1"]
    box.write("go", "")
    box.run("wait", never, expect=1)
    assert box.run("logs", child).stdout.strip() == "model1.bin"
    assert box.status(stopped)["state"] == "stopped"
    wait_for(lambda: not slurm.run("squeue", "-h"), what="an empty queue")
    assert list(slurm.jobs()) == ["1", "2"]

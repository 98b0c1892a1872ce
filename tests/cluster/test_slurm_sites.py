"""What sites do to a real Slurm: variables, stale settings, limits, grace times and outages."""

import json
import os
import signal
import sys

import pytest

from support.batch import wait_checkpoint, write_config
from support.harness import RUNNER, wait_for

SUBMIT = ("cluster.scheduler=slurm", "gpu.count=0", "run.name=r")
LIGHTNING = """
    import os, time, lightning, torch
    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Linear(1, 1)
        def training_step(self, inputs):
            print("one of", self.trainer.world_size, flush=True)
            while not os.path.exists("finish"):
                time.sleep(0.05)
            return self.net(inputs).sum()
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)
    lightning.Trainer(accelerator="cpu", devices=2, max_epochs=1, logger=False).fit(
        Model(), torch.utils.data.DataLoader(torch.ones(2, 1)))
    """


def with_settings(*lines):
    return pytest.mark.parametrize("slurm", [lines], indirect=True)


def start(box, *settings):
    run = box.detach(write_config(box, "slurm"), "env.SAVE_EVERY=5", "env.FREE_FROM=2", *settings)
    wait_checkpoint(box, run, "model5.bin")
    return run


def preempt(slurm):
    slurm.run("sbatch", "-N2", "-c4", "-purgent", "--wrap", "true")


@pytest.mark.timeout(600)
def test_lightning_starts_its_own_processes_and_does_not_requeue(box, slurm, frameworks):
    box.write("fit.py", LIGHTNING)
    run = box.detach(*SUBMIT, "checkpoint.signal=USR1", "restart.max=1", "--",
                     frameworks / "python", "fit.py")
    box.wait_log(run, "one of 2", timeout=300)
    assert "USR1" in box.run("save", run, expect=1).stderr
    box.write("finish", "")
    box.run("wait", run)
    assert box.status(run)["attempt"] == 1
    assert "Restarts=0" in slurm.run("scontrol", "show", "job", "1")


def test_the_sites_variables_are_only_defaults(box, slurm):
    site = {"SBATCH_EXPORT": "NONE", "SBATCH_PARTITION": "closed", "SBATCH_NO_REQUEUE": "1",
            "SBATCH_MEM_PER_CPU": "7", "SBATCH_GPUS": "2", "SBATCH_TIMELIMIT": "77", "MINE": "kept"}
    box.write("bin/fit", "#!/bin/sh\necho $MINE on $CUDA_VISIBLE_DEVICES.", executable=True)
    box.run("train", *SUBMIT, "gpu.count=1", "cluster.options=-p gpu", "cluster.memory=1G",
            "restart.max=1", "--", "fit", env=site | {"PATH": f"{box.dir}/bin:{box.env['PATH']}"})
    assert box.run("logs", "r").stdout == "kept on 0.\n"
    job = set(slurm.run("scontrol", "show", "job", "1").split())
    assert {"Partition=gpu", "Requeue=1", "MinMemoryNode=1G", "TimeLimit=01:17:00"} <= job


@pytest.mark.parametrize("asked", ["--gpus=4 --ntasks-per-node=1 -c2",
                                   "--ntasks-per-node=2 --gpus-per-task=1 -c2"])
def test_every_node_gives_its_ranks_all_its_gpus(box, slurm, asked):
    box.write("fit.sh", "echo $CUDA_VISIBLE_DEVICES with $SLURM_CPUS_PER_TASK")
    slurm.run("sbatch", "-N2", *asked.split(), "--wrap",
              f"{RUNNER} train run.name=r cluster.nodes=2 gpu.count=2 trainer.launcher=ranks "
              "-- sh fit.sh")
    wait_for(lambda: slurm.jobs()["1"] in ("COMPLETED", "FAILED"))
    for rank in range(4):
        assert box.run("logs", "r", "--rank", rank).stdout.splitlines()[-1] == "0,1 with 2"


@with_settings("DefMemPerCPU=100", "DefMemPerNode=1000")
def test_a_complaint_about_the_sites_settings_is_still_an_answer(box, slurm):
    run = box.detach(*SUBMIT, "cluster.queue=closed", "--", "true")
    assert box.status(run)["state"] == "queued"
    slurm.run("scancel", "1")
    assert box.status(run)["state"] == "stopped"


def test_a_grace_time_is_used_to_save(box, slurm):
    run = box.detach(write_config(box, "slurm"), "cluster.queue=graceful", "env.FREE_FROM=2")
    box.wait_log(run, "epoch 5/60")
    preempt(slurm)
    box.run("wait", run)
    assert "starting from 5" in box.run("logs", run).stdout
    assert "was preempted" in box.run("status", run).stdout


@with_settings("JobAcctGatherType=jobacct_gather/linux", "JobAcctGatherParams=OverMemoryKill",
               "JobAcctGatherFrequency=1", "SelectTypeParameters=CR_Core_Memory")
def test_a_job_that_is_cancelled_for_its_memory_has_failed(box, slurm):
    box.run("train", *SUBMIT, "cluster.memory=100M", "--", sys.executable, "-c",
            "import time; held = b'x' * (200 << 20); time.sleep(600)", expect=1)
    status = box.status("r")
    assert (status["state"], status["failure"]) == ("failed", "host_oom")


def test_an_outage_across_a_walltime_only_delays_the_next_job(box, slurm):
    run = box.detach(write_config(box, "slurm"), "cluster.walltime=1m", "env.FREE_FROM=2")
    box.wait_log(run, "epoch 5/60")
    slurm.daemons["slurmctld"].terminate()
    slurm.daemons["slurmctld"].wait()
    events = box.store / "runs" / run
    wait_for(lambda: any("Unable to contact" in path.read_text(errors="replace")
                         for path in events.glob("events.*")), 120)
    assert box.status(run)["state"] == "queued"
    slurm.launch("slurmctld", "slurmctld", "-D")
    box.run("wait", run)
    assert "starting from 5" in box.run("logs", run).stdout and box.status(run)["attempt"] == 2


def test_a_job_on_another_host_notices_that_the_relay_is_gone(box, slurm):
    box.write("bin/sbatch", """
        #!/bin/sh
        case $(hostname) in n[12]) echo "sbatch: error: Access denied" >&2; exit 1; esac
        exec /usr/bin/sbatch "$@"
        """, executable=True)
    box.env["PATH"] = f"{box.dir}/bin:{box.env['PATH']}"
    run = start(box, "run.notify=tee told")
    for pid in box.processes("__relay"):
        os.kill(pid, signal.SIGKILL)
    preempt(slurm)
    told = wait_for(lambda: (box.dir / "told").exists() and (box.dir / "told").read_text())
    assert f"runner resume {run}" in json.loads(told)["reason"]
    assert json.loads(told)["attempt"] == 1

"""Past the limits that docs/limits.md states for clusters."""

import json

import pytest

from support.clock import Clock
from support.harness import ROOT, wait_for
from support.pbs import Pbs

NCCL_LOG = ROOT / "tests/fixtures/fuzz/nccl/two_nodes"


@pytest.mark.parametrize("settings, cause", [
    ("cluster.nodes=65537", "at most 65536"),
    ("gpu.count=1025", "gpu.count = 1025"),
    ("cluster.nodes=65536 gpu.count=17", "at most 1048576"),
    ("trainer.ranks=1025", "at most 1024"),
    ("cluster.successors=1001", "at most 1000"),
])
def test_too_large_a_request_is_refused(box, settings, cause):
    refused = box.run("train", "cluster.scheduler=slurm", "trainer.launcher=ranks",
                      *settings.split(), "--", "true", expect=2)
    assert cause in refused.stderr and not box.store.exists()


@pytest.mark.parametrize("job, cause", [
    ({"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "n[0-65536]"}, "at most 65536 nodes"),
    ({"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "n," + "n" * 256}, "255 bytes"),
    ({"PBS_JOBID": "1", "PBS_NODEFILE": "/dev/zero"}, "64 MiB"),
])
def test_too_long_a_list_of_nodes_is_an_error(box, job, cause):
    assert cause in box.run("train", "gpu.count=0", "cluster.nodes=2", "trainer.launcher=ranks",
                            "--", "true", env=job, expect=1).stderr


@pytest.mark.parametrize("padding, words", [(60_000, "cancelled"), (66_000, "could not start")])
def test_only_the_end_of_a_jobs_output_tells_why_it_ended(box, padding, words):
    pbs = Pbs(box, executes=False)
    run = box.detach("cluster.scheduler=openpbs", "--", "true")
    script, = (box.store / "runs" / run / "jobs").glob("*.sh")
    script.with_suffix(".out").write_text("*** JOB 1 CANCELLED AT 9 ***\n" + "x\n" * (padding // 2))
    (pbs.dir / "1.json").unlink()
    assert words in box.status(run)["reason"]


@pytest.mark.parametrize("script, is_read", [
    ('[ $RANK != 15 ] || { yes | head -c 1000000; cat "$0"; }', True),
    ('[ $RANK != 15 ] || { yes | head -c 1048576; cat "$0"; }', False),
    ('[ $RANK != 16 ] || cat "$0"', False),
])
def test_nccl_is_heard_only_early_and_from_the_first_ranks(box, script, is_read):
    box.run("train", "gpu.count=0", "trainer.launcher=ranks", "trainer.ranks=17", "run.name=r",
            "--", "sh", "-c", script, NCCL_LOG)
    assert bool(box.status("r")["nccl"]) == is_read


def outlast(box, command, before, seconds, *args):
    """Runs runner while that scheduler command hangs for so long, and returns its one run."""
    box.write(f"bin/{command}", f"#!/bin/sh\n{before}\n: > {box.dir}/hangs\nexec sleep 1000\n",
              executable=True)
    clock = Clock(box)
    with box.start(*args, env={"PATH": f"{box.dir}/bin:{box.env['PATH']}"}) as asking:
        wait_for((box.dir / "hangs").exists)
        clock.advance(seconds)
        return json.loads(asking.communicate()[0])["runs"][0]


def test_a_query_that_hangs_is_given_up(box):
    Pbs(box, executes=False)
    box.detach("cluster.scheduler=openpbs", "--", "true")
    status = outlast(box, "qstat", "", 10, "status", "--json")
    assert status["state"] == "unknown" and "qstat" in status["reason"]


def test_a_submission_that_hangs_is_given_up_and_its_job_found(box):
    pbs = Pbs(box, executes=False)
    status = outlast(box, "qsub", f'{pbs.dir}/qsub "$@"', 60, "train", "--detach", "--json",
                     "cluster.scheduler=openpbs", "--", "true")
    assert status["job_id"] == "1.head" and len(pbs.jobs()) == 1


def test_a_refused_submission_is_not_taken_for_the_one_under_way(box):
    box.write("bin/sbatch", f"""
        #!/bin/sh
        for word; do case $word in --job-name=*) echo "${{word#*=}}" > {box.dir}/name;; esac; done
        : > {box.dir}/submitting
        exec sleep 1000
    """, executable=True)
    box.write("bin/squeue", f"""
        #!/bin/sh
        [ ! -e {box.dir}/submitting ] || echo "7|FAILED|1:00|0:00|$(cat {box.dir}/name)|QOSMaxJobs"
    """, executable=True)
    box.env["PATH"] = f"{box.dir}/bin:{box.env['PATH']}"
    with box.start("train", "--detach", "cluster.scheduler=slurm", "--", "true") as submitting:
        wait_for((box.dir / "submitting").exists)
        status = box.status("true-1")
        submitting.kill()
    assert (status["state"], status["reason"]) == ("queued", "its job is being submitted")

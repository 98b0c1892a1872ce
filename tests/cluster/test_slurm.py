"""runner on a real Slurm."""

import itertools
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.batch import QUICK, finish, undisturbed_weights, wait_checkpoint, write_config
from support.gpus import Gpus
from support.harness import BUILD, ROOT, RUNNER, SAMPLES, wait_for

QUICK_TO_NOTICE = pytest.mark.parametrize("slurm", [["SlurmdTimeout=15"]], indirect=True)


def start(box, *settings, resumes=True):
    """A run that has saved step 5 and idles."""
    run = box.detach(write_config(box, "slurm", resumes), "env.SAVE_EVERY=5", *settings)
    wait_checkpoint(box, run, "model5.bin")
    return run


def wait_idle(slurm):
    wait_for(lambda: not slurm.run("squeue", "-h"), what="an empty queue")


def test_a_run_outlives_its_walltime(box, slurm):
    run = box.detach(write_config(box, "slurm"), "cluster.walltime=1m", "env.FREE_FROM=2")
    box.run("wait", run)
    wait_idle(slurm)
    assert slurm.jobs() == {"1": "COMPLETED", "2": "COMPLETED"}
    assert "starting from 5" in box.run("logs", run).stdout
    assert box.json("scores", run)["loss_points"] == 60
    assert finish(box, run) == undisturbed_weights(box)


@QUICK_TO_NOTICE
@pytest.mark.parametrize("blow", ["kill_slurmd", "cut_power"])
def test_a_run_goes_on_after_its_node_is_lost(box, slurm, blow):
    run = start(box)
    getattr(slurm, blow)(box.status(run)["host"])
    seen = set()
    wait_for(lambda: seen.add((now := box.status(run))["state"]) or now["attempt"] == 2, 200)
    assert seen <= {"running", "unknown", "queued"}
    box.wait_log(run, "starting from 5")
    wait_for(lambda: len(box.processes("paced_trainer")) == 1, what="a single trainer")
    assert finish(box, run) == undisturbed_weights(box)


@QUICK_TO_NOTICE
def test_a_run_that_cannot_resume_fails_with_its_node(box, slurm):
    run = start(box, resumes=False)
    slurm.cut_power(box.status(run)["host"])
    box.run("wait", run, expect=1)
    assert "lost a node" in box.status(run)["reason"]


def test_a_silent_controller_means_unknown(box, slurm):
    running = start(box)
    queued = box.detach("fit.conf", "cluster.queue=closed")
    assert "PartitionDown" in wait_for(lambda: "Down" in (r := box.status(queued)["reason"]) and r)
    slurm.daemons["slurmctld"].send_signal(signal.SIGSTOP)
    assert [entry["state"] for entry in box.json("status")["runs"]] == ["unknown"] * 2
    slurm.daemons["slurmctld"].send_signal(signal.SIGCONT)
    box.wait_state(queued, "queued")
    finish(box, running)
    box.run("stop", queued)
    assert box.status(queued)["state"] == "stopped"
    wait_idle(slurm)


def test_scancel_is_final(box, slurm):
    running = start(box)
    queued = box.detach("fit.conf", "cluster.queue=closed")
    for run in (running, queued):
        slurm.run("scancel", box.status(run)["job_id"])
        box.run("wait", run, expect=3)
    wait_idle(slurm)
    assert slurm.jobs() == {"1": "CANCELLED", "2": "CANCELLED"}


def test_stop_saves_and_resume_submits_again(box, slurm):
    run = box.detach(write_config(box, "slurm"))
    box.wait_log(run, "epoch 5/60")
    box.run("stop", run)
    box.run("pull", "--latest", "--run", run, "copy.bin")
    box.run("resume", run, "--detach")
    box.wait_log(run, "starting from 5")
    assert box.status(run)["job_id"] == "2"
    assert finish(box, run) == undisturbed_weights(box)


def test_a_preempted_run_is_submitted_again(box, slurm):
    run = start(box)
    slurm.run("sbatch", "-N2", "-c4", "-purgent", "--wrap", "true")
    box.wait_log(run, "starting from 5")
    assert slurm.jobs()["1"] == "PREEMPTED"
    assert finish(box, run) == undisturbed_weights(box)


def test_a_pause_gives_the_allocation_back(box, slurm):
    run = start(box)
    assert "allocation" in box.run("pause", run).stderr
    wait_idle(slurm)
    assert box.status(run)["state"] == "stopped"
    box.run("resume", "--detach", run)
    box.wait_log(run, "starting from 5")
    assert finish(box, run) == undisturbed_weights(box)


def test_a_run_that_cannot_resume_is_paused_inside_its_job(box, slurm):
    run = start(box, resumes=False)
    assert "keeps its allocation" in box.run("pause", run).stderr
    assert (box.status(run)["state"], slurm.jobs()) == ("paused", {"1": "RUNNING"})
    box.run("resume", "--detach", run)
    finish(box, run)
    assert box.status(run)["attempt"] == 1


def test_a_requeued_job_gets_no_twin(box, slurm):
    run = start(box)
    slurm.run("scontrol", "requeue", "1")
    box.wait_log(run, "starting from 5", timeout=200)
    finish(box, run)
    assert list(slurm.jobs()) == ["1"]


@pytest.mark.parametrize("setting, words, key", [
    ("cluster.queue=nope", "nvalid partition", "cluster.queue"),
    ("cluster.queue=gpus", "nvalid partition", "Change cluster.queue"),
    ("gpu.count=9", "configuration is not available", "gpu.count"),
    ("cluster.options=--nope", "--nope", "cluster.options"),
])
def test_a_rejection_names_the_key(box, slurm, setting, words, key):
    refused = box.run("train", "--detach", write_config(box, "slurm"), setting, expect=2)
    assert words in refused.stderr and key in refused.stderr
    assert slurm.run("squeue", "-h") == ""


def test_awkward_text_stays_text(box, slurm):
    box.env["RUNNER_HOME"] = str(box.root / "it's 100%j \"$(touch hit)\" #1")
    run = start(box, "cluster.options=--comment='a; touch hit'")
    assert slurm.run("squeue", "-h", "-o%k") == "a; touch hit\n"
    slurm.run("scancel", "1")
    box.run("wait", run, expect=3)
    assert "CANCELLED AT" in box.run("logs", run, "--errors").stdout
    assert not list(box.root.rglob("hit"))


@pytest.mark.parametrize("has_driver", [False, True])
def test_a_job_uses_the_gpu_that_it_was_granted(box, slurm, has_driver):
    if has_driver:
        Gpus(box, 2)
    write_config(box, "slurm")
    runs = [box.detach("fit.conf", "gpu.count=1", "cluster.host=n2") for _ in range(2)]
    for index, run in enumerate(runs):
        box.wait_log(run, f"GPUs [{index}]")
        assert box.status(run)["gpus"] == [index]


def test_an_allocation_of_ones_own_bounds_the_gpus(box, slurm):
    Gpus(box, 2)
    slurm.run("sbatch", "-wn1", "--gres=gpu:1", "--wrap", "sleep 600")
    wait_for(lambda: slurm.jobs()["1"] == "RUNNING")
    train = (RUNNER, "train", "run.name=own", "gpu.whenAbsent=cpu", "gpu.count=all", "--", "sh",
             "-c", "echo [$CUDA_VISIBLE_DEVICES]")
    slurm.run("srun", "-wn1", "--gres=gpu:1", *train)
    assert box.run("logs", "own").stdout == "[1]\n"
    slurm.run("srun", "-wn1", *train)
    assert box.run("logs", "own").stdout == "[]\n"


def test_ranks_spread_over_an_allocation_of_ones_own(box, slurm):
    slurm.run("salloc", "-N2", "--gres=gpu:1", "srun", "-N1", "-n1", RUNNER, "train",
              "run.name=own", "cluster.nodes=2", "trainer.launcher=ranks", "--", "sh", "-c",
              "echo $RANK of $WORLD_SIZE on $(hostname) with $CUDA_VISIBLE_DEVICES")
    assert "1 of 2 on n2 with 0" in box.run("logs", "own", "--rank", 1).stdout
    assert list(slurm.jobs()) == ["1"]


def test_the_example_config_trains(box, slurm):
    box.run("train", ROOT / "props/slurm.conf", *QUICK)
    assert box.status("slurm")["epoch"] == 2


@pytest.mark.timeout(600)
def test_status_of_500_runs_asks_twice_at_most(box, slurm):
    write_config(box, "slurm", resumes=False)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: box.detach("fit.conf", "cluster.queue=closed"), range(500)))
    slurm.run("scancel", "7")
    for command in ("squeue", "sacct", "scontrol", "sinfo"):
        box.write(f"spies/{command}", f"""
            #!/bin/sh
            echo {command} >> {box.dir}/calls
            exec /usr/bin/{command} "$@"
            """, executable=True)
    runs = box.json("status", "--all", env={"PATH": f"{box.dir}/spies:{box.env['PATH']}"})["runs"]
    assert Counter(run["state"] for run in runs) == {"queued": 499, "stopped": 1}
    assert 1 <= len((box.dir / "calls").read_text().split()) <= 2


@pytest.mark.parametrize("slurm", [["MinJobAge=2"]], indirect=True)
def test_endings_outlast_the_schedulers_memory(box, slurm):
    cancelled = start(box, resumes=False)
    failed = box.detach("fit.conf", "--", "sh", "-c", "exit 3")
    unstarted = box.detach("fit.conf", "cluster.queue=closed")
    slurm.run("scancel", "1", "3")
    wait_for(lambda: not slurm.jobs(), 200)
    endings = [box.status(run) for run in (cancelled, failed, unstarted)]
    assert [status["state"] for status in endings] == ["stopped", "failed", "stopped"]
    assert endings[1]["exit_code"] == 3


def test_dying_at_any_step_of_submitting_never_makes_two_jobs(box, slurm):
    write_config(box, "slurm", resumes=False)
    for step in itertools.count(1):
        name, log = f"s{step}", box.root / f"fault.{step}"
        fault = {"FAULT_COUNTER": str(box.root / f"count.{step}"), "FAULT_AT": str(step),
                 "FAULT_MODE": "die", "FAULT_LOG": str(log)}
        box.program = BUILD / "runner-faults"
        box.run("train", "--detach", "fit.conf", f"run.name={name}", "cluster.queue=closed",
                expect=None, env=fault)
        wait_for(lambda: not box.processes(f"{box.store}"))
        box.program = RUNNER
        is_run = (box.store / "runs" / f"{name}-1" / "run.json").exists()
        box.run("resume", name, "--detach", expect=None)
        names = slurm.run("squeue", "-h", "-t", "all", "-o%j").split()
        made = [job for job in names if job.startswith(f"{name}-")]
        assert len(made) == is_run, f"after dying at {log.read_text()}"
        if not log.exists():
            break
    assert step > 10


if SAMPLES.exists():
    def test_slurms_own_energy_figure_is_reported(box, slurm):
        answer = (SAMPLES / "sched/sacct_energy_rebuilt_from_table.txt").read_text()
        box.write("answer", "\n".join(answer.replace("38113", "1").splitlines()[:4]))
        box.write("bin/sacct", f"#!/bin/sh\ncat {box.dir}/answer\n", executable=True)
        run = box.detach(write_config(box, "slurm"))
        finish(box, run)
        report = box.json("energy", run, env={"PATH": f"{box.dir}/bin:{box.env['PATH']}"})
        assert 20543125 in [source["joules"] for source in report["sources"]]

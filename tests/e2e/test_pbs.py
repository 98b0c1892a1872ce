"""Runs on PBS, against a double that executes the scripts."""

import csv
import os
import signal
import subprocess

import pytest

from support.batch import QUICK, finish, undisturbed_weights, wait_checkpoint, write_config
from support.harness import ROOT, SAMPLES, wait_for
from support.pbs import Pbs

DIALECTS = pytest.mark.parametrize("dialect", ["openpbs", "torque"])
SWEEP = ("run.name=s", "trainer.command=true", "cluster.scheduler=openpbs", "gpu.count=0")


def start(box, *settings):
    """A run that has saved step 5 and idles."""
    run = box.detach(write_config(box, "pbs"), "env.SAVE_EVERY=5", *settings)
    wait_checkpoint(box, run, "model5.bin")
    return run


def kill_relay(box):
    for pid in box.processes("__relay"):
        os.kill(pid, signal.SIGKILL)


@DIALECTS
def test_the_example_config_trains_without_job_history(box, dialect):
    pbs = Pbs(box, dialect, history=False, env={"CUDA_VISIBLE_DEVICES": "GPU-5e1f"})
    box.run("train", ROOT / "props/pbs.conf", *QUICK)
    wait_for(pbs.is_idle)
    status = box.status("pbs")
    assert (status["state"], status["job_id"], status["epoch"]) == ("finished", "1.head", 2)
    wait_for(lambda: not box.processes(), what="nothing to be left on the login node")


def test_a_dry_run_shows_the_script_and_what_the_walltime_would_cost(box):
    command = ("cluster.scheduler=slurm", "cluster.walltime=2h", "training.sli=auto", "--", "true")
    shown = box.run("train", "--dry-run", *command)
    assert "#SBATCH --gres=gpu:2\n" in shown.stdout
    assert "checkpoint.signal" in shown.stderr and "trainer.resumeArgs" in shown.stderr
    assert "--time=02:00:00" in box.json("train", "--dry-run", *command)["script"]
    assert "walltime" not in box.run("train", "--dry-run", write_config(box, "slurm")).stderr
    assert not box.store.exists()


@pytest.mark.parametrize("settings, words", [
    (["cluster.queue=nope"], ["qsub: Unknown queue", "cluster.queue"]),
    (["cluster.options=-l gpu01"], ["Resource_List.gpu01", "cluster.options"]),
    (["cluster.scheduler=torque"], ["specification error", "cluster.scheduler"]),
    (["cluster.options=-m abe -J0-3"], ["cluster.options holds -J"]),
    (["cluster.options=-W block=true"], ["cluster.options holds block="]),
    (["cluster.options=-Wumask=022,block=true"], ["cluster.options holds block="]),
    (["gpu.count=all"], ["gpu.count"]),
    (["trainer.command=no-such-trainer"], ["no-such-trainer"]),
])
def test_a_mistake_shows_before_anything_is_queued(box, settings, words):
    pbs = Pbs(box)
    refused = box.run("train", "--detach", write_config(box, "pbs"), *settings, expect=2)
    assert all(word in refused.stderr for word in words), refused.stderr
    assert pbs.jobs() == []


def test_a_queued_run_tells_why_and_can_be_stopped(box):
    pbs = Pbs(box)
    pbs.switch("closed")
    run = box.detach(write_config(box, "pbs"))
    assert "Queue not started" in box.status(run)["reason"]
    pbs.switch("down")
    status = box.status(run)
    assert status["state"] == "unknown" and "Connection refused" in status["reason"]
    pbs.switch("down", False)
    box.run("stop", run)
    wait_for(pbs.is_idle)
    assert box.status(run)["state"] == "stopped"


def test_a_job_that_could_not_be_deleted_does_not_train(box):
    pbs = Pbs(box)
    pbs.switch("closed")
    run = box.detach(write_config(box, "pbs"))
    pbs.switch("down")
    box.run("stop", run)
    pbs.switch("closed", False)
    wait_for(pbs.is_idle)
    status = box.status(run)
    assert status["state"] == "stopped" and not status["attempt"]


@pytest.mark.parametrize("dialect, history", [("openpbs", True), ("torque", False)])
def test_qdel_is_final(box, dialect, history):
    pbs = Pbs(box, dialect, history=history)
    running = start(box, "cluster.successors=1")
    pbs.switch("closed")
    queued = box.detach("fit.conf")
    pbs.order(1, "delete")
    pbs.order(3, "delete")
    wait_for(pbs.is_idle)
    for run in (running, queued):
        box.run("wait", run, expect=3)
    assert len(pbs.jobs()) == 3
    wait_for(lambda: not box.processes("__relay"))


def test_the_margin_saves_and_submits_again(box):
    """The server says that nearly all of the walltime is used up."""
    pbs = Pbs(box, first_job_used=3480, nodes_may_submit=True)
    pbs.switch("hesitant")
    run = box.detach(write_config(box, "pbs"), "cluster.walltime=1h", "env.FREE_FROM=2",
                     "restart.max=0")
    box.wait_log(run, "epoch 5/60")
    pbs.switch("hesitant", False)
    box.run("wait", run)
    assert pbs.jobs()[1]["depend"] == "depend=afterany:1.head"
    assert box.json("scores", run)["loss_points"] == 60
    assert finish(box, run) == undisturbed_weights(box)


@pytest.mark.parametrize("dialect, blow, jobs", [
    ("openpbs", "walltime", 2), ("torque", "walltime", 2), ("openpbs", "preempt", 2),
    ("openpbs", "crash", 2), ("openpbs", "sister", 2), ("openpbs", "rerun", 1),
])
def test_a_run_goes_on_after_its_job_is_ended(box, dialect, blow, jobs):
    pbs = Pbs(box, dialect, nodes_may_submit=True)
    run = start(box, "env.FREE_FROM=2")
    pbs.order(1, blow)
    box.run("wait", run)
    assert "starting from 5" in box.run("logs", run).stdout
    assert len(pbs.jobs()) == jobs


def test_a_job_that_is_run_again_was_not_cancelled(box):
    """It gets the same signal, and no word of why."""
    pbs = Pbs(box)
    run = start(box, "env.FREE_FROM=2")
    pbs.order(1, "requeue")
    box.wait_state(run, "finished")
    assert len(pbs.jobs()) == 1


def test_a_queued_sweep_detaches_shares_its_queries_and_stops(box):
    pbs = Pbs(box)
    pbs.switch("closed")
    config = write_config(box, "openpbs", resumes=False)
    sweep = box.run("sweep", "--detach", config, "sweep.vary.env.SEED=1, 2, 3").stdout.strip()
    wait_for(lambda: len(pbs.jobs()) == 3)
    wait_for(lambda: any(call.count(".head") > 1 for call in pbs.calls()))
    box.run("stop", sweep)
    wait_for(pbs.is_idle)
    assert {run["state"] for run in box.json("status")["runs"]} == {"stopped"}


def test_a_refused_sweep_gives_up_and_can_be_mended(box):
    Pbs(box)
    box.write("bin/qsub", "#!/bin/sh\necho qsub: Unknown queue >&2; exit 170\n", executable=True)
    said = box.run("sweep", *SWEEP, "sweep.vary.env.X=uniform(0, 1)", "sweep.trials=25", expect=1,
                   env={"PATH": f"{box.dir}/bin:{box.env['PATH']}"}).stderr
    assert "0 of 25 trials done, 20 could not start" in said and "Change cluster.queue" in said
    assert box.json("status", "--all")["runs"] == []
    assert "1 of 1 trials done" in box.run("resume", "s-1", "sweep.trials=1").stdout


@DIALECTS
def test_a_sweep_keeps_to_the_sites_limit_on_jobs(box, dialect):
    pbs = Pbs(box, dialect, max_queued=1)
    pbs.switch("closed")
    box.run("sweep", "--detach", *SWEEP, f"cluster.scheduler={dialect}", "sweep.vary.env.X=1, 2")
    wait_for(lambda: "1 at a time" in (box.store / "runs/s-1/events.1").read_text())
    pbs.switch("closed", False)
    box.run("wait", "s-1")
    assert [trial["state"] for trial in box.json("status", "s-1")["runs"]] == ["finished"] * 2


def test_a_second_job_from_the_same_script_leaves_the_first_alone(box):
    pbs = Pbs(box)
    run = start(box)
    script, = (box.store / "runs" / run / "jobs").glob("*.sh")
    subprocess.run(["qsub", script], env=box.env, check=True, stdout=subprocess.DEVNULL)
    wait_for(lambda: pbs.jobs()[1]["job_state"] == "F")
    finish(box, run)
    assert box.status(run)["attempt"] == 1


def test_preemption_is_named_as_the_reason(box):
    pbs = Pbs(box)
    run = box.detach(write_config(box, "pbs", resumes=False))
    box.wait_log(run, "epoch 5/60")
    pbs.order(1, "preempt")
    assert "was preempted" in box.wait_state(run, "failed")["reason"]


def test_a_job_without_a_newer_checkpoint_is_the_last(box):
    pbs = Pbs(box)
    run = box.detach(write_config(box, "pbs"))
    box.wait_log(run, "epoch 5/60")
    pbs.order(1, "walltime")
    box.run("wait", run, expect=1)
    status = box.status(run)
    assert status["failure"] == "time_limit" and "cluster.walltime" in status["reason"]
    assert len(pbs.jobs()) == 1


@pytest.mark.parametrize("ahead", [0, 1])
def test_a_run_goes_on_where_compute_nodes_may_not_submit(box, ahead):
    pbs = Pbs(box)
    run = start(box, "env.FREE_FROM=2", f"cluster.successors={ahead}")
    assert len(pbs.jobs()) == 1 + ahead
    if ahead:
        kill_relay(box)
    pbs.order(1, "walltime")
    box.run("wait", run)
    assert box.status(run)["job_id"] == "2.head"
    wait_for(pbs.is_idle)


def test_a_job_that_vanishes_is_lost_and_can_be_resumed(box):
    pbs = Pbs(box, history=False)
    run = start(box, "env.FREE_FROM=2")
    kill_relay(box)
    pbs.order(1, "crash")
    box.wait_state(run, "lost")
    box.run("resume", run)
    assert "starting from 5" in box.run("logs", run).stdout


def test_stop_reaches_a_trainer_whose_node_was_given_up(box):
    pbs = Pbs(box)
    run = box.detach(write_config(box, "pbs", resumes=False))
    box.wait_log(run, "epoch 5/60")
    answer = "Job Id: 1.head\n    job_state = F\n    Exit_status = -14\n"
    pbs.configure(replay=[printed("qstat -f", answer)])
    assert "lost a node" in box.wait_state(run, "failed")["reason"]
    box.run("stop", run)
    wait_for(lambda: not box.processes("paced_trainer"))
    assert (box.dir / "models" / run / "model5.bin").exists()


def test_a_job_whose_id_never_arrived_is_found_by_its_name(box):
    pbs = Pbs(box, drops_reply=True)
    pbs.switch("closed")
    run = box.detach(write_config(box, "pbs"))
    assert box.status(run)["job_id"] == "1.head"
    box.run("resume", run, "--detach", expect=None)
    pbs.switch("closed", False)
    finish(box, run)
    assert len(pbs.jobs()) == 1


@DIALECTS
def test_ranks_run_on_every_node(box, dialect):
    Pbs(box, dialect)
    box.run("train", "run.name=wide", "cluster.scheduler=pbs", "cluster.nodes=2", "gpu.count=0",
            "trainer.launcher=ranks", "trainer.ranks=2", "--", "sh", "-c",
            "echo $RANK/$WORLD_SIZE is $LOCAL_RANK of node $GROUP_RANK $MINE", env={"MINE": "too"})
    assert "3/4 is 1 of node 1 too" in box.run("logs", "wide", "--rank", 3).stdout


def test_a_submission_that_outlives_runner_is_not_repeated(box):
    pbs = Pbs(box)
    pbs.switch("busy")
    with box.start("train", write_config(box, "openpbs")) as train:
        wait_for(lambda: box.processes("qsub"))
        for pid in [train.pid, *box.processes("__supervise")]:
            os.kill(pid, signal.SIGKILL)
    assert box.status("fit")["state"] == "queued"
    box.run("resume", "fit", "--detach")
    pbs.switch("busy", False)
    finish(box, "fit-1")
    assert len(pbs.jobs()) == 1


def test_status_asks_twice_at_most(box):
    pbs = Pbs(box, executes=False)
    write_config(box, "openpbs", resumes=False)
    for _ in range(4):
        box.detach("fit.conf")
    pbs.put("2.json", '{"job_state": "F", "comment": "Not Running and terminated"}')
    (pbs.dir / "3.json").unlink()
    before = len(pbs.calls())
    states = {run["job_id"]: run["state"] for run in box.json("status")["runs"]}
    assert states == {"1.head": "queued", "2.head": "stopped", "3.head": "stopped",
                      "4.head": "queued"}
    assert len(pbs.calls()) - before == 2


@pytest.mark.parametrize("answer, state", [
    ("echo '7 PENDING'", "unknown"),
    ("echo 'slurm_load_jobs error: Socket timed out' >&2", "unknown"),
    ("echo 'squeue: error: DefMemPerCPU ignored, since it conflicts' >&2", "stopped"),
    ("echo '7|EXPEDITING|1:00|0:00|fit|None'", "queued"),
    ("echo '7|NOVEL|1:00|0:00|fit|None'", "unknown"),
    ("echo '7|REVOKED|1:00|0:00|fit|None'", "unknown"),
    ("echo '7|REVOKED|1:00|0:00|fit|None'; case $* in *--federation*) "
     "echo '7|CANCELLED|1:00|0:00|fit|None'; esac", "stopped"),
    ("echo 'Welcome'; echo '7|PENDING|1:00|0:00|fit|Priority'", "queued"),
    ("echo 'CLUSTER: north'", "stopped"),
])
def test_only_a_real_list_of_jobs_shows_that_one_has_gone(box, answer, state):
    box.write("bin/sbatch", "#!/bin/sh\necho 7\n", executable=True)
    box.write("bin/squeue", f"#!/bin/sh\n{answer}\n", executable=True)
    box.write("bin/sacct", "#!/bin/sh\nexit 1\n", executable=True)
    box.env["PATH"] = f"{box.dir}/bin:{box.env['PATH']}"
    run = box.detach(write_config(box, "slurm", resumes=False))
    assert box.status(run)["state"] == state


def real_answer(name, call):
    folder = SAMPLES / "openpbs"
    with open(folder / "index.tsv") as index:
        status = {row["name"]: row["rc"] for row in csv.DictReader(index, delimiter="\t")}[name]
    paths = {stream: folder / f"{name}.{stream}" for stream in ("stdout", "stderr")}
    return {"call": call, "status": int(status)} | {
        stream: path.read_text() if path.exists() else "" for stream, path in paths.items()}


def printed(call, text):
    return {"call": call, "status": 0, "stdout": text, "stderr": ""}


def submit_and_look(box, scheduler):
    box.run("train", "--detach", write_config(box, scheduler, resumes=False), expect=None)
    return box.status("fit")


if SAMPLES.exists():
    @pytest.mark.parametrize("name, job, state, reason", [
        ("queued", 34, "queued", "Queue not started"),
        ("held", 35, "queued", "Held"),
        ("too-many-gpus", 33, "queued", "Can Never Run: Insufficient amount of resource: ngpus"),
        ("running", 38, "queued", "starting"),
        ("deleted-queued", 34, "stopped", "cancelled"),
        ("deleted-notrap", 44, "stopped", "cancelled"),
        ("failed", 37, "failed", "exited"),
        ("walltime", 21, "failed", "walltime"),
        ("unknown", 9999, "stopped", "taken from the queue"),
    ])
    def test_a_live_openpbs_is_understood(box, name, job, state, reason):
        Pbs(box, replay=[real_answer("version", "qstat --version"),
                         printed("qsub", f"{job}.pbshost\n"),
                         real_answer(f"{name}.qstat-f", "qstat -f"),
                         real_answer(f"{name}.qstat-xf", "qstat -x -f")])
        status = submit_and_look(box, "pbs")
        assert status["state"] == state and reason in status["reason"]

    @pytest.mark.parametrize("name, key", [
        ("bad-queue", "cluster.queue"), ("bad-walltime", "cluster.walltime"),
        ("bad-resource", "cluster.options"), ("bad-select", "cluster.gpuRequest"),
        ("header-torque-gpus.qsub", "cluster.scheduler"),
    ])
    def test_a_live_openpbs_rejection_is_explained(box, name, key):
        answer = real_answer(name, "qsub")
        Pbs(box, replay=[answer])
        refused = box.run("train", write_config(box, "openpbs"), expect=2)
        assert answer["stderr"].strip() in refused.stderr and key in refused.stderr

    @pytest.mark.parametrize("name, scheduler, state, reason", [
        ("pbspro_qstat_f", "openpbs", "queued", "ineligible state: offline"),
        ("torque_qstat_f_queued", "torque", "queued", "515916"),
        ("torque_qstat_f_running", "torque", "queued", "starting"),
        ("torque_qstat_f_failure", "torque", "failed", "walltime"),
        ("torque_qstat_f_success", "torque", "failed", "exited"),
    ])
    def test_other_sites_answers_are_understood(box, name, scheduler, state, reason):
        text = (SAMPLES / "sched" / f"{name}.txt").read_text()
        Pbs(box, replay=[printed("qsub", text.split()[2]), printed("qstat -f", text)])
        status = submit_and_look(box, scheduler)
        assert status["state"] == state and reason in status["reason"]

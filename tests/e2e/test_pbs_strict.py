"""A stock PBS and its bad days: login shells, barred compute nodes, outages and logouts."""

import json
import os
import signal
import sys

import pytest

from support.batch import wait_checkpoint, write_config
from support.gpus import Gpus
from support.harness import ROOT, wait_for
from support.pbs import Pbs
from support.remote import ALIAS

SWEEP = ("run.name=s", "cluster.scheduler=openpbs", "gpu.count=0", "sweep.vary.env.X=1, 2")


def start(box, *settings):
    """A run that has saved step 5 and idles, and whose second attempt runs to the end."""
    run = box.detach(write_config(box, "openpbs"), "env.SAVE_EVERY=5", "env.FREE_FROM=2", *settings)
    wait_checkpoint(box, run, "model5.bin")
    return run


def send(box, role, number):
    for pid in wait_for(lambda: box.processes(role), what=role):
        os.kill(pid, number)


@pytest.mark.parametrize("version", ["22.05.11", "23.06.06"])
def test_a_job_has_the_submitters_environment(box, version):
    Pbs(box, version=version, env={"PYTHONPATH": "/site", "CONDA_PREFIX": "/base"})
    box.write("venv/env", "#!/bin/sh\necho $MINE $PYTHONPATH $CONDA_PREFIX $RUNNER_SUBMITTED_PATH.",
              executable=True)
    box.run("train", "run.name=r", "cluster.scheduler=pbs", "gpu.count=0", "--", "env",
            env={"PATH": f"{box.dir}/venv:{box.env['PATH']}", "PYTHONPATH": "/a,b", "MINE": "mine",
                 "CONDA_PREFIX": "/envs/torch"})
    assert box.run("logs", "r").stdout == "mine /a,b /envs/torch .\n"


def test_a_job_loads_libraries_from_where_the_submitter_does(box):
    Pbs(box, version="23.06.06")
    Gpus(box, 1)
    box.run("train", "cluster.scheduler=pbs", "--", "sh", "-c", "echo on $CUDA_VISIBLE_DEVICES")
    assert box.run("logs").stdout == "on 0\n"


@pytest.mark.parametrize("way", ["profile", "pbs.conf"])
def test_the_commands_are_found_where_only_a_login_has_them(site, way):
    pbs = Pbs(site.box)
    site.install_runner()
    if way == "profile":
        (site.home / ".profile").write_text(f"echo Welcome; PATH=$PATH:{pbs.dir}\n")
    else:
        (pbs.dir / "bin").symlink_to(".")
        site.server.env["PBS_CONF_FILE"] = str(site.box.write("pbs.conf", f"PBS_EXEC={pbs.dir}\n"))
    pbs.switch("closed")
    site.run("train", "--detach", "--host", ALIAS, "cluster.scheduler=pbs", "--", "true")
    shown, = json.loads(site.run("status", "--json", "--host", ALIAS).stdout)["runs"]
    assert "Queue not started" in shown["reason"]
    site.run("stop", "--host", ALIAS)
    wait_for(pbs.is_idle)


def test_a_trainer_that_reads_its_environment_goes_on_at_the_walltime(box):
    pbs = Pbs(box)
    trainer = f"{sys.executable} -S {ROOT}/tests/doubles/paced_trainer.py"
    box.write("fit.sh", f"exec {trainer} $1 $RUNNER_RESUME_FROM")
    run = box.detach(write_config(box, "openpbs", resumes=False), "restart.max=3",
                     "trainer.command=sh fit.sh ${run.attempt}", "env.SAVE_EVERY=5",
                     "env.FREE_FROM=2")
    wait_checkpoint(box, run, "model5.bin")
    pbs.order(1, "walltime")
    box.run("wait", run)
    assert "starting from 5" in box.run("logs", run).stdout


def test_an_outage_across_a_walltime_only_delays_the_next_job(box):
    pbs = Pbs(box)
    run = start(box)
    pbs.switch("down")
    pbs.order(1, "walltime")
    wait_for(pbs.is_idle)
    assert "Connection refused" in box.wait_state(run, "queued")["reason"]
    asked = len(pbs.calls())
    send(box, "__relay", signal.SIGTERM)
    wait_for(lambda: len(pbs.calls()) > asked + 1)
    assert box.status(run)["state"] == "queued"
    pbs.switch("down", False)
    box.run("wait", run)


@pytest.mark.parametrize("words", ["Queue is not enabled", "would exceed complex's per-user limit",
                                   "End of File"])
def test_a_run_outlasts_a_refusal_that_passes(box, words):
    pbs = Pbs(box)
    run = start(box)
    pbs.configure(replay=[{"call": "qsub", "status": 1, "stdout": "", "stderr": f"qsub: {words}"}])
    pbs.order(1, "walltime")
    wait_for(lambda: sum(call.startswith("qsub") for call in pbs.calls()) >= 3)
    pbs.configure(replay=[])
    box.run("wait", run)


def test_a_job_that_cannot_be_followed_says_so(box):
    pbs = Pbs(box)
    run = start(box, "run.notify=tee told")
    send(box, "__relay", signal.SIGKILL)
    pbs.order(1, "walltime")
    wait_for(pbs.is_idle)
    assert f"runner resume {run}" in json.loads((box.dir / "told").read_text())["reason"]
    box.run("resume", run)


@pytest.mark.parametrize("ending", ["stop", "finish"])
def test_the_login_node_cancels_successors(box, ending):
    pbs = Pbs(box)
    run = start(box, "cluster.successors=3")
    if ending == "stop":
        send(box, "__relay", signal.SIGKILL)
        box.run("stop", run)
    else:
        pbs.switch("closed")
        box.write("finish", "")
    wait_for(pbs.is_idle)
    assert ["Exit_status" in job for job in pbs.jobs()] == [True, False, False, False]


def test_a_sweep_outlives_a_logout(box):
    pbs = Pbs(box)
    pbs.switch("closed")
    box.run("sweep", "--detach", *SWEEP, "trainer.command=true", "sweep.parallel=1")
    wait_for(pbs.jobs)
    send(box, "__supervise", signal.SIGTERM)
    pbs.switch("closed", False)
    box.run("wait", "s-1")
    assert [trial["state"] for trial in box.json("status", "s-1")["runs"]] == ["finished"] * 2


def test_a_sweep_waits_out_an_outage(box):
    pbs = Pbs(box)
    pbs.switch("closed")
    box.run("sweep", "--detach", *SWEEP, "trainer.command=true", "sweep.parallel=1")
    wait_for(pbs.jobs)
    pbs.switch("down")
    pbs.switch("closed", False)
    wait_for(lambda: "next trial waits" in (box.store / "runs/s-1/events.1").read_text())
    pbs.switch("down", False)
    box.run("wait", "s-1")
    assert [trial["state"] for trial in box.json("status", "s-1")["runs"]] == ["finished"] * 2


@pytest.mark.parametrize("substate, state", [(94, "queued"), (92, "stopped")])
def test_a_job_that_was_moved_to_a_peer_can_end_there(box, substate, state):
    answer = f"Job Id: 1.head\n    job_state = M\n    substate = {substate}\n"
    Pbs(box, executes=False,
        replay=[{"call": "qstat -f", "status": 0, "stdout": answer, "stderr": ""}])
    assert box.status(box.detach("cluster.scheduler=openpbs", "--", "true"))["state"] == state


@pytest.mark.parametrize("launcher", ["ranks", "mpi"])
def test_every_node_reserves_gpus_that_the_scheduler_only_counts(box, launcher):
    """The double's two nodes share one machine's GPUs."""
    Pbs(box)
    gpus = Gpus(box, 3)
    gpus.occupy(0)
    gpus.occupy(2)
    box.write("bin/mpirun", """
        #!/bin/sh
        [ "$1" != --version ] || exec echo HYDRA
        shift 4
        for rank in 0 1 2 3; do PMI_RANK=$rank "$@" & done
        wait
        """, executable=True)
    run = box.detach("cluster.scheduler=pbs", "cluster.nodes=2", f"trainer.launcher={launcher}",
                     "trainer.ranks=2", "--", "sh", "-c",
                     "echo on $CUDA_VISIBLE_DEVICES; sleep 600",
                     env={"PATH": f"{box.dir}/bin:{box.env['PATH']}"})

    def log(rank):
        return box.run("logs", run, "--rank", rank, expect=None).stdout
    wait_for(lambda: "waiting" in log(2) and log(1) == "on 1\n")
    gpus.vacate(2)
    wait_for(lambda: log(3) == "on 2\n" and log(2).endswith("on 2\n"))
    assert "GPU 2" in box.run("train", "gpu.devices=2", "gpu.whenBusy=fail", "--", "true",
                              expect=1).stderr
    box.run("stop", run)
    wait_for(lambda: not box.processes())

"""`pause`, `resume` and gpu.yield, against doubles of NVML and of the driver's checkpoint API."""

import fcntl
import json
import os
import signal
from pathlib import Path

import pytest

from support.clock import Clock
from support.gpus import GIB, Gpus
from support.harness import BUILD, is_alive, wait_for
from support.kills import kill
from support.shared_host import TWO_UIDS, SharedHost, await_reason, pid_of, queued, running

OUT_AND_BACK = ["lock", "checkpoint", "restore", "unlock"]
RESUMABLE = ("checkpoint.signal=USR1", "trainer.resumeArgs=${run.checkpoint}")
TRAINER = """
    #!/usr/bin/python3 -S
    import os, signal, sys, time

    def write(variable, name, text):
        with open(f"{os.environ.get(variable, '.')}/{name}", "w") as file:
            file.write(text)

    model = f"model{os.getpid()}.bin"
    signal.signal(signal.SIGUSR1, lambda *_: write("RUNNER_CHECKPOINT_DIR", model, "weights"))
    write("CUDA_DOUBLE", os.getpid(), "0")
    os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "600")
    print("mask=", *(f"from={os.path.basename(path)}" for path in sys.argv[1:]))
    time.sleep(600)
"""
SLOW_TO_STOP = TRAINER.replace("    time.sleep(600)", """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        print("ready")
        time.sleep(600)
    finally:
        print("stopping")
        while os.path.exists("gate"):
            time.sleep(0.02)
""")


class Driver:
    """One doubled GPU whose driver can checkpoint."""

    def __init__(self, box, old=False):
        self.box = box
        self.dir = box.root / "cuda"
        self.dir.mkdir()
        library = BUILD / "doubles" / "checkpoint" / ("old" if old else "")
        box.env.update(CUDA_DOUBLE=str(self.dir), LD_LIBRARY_PATH=str(library))
        self.gpus = Gpus(box, 1)

    def train(self, *settings, name="lm", memory=None):
        trainer = self.box.write("trainer", TRAINER, executable=True)
        run = running(self.box, name, *settings, command=[trainer])
        pid = pid_of(self.box, run)
        if memory:
            self.gpus.occupy(0, pid=pid, memory=memory)
        return run, pid

    def calls(self):
        log = self.dir / "calls"
        return log.read_text().split() if log.exists() else []


def is_frozen(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


def kill_supervisor(box):
    while kill(box, "supervisor"):
        continue


def test_a_cpu_run_is_frozen_whole_and_thawed(box):
    script = "(setsid sleep 600 & echo $! >daemon); echo mask=; exec sleep 600"
    run = running(box, "cpu", "gpu.count=0", command=("sh", "-c", script))
    sleepers = [pid_of(box, run), int((box.dir / "daemon").read_text())]
    assert box.json("pause")["runs"][0]["state"] == "paused"
    wait_for(lambda: all(map(is_frozen, sleepers)))
    box.run("pause", run)
    assert "stop it first" in box.run("resume", run, "x=1", expect=1).stderr
    box.run("resume", "--detach", run)
    assert box.status(run)["state"] == "running" and not any(map(is_frozen, sleepers))
    box.run("pause", run)
    box.run("stop", run)
    assert not any(map(is_alive, sleepers))
    assert "only a running run" in box.run("pause", run, expect=1).stderr


def test_pause_frees_the_gpu_and_resume_waits_its_turn(box):
    driver = Driver(box)
    run, pid = driver.train(memory=GIB // 16)
    assert "64 MiB" in box.run("pause", run).stderr
    driver.gpus.vacate(0)
    assert driver.calls() == OUT_AND_BACK[:2]
    wait_for(lambda: is_frozen(pid))
    other = running(box, "other")
    assert f"held by {other}" in box.run("resume", "--detach", run).stderr
    assert box.status(run)["state"] == "paused" and is_frozen(pid)
    box.run("stop", other)
    status = box.wait_state(run, "running")
    assert (status["pid"], status["attempt"], driver.calls()) == (pid, 1, OUT_AND_BACK)
    assert box.json("gpus")["gpus"][0]["holders"][0]["run"] == run


def test_a_paused_run_gets_its_gpu_back_to_save_before_it_stops(box):
    driver = Driver(box)
    run, pid = driver.train(*RESUMABLE)
    box.run("pause", run)
    box.run("stop", run)
    assert box.status(run)["checkpoint"].endswith(f"model{pid}.bin")


@pytest.mark.parametrize("freed", [False, True])
def test_stop_leaves_a_paused_trainer_frozen_while_its_gpu_is_anothers(box, freed):
    Driver(box)
    script = "trap 'touch woke; exit' TERM; echo mask=; while :; do sleep 0.05; done"
    run = running(box, "lm", f"trainer.stopGrace={600 if freed else 1}s",
                  command=["sh", "-c", script])
    pid = pid_of(box, run)
    box.run("pause", run)
    other = running(box, "other")
    box.run("stop", "--no-wait", run)
    if freed:
        keeper = box.store / "runs" / run / "attempts/1/node-0/keeper.1"
        wait_for(lambda: "ordered" in keeper.read_text())
        assert is_frozen(pid)
        box.run("stop", other)
    box.wait_state(run, "stopped")
    assert (box.dir / "woke").exists() == freed


def test_a_paused_trainer_without_a_handler_does_not_wait_for_its_gpu_to_die(box):
    run, pid = Driver(box).train("trainer.stopGrace=10m")
    box.run("pause", run)
    running(box, "other")
    box.run("stop", run, timeout=60)
    assert not is_alive(pid)


@pytest.mark.parametrize("obstacle, said", [
    ("old driver", "too old"), ("failure", "CUDA error 801"), ("host memory", "free host memory"),
    ("other pause", "other pauses"), ("processes", "several GPU processes")])
def test_where_it_is_not_safe_it_checkpoints_and_stops(box, obstacle, said):
    driver = Driver(box, old=obstacle == "old driver")
    run, pid = driver.train(*RESUMABLE, memory=1 << (46 if obstacle == "host memory" else 20))
    if obstacle == "failure":
        (driver.dir / "fail-checkpoint").touch()
    if obstacle == "processes":
        driver.gpus.occupy(0, pid=wait_for(lambda: box.processes("sleep 600"))[0], memory=GIB)
    with open(box.root / "locks" / "v1-other", "w") as other:
        fcntl.flock(other, fcntl.LOCK_SH)
        taking = 1 << 46 if obstacle == "other pause" else 0
        print(json.dumps(dict(version=1, arrived=0, host_memory=taking)), file=other, flush=True)
        answer = box.run("pause", run).stderr
    assert said in answer and "takes a checkpoint and stops" in answer
    assert box.status(run)["state"] == "stopped"
    assert driver.calls() == (["lock", "unlock"] if obstacle == "failure" else [])
    driver.gpus.vacate(0)
    box.run("resume", "--detach", run)
    box.wait_log(run, f"from=model{pid}.bin")


def test_several_ranks_checkpoint_and_stop(box):
    driver = Driver(box)
    run, pid = driver.train(*RESUMABLE, "trainer.launcher=ranks", "trainer.ranks=2")
    wait_for(lambda: "mask=" in box.run("logs", run, "--rank", 1).stdout)
    assert "several ranks" in box.run("pause", run).stderr
    status = box.status(run)
    assert status["state"] == "stopped" and status["checkpoint"] and not driver.calls()
    assert box.json("gpus")["gpus"][0]["state"] == "free" and not is_alive(pid)


def test_a_run_that_saves_by_itself_is_stopped(box):
    run, pid = Driver(box, old=True).train(memory=GIB)
    os.kill(pid, signal.SIGUSR1)
    wait_for(lambda: box.status(run)["checkpoint"])
    assert "too old" in box.run("pause", run).stderr
    assert box.status(run)["state"] == "stopped"


def test_a_run_that_may_save_as_it_stops_is_stopped(box):
    run, _ = Driver(box, old=True).train(RESUMABLE[1], "trainer.stopSignal=INT", memory=GIB)
    assert "so it stops, for `runner resume`" in box.run("pause", run).stderr
    assert box.status(run)["state"] == "stopped"


@pytest.mark.parametrize("settings", [(), RESUMABLE[1:]])
def test_a_run_that_would_lose_all_its_work_is_not_stopped(box, settings):
    run, pid = Driver(box, old=True).train(*settings, memory=GIB)
    assert "keeps running" in box.run("pause", run, expect=1).stderr
    assert box.status(run)["state"] == "running" and not is_frozen(pid)


@pytest.mark.parametrize("script", [
    "echo mask=; exec sleep 600",
    "trap : EXIT; echo mask=; sleep 600; :",
    "(trap : TERM; echo mask=; sleep 600; :) & exec sleep 600",
], ids=["no handler", "exit trap", "data worker"])
def test_signals_that_the_trainer_does_not_catch_are_no_ground_for_a_stop(box, script):
    driver = Driver(box, old=True)
    run = running(box, "deaf", *RESUMABLE, command=("bash", "-c", script))
    driver.gpus.occupy(0, pid=pid_of(box, run), memory=GIB)
    assert "keeps running" in box.run("pause", run, expect=1).stderr
    assert box.status(run)["state"] == "running"


def test_a_failed_restore_leaves_it_paused_for_another_try(box):
    driver = Driver(box)
    run, pid = driver.train()
    box.run("pause", run)
    (driver.dir / "fail-restore").touch()
    assert "still paused" in box.run("resume", "--detach", run, expect=1).stderr
    assert box.json("gpus")["gpus"][0]["state"] == "free"
    (driver.dir / "fail-restore").unlink()
    box.run("resume", "--detach", run)
    assert driver.calls() == OUT_AND_BACK and not is_frozen(pid)


@pytest.mark.parametrize("ticket_lost", [False, True])
def test_a_pause_outlives_its_supervisor(box, ticket_lost):
    driver = Driver(box)
    run, pid = driver.train()
    box.run("pause", run)
    kill_supervisor(box)
    for ticket in (box.root / "locks").iterdir() if ticket_lost else ():
        ticket.unlink()
    box.run("resume", "--detach", run)
    assert box.status(run)["pid"] == pid and driver.calls() == OUT_AND_BACK
    assert box.json("gpus")["gpus"][0]["holders"][0]["run"] == run


def test_a_pause_cut_short_is_undone(box):
    driver = Driver(box)
    run, pid = driver.train()
    (driver.dir / "hold-checkpoint").touch()
    pausing = box.start("pause", run)
    wait_for(driver.calls)
    kill_supervisor(box)
    pausing.communicate()
    box.run("resume", "--detach", run)
    assert driver.calls() == ["lock", "unlock"] and not is_frozen(pid)


def test_a_command_does_not_wait_for_a_successor_that_never_got_its_request(box):
    driver = Driver(box)
    run, _ = driver.train()
    (driver.dir / "hold-checkpoint").touch()
    pausing = box.start("pause", run)
    wait_for(driver.calls)
    pausing.send_signal(signal.SIGSTOP)
    kill_supervisor(box)
    box.run("resume", "--detach", run)
    pausing.send_signal(signal.SIGCONT)
    assert "ended without an answer" in pausing.communicate(timeout=60)[1]


def test_a_pause_that_takes_too_long_is_undone(box):
    driver, clock = Driver(box), Clock(box)
    run, pid = driver.train()
    (driver.dir / "hold-checkpoint").touch()
    pausing = box.start("pause", run, env={"CLOCK_DOUBLE": ""})
    wait_for(driver.calls)
    clock.advance(15 * 60)
    assert "being undone" in pausing.communicate()[1] and pausing.returncode == 1
    wait_for(lambda: driver.calls() == ["lock", "unlock"])
    assert box.status(run)["state"] == "running" and not is_frozen(pid)


def test_a_trainer_that_dies_paused_queues_for_its_restart(box):
    run, pid = Driver(box).train("restart.max=1")
    box.run("pause", run)
    other = running(box, "other")
    os.kill(pid, signal.SIGKILL)
    await_reason(box, run, f"held by {other}")
    assert box.status(run)["state"] == "queued"


def test_yield_makes_way_for_a_more_urgent_run_only(box):
    driver = Driver(box)
    run, pid = driver.train("gpu.yield=true")
    equal = queued(box, "equal")
    urgent = running(box, "urgent", "run.priority=1")
    await_reason(box, run, "waiting for")
    assert box.status(run)["state"] == "paused"
    assert f"make way for {urgent}" in box.run("status", run).stdout
    box.run("stop", equal, urgent)
    assert box.wait_state(run, "running")["pid"] == pid and driver.calls() == OUT_AND_BACK


def test_yield_makes_way_for_a_foreign_process(box):
    driver = Driver(box)
    run, pid = driver.train("gpu.yield=true", memory=GIB // 16)
    driver.gpus.occupy(0)
    await_reason(box, run, "in use (pid 4200000")
    driver.gpus.vacate(0)
    assert box.wait_state(run, "running")["pid"] == pid


def test_yield_to_a_colleague_by_stopping_comes_back_by_itself():
    with SharedHost(1) as host:
        first, second = host.users
        trainer = first.write("trainer", TRAINER, executable=True)
        run = running(first, "lm", "gpu.yield=true", *RESUMABLE, command=[trainer])
        pid = pid_of(first, run)
        colleague = running(second, "colleague", "gpu.yield=true",
                            f"run.priority={0 if TWO_UIDS else 1}")
        await_reason(first, run, "held by")
        second.wait_state(colleague, "running")
        second.run("stop", colleague)
        first.wait_log(run, f"from=model{pid}.bin")


@pytest.mark.parametrize("by_signal", [False, True])
def test_a_run_that_is_stopped_while_it_stops_to_yield_stays_stopped(box, by_signal):
    Driver(box, old=True)
    gate = box.write("gate", "")
    trainer = box.write("slow", SLOW_TO_STOP, executable=True)
    run = running(box, "lm", "gpu.yield=true", *RESUMABLE, command=[trainer])
    box.wait_log(run, "ready")
    supervisor = json.loads((box.store / "runs" / run / "owner.1").read_text())["pid"]
    urgent = queued(box, "urgent", "run.priority=1")
    box.wait_log(run, "stopping")
    if by_signal:
        os.kill(supervisor, signal.SIGTERM)
    else:
        box.run("stop", "--no-wait", run)
    gate.unlink()
    box.wait_state(urgent, "running")
    assert box.wait_state(run, "stopped")["attempt"] == 1


def test_a_run_whose_supervisor_is_killed_while_it_stops_to_yield_queues_again(box):
    Driver(box, old=True)
    gate = box.write("gate", "")
    trainer = box.write("slow", SLOW_TO_STOP, executable=True)
    run = running(box, "lm", "gpu.yield=true", *RESUMABLE, command=[trainer])
    box.wait_log(run, "ready")
    urgent = queued(box, "urgent", "run.priority=1")
    box.wait_log(run, "stopping")
    os.kill(json.loads((box.store / "runs" / run / "owner.1").read_text())["pid"], signal.SIGKILL)
    gate.unlink()
    box.wait_state(urgent, "running")
    box.run("stop", urgent)
    wait_for(lambda: box.status(run)["attempt"] == 2)

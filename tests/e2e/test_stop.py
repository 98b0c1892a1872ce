"""Stopping: the right processes get the right signals, and none is left."""

import os
import shlex
import signal
import time

import pytest

from support.gpus import Gpus
from support.harness import is_alive, wait_for
from support.remote import ALIAS, Terminal
from support.trainers import CPU, python_trainer, release, start_idle, start_ready

SAVES_SLOWLY = """
    def save(number, frame):
        time.sleep(0.3)
        print("saving")
        Path("saved").write_text(signal.Signals(number).name)
        sys.exit(0)
    signal.signal(signal.SIGTERM, save)
    idle()
"""
IGNORES_TERM = "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"


@pytest.mark.parametrize("wrapper", [
    "sh -c '{}; touch went-on'",
    "bash -c '{} | tee copy.log'",
    "bash wrapper.sh {}",
    "{python} -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' {}",
])
def test_a_wrapped_trainer_gets_to_save(box, wrapper):
    command = python_trainer(box, SAVES_SLOWLY)
    box.write("wrapper.sh", 'trap "echo bye" EXIT\nsh -c \'"$@"; :\' - "$@"\ntouch went-on\n')
    wrapped = wrapper.format(shlex.join(command), python=command[0])
    run = start_ready(box, "--", *shlex.split(wrapped))
    box.run("stop", run)
    assert (box.dir / "saved").read_text() == "SIGTERM"
    assert not (box.dir / "went-on").exists()
    assert box.status(run)["state"] == "stopped"
    box.run("wait", run, expect=3)


@pytest.mark.parametrize("wrapper", [["make"], ["sh", "-c", "xargs env < command"]])
def test_the_save_signal_passes_a_wrapper_that_has_its_own_use_for_it(box, wrapper):
    command = shlex.join(python_trainer(box, """
        signal.signal(signal.SIGUSR1, lambda *_: Path("asked").touch())
        idle()
    """))
    box.write("command", command)
    box.write("Makefile", f"train:\n\t{command}\n")
    run = start_ready(box, "checkpoint.signal=USR1", "--", *wrapper)
    box.run("stop", "--no-wait", run)
    wait_for((box.dir / "asked").exists)


# As `conda run` does, it dies of TERM and shows what it has read only when its command has ended.
CAPTURES = """
    import subprocess, sys
    done = subprocess.run(["bash", "-c", '"$@"; exit $?', "-", *(sys.argv[1:] or {command})],
                          capture_output=True, text=True)
    print(done.stdout)
"""


@pytest.mark.parametrize("wrapper, stop_signal", [
    ("{python} -S captures.py {}", "TERM"),
    ("{python} -S captures.py {}", "INT"),
    ("{python} -S captures.py", "TERM"),
    ("bash -c '{python} -S captures.py {} | tee copy.log'", "TERM"),
    ("bash -c '{} 2>&1 | while read -r line; do echo \"$line\"; done'", "TERM"),
    ("sh -c '{} | {python} -S -c \"import sys; print(sys.stdin.read())\"'", "TERM"),
    ("script -qfc '{}' copy.log", "TERM"),
    ("script -qfc 'sh -c \"{}; true\"; true' copy.log", "TERM"),
])
def test_a_wrapper_that_reads_the_output_stays_to_pass_it_on(box, wrapper, stop_signal):
    command = python_trainer(box, f"""
        def answer(number, frame):
            time.sleep(0.3)
            print("got", signal.Signals(number).name)
            (out / f"model{{number}}.bin").write_text("weights")
            if number != signal.SIGUSR1:
                sys.exit(0)
        signal.signal(signal.SIGUSR1, answer)
        signal.signal(signal.SIG{stop_signal}, answer)
        Path("began").touch()
        idle()
    """)
    box.write("captures.py", CAPTURES.format(command=command))
    wrapped = wrapper.format(shlex.join(command), python=command[0])
    run = box.detach(CPU, "checkpoint.signal=USR1", f"trainer.stopSignal={stop_signal}", "--",
                     *shlex.split(wrapped))
    wait_for((box.dir / "began").exists)
    box.run("stop", run)
    assert f"got SIGUSR1\ngot SIG{stop_signal}\n" in box.run("logs", run).stdout


def test_a_wrapper_that_goes_on_to_another_trainer_is_stopped_next(box):
    box.write("seeds.py", """
        import subprocess, sys
        while True:
            subprocess.run(sys.argv[1:])
    """)
    command = python_trainer(box, "idle()")
    run = start_ready(box, "trainer.stopGrace=10m", "--", command[0], "-S", "seeds.py", *command)
    box.run("stop", run, timeout=60)
    assert box.status(run)["exit_code"] == 128 + signal.SIGTERM


def test_a_trainer_that_reads_a_pipe_or_a_helper_is_no_wrapper(box):
    command = python_trainer(box, """
        helper = subprocess.Popen(["sleep", "600"], stdout=subprocess.PIPE)
        def save(number, frame):
            print("helper is", helper.poll())
            sys.exit(0)
        signal.signal(signal.SIGTERM, save)
        idle()
    """)
    run = start_ready(box, "--", "sh", "-c", f"sleep 600 | {shlex.join(command)}")
    box.run("stop", run)
    assert "helper is None" in box.run("logs", run).stdout


def test_no_descendant_survives(box):
    box.write("stubborn.sh", 'trap "" TERM; echo $$ > stubborn.pid; echo ready; exec sleep 1000')
    run = start_ready(box, "trainer.stopGrace=1s", "--", "sh", "-c",
                      "(setsid env -i sh stubborn.sh &); sleep 1000")
    stubborn = int((box.dir / "stubborn.pid").read_text())
    box.run("stop", run)
    assert not is_alive(stubborn)
    wait_for(lambda: box.processes() == [])


def test_data_workers_get_no_signal(box):
    command = python_trainer(box, """
        import zipfile
        def note(number, frame):
            with open("signals", "a") as log:
                print(role, signal.Signals(number).name, file=log)
            if number == signal.SIGUSR1:
                zipfile.ZipFile(out / "model1.zip", "w").writestr("weights", "1")
            else:
                os.kill(worker, signal.SIGKILL)
                sys.exit(0)
        signal.signal(signal.SIGTERM, note)
        signal.signal(signal.SIGUSR1, note)
        role = "worker"
        if (worker := os.fork()) == 0:
            time.sleep(1000)
        role = "trainer"
        idle()
    """)
    run = start_ready(box, "checkpoint.signal=USR1", "trainer.stopGrace=5s", "--", "bash", "-c",
                      f"trap : EXIT; {shlex.join(command)}")
    box.run("stop", run)
    assert (box.dir / "signals").read_text() == "trainer SIGUSR1\ntrainer SIGTERM\n"


def test_the_checkpoint_signal_spares_those_that_would_die_of_it(box):
    command = shlex.join(python_trainer(box, SAVES_SLOWLY))
    run = start_ready(box, "checkpoint.signal=USR1", "--", "bash", "-c", f"trap : EXIT; {command}")
    box.run("stop", run, timeout=50)
    assert (box.dir / "saved").read_text() == "SIGTERM"
    assert box.status(run)["exit_code"] == 128 + signal.SIGTERM


def test_a_shell_script_can_be_the_trainer(box):
    box.write("train.sh", """
        trap 'echo USR1 >> signals' USR1
        trap 'echo TERM >> signals; exit' TERM
        trap : EXIT
        echo ready
        while :; do sleep 0.05; done
    """)
    run = start_ready(box, "checkpoint.signal=USR1", "trainer.stopGrace=2s",
                      "--", "bash", "train.sh")
    box.run("stop", run)
    assert (box.dir / "signals").read_text() == "USR1\nTERM\n"


@pytest.mark.parametrize("presized", [0, 600_000])
def test_the_grace_extends_while_a_checkpoint_grows(box, presized):
    command = python_trainer(box, f"""
        def save(number, frame):
            with open(out / "model1.bin", "wb", buffering=0) as model:
                model.truncate({presized})
                for _ in range(60 if {presized} else 30):
                    model.write(os.urandom(10_000))
                    time.sleep(0.1)
            sys.exit(0)
        signal.signal(signal.SIGTERM, save)
        idle()
    """)
    run = start_ready(box, "trainer.stopGrace=1500ms", "--", *command)
    box.run("stop", run)
    assert box.status(run)["exit_code"] == 0
    assert (box.dir / "models" / run / "model1.bin").stat().st_size == (presized or 300_000)


def test_a_keeper_obeys_only_orders_and_each_once(box):
    command = python_trainer(box, """
        signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"asked\\n"))
        idle()
    """)
    run = start_ready(box, "checkpoint.signal=USR1", "--", *command)
    draft = box.dir / "orders"
    for name in (".nfs0001", "save-1", "save-2"):
        box.write(f"orders/{name}", "")
    draft.rename(box.store / "runs" / run / "attempts/1/orders")
    box.wait_log(run, "asked")
    records = box.store / "runs" / run / "attempts/1/node-0/keeper.1"
    os.kill(box.status(run)["pid"], signal.SIGKILL)
    box.run("wait", run, expect=1)
    assert records.read_text().count("signalled") == 1


def test_saving_again_and_again_does_not_put_the_kill_off(box):
    command = python_trainer(box, IGNORES_TERM + "print('ready')\nfor n in range(10**6):\n"
                             "    (out / f'model{n}.bin').write_text('x'); time.sleep(0.2)")
    run = start_ready(box, "trainer.stopGrace=1s", "--", *command)
    box.run("stop", run, timeout=50)
    assert box.status(run)["exit_code"] == 128 + signal.SIGKILL


def test_ctrl_c_stops_and_a_second_kills(box):
    command = python_trainer(box, """
        signal.signal(signal.SIGTERM, lambda *_: os.write(1, b"asked\\n"))
        idle()
    """)
    train = box.start("train", CPU, "trainer.stopGrace=1h", "--", *command)
    wait_for(lambda: "ready" in box.run("logs", expect=None).stdout)
    train.send_signal(signal.SIGINT)
    box.wait_log("train", "asked")
    assert box.status("train")["state"] == "running"
    train.send_signal(signal.SIGINT)
    assert train.wait() == 3
    assert box.status("train")["exit_code"] == 128 + signal.SIGKILL


# What `nohup runner train &` inherits in a script, where Ctrl-C reaches background commands too.
IN_BACKGROUND = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


@pytest.mark.parametrize("ignoring, typed, status", [
    ((), True, 3), (IN_BACKGROUND, True, 0), (IN_BACKGROUND, False, 3),
])
@pytest.mark.parametrize("host", [(), ("--host", ALIAS)])
def test_ctrl_c_spares_a_background_run_but_kill_does_not(site, host, ignoring, typed, status):
    box = site.box
    site.install_runner()
    command = python_trainer(box, f"os.chdir({str(box.dir)!r}); Path('began').touch(); idle()")
    command[-1] = box.dir / command[-1]
    with Terminal(box, "train", *host, CPU, "--", *command, ignoring=ignoring) as terminal:
        wait_for((box.dir / "began").exists)
        if typed:
            terminal.type("\x03")
            terminal.expect("^C")
        else:
            terminal.process.send_signal(signal.SIGINT)
        if status == 0:
            time.sleep(1)  # for a wrong stop to get to the server
            release(box)
        assert terminal.finish() == status
        assert ("stopping" in terminal.text) == (status == 3)


def test_nohup_protects_the_build_and_hides_no_signal_from_the_trainer(box):
    build = "trainer.build=kill -HUP $$; kill -INT $$; kill -QUIT $$"
    with Terminal(box, "train", CPU, build, "--", "grep", "SigIgn", "/proc/self/status",
                  ignoring=IN_BACKGROUND) as terminal:
        assert terminal.finish() == 0
    ignored = int(box.run("logs").stdout.split()[-1], 16)
    assert [number for number in IN_BACKGROUND if ignored >> (number - 1) & 1] == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_from_outside_means_stopped(box, number):
    run = start_idle(box, "restart.max=3")
    os.kill(wait_for(lambda: box.status(run)["pid"]), number)
    box.run("wait", run, expect=3)
    assert box.status(run)["attempt"] == 1


def test_ctrl_c_before_it_has_detached_stops_the_run(box):
    def interrupt_when_it_can_be_heard():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        os.kill(os.getpid(), signal.SIGINT)

    box.run("train", "--detach", CPU, "--", "sleep", "1000", expect=3,
            preexec_fn=interrupt_when_it_can_be_heard)
    assert box.status("sleep")["state"] == "stopped"


def test_a_queued_run_stops_without_starting(box):
    Gpus(box, 1).occupy(0)
    run = box.detach("--", "touch", "started")
    box.run("stop")
    assert box.status(run)["state"] == "stopped"
    assert not (box.dir / "started").exists()


def test_stop_without_a_name_needs_exactly_one_active_run(box):
    assert "no run is active" in box.run("stop", expect=2).stderr
    first, second = start_idle(box), start_idle(box)
    refusal = box.run("stop", expect=2).stderr
    assert first in refusal and second in refusal
    assert "runner stop" in box.run("rm", first, expect=1).stderr
    box.run("stop", second)
    box.run("stop")
    assert box.status(first)["state"] == "stopped"
    assert "already ended" in box.run("stop", first).stderr

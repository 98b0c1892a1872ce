"""How a run really ended, whatever its exit status says, and trainers that stand still."""

import os
import signal
import sys
import textwrap

import pytest

from support.harness import wait_for

HEAD = """
import os, pickle, signal, sys, threading, time, traceback, zipfile
OUT, ATTEMPT = os.environ["RUNNER_CHECKPOINT_DIR"], int(os.environ["ATTEMPT"])
OOM = RuntimeError("CUDA out of memory. Tried to allocate 48.00 MiB")
def save(epoch):
    with zipfile.ZipFile(f"{OUT}/epoch_{epoch}.pt", "w") as file:
        file.writestr("archive/data.pkl", pickle.dumps(epoch, 2))
def show(last, total=10, first=1):
    for epoch in range(first, last + 1):
        print(f"epoch {epoch}{f'/{total}' if total else ''} loss {1 / epoch:.4f}")
def caught(error):
    try:
        raise error
    except Exception:
        traceback.print_exc()
def hang():
    threading.Event().wait()
"""
PYTHON = f"{sys.executable} -S t.py"


def start(box, code, *settings, shell=None):
    box.write("t.py", HEAD + textwrap.dedent(code))
    command = ["sh", "-c", shell.replace("PYTHON", PYTHON)] if shell else PYTHON.split()
    return box.detach("gpu.count=0", "env.ATTEMPT=${run.attempt}", "trainer.stopGrace=2s",
                      *settings, "--", *command)


def train(box, code, *settings, shell=None):
    run = start(box, code, *settings, shell=shell)
    box.run("wait", run, expect=None)
    return box.status(run)


def notes(status):
    return " ".join(note["text"] for note in status["notes"])


@pytest.mark.parametrize("code, shell, failure", [
    ("show(2); caught(OOM); print('giving up')", None, "gpu_oom"),
    ("show(2, None); caught(OOM)", None, "gpu_oom"),
    ("show(2); caught(ValueError('bad batch'))", None, "exception"),
    ("threading.Thread(target=lambda: (show(2), 1 / 0)).start()", None, "exception"),
    ("show(2); 1 / 0", "PYTHON 2>&1 | cat", "exception"),
    ("show(2); 1 / 0", "PYTHON; echo training complete; seq -f 'line %g' 50", "exception"),
    ("show(2, None); 1 / 0", "PYTHON; echo done", "exception"),
    ("import no_such_module", "PYTHON 2>&1 | cat", "missing_module"),
    ("show(2); os.kill(os.getpid(), 9)", "PYTHON; true", "signal"),
    ("show(2); print('epoch 3/10 loss nan')", None, "nan_loss"),
])
def test_status_0_after_a_fatal_error_is_a_failure(box, code, shell, failure):
    status = train(box, code, shell=shell)
    assert (status["state"], status["failure"]) == ("failed", failure)
    assert "status 0" in status["reason"]


@pytest.mark.parametrize("code, shell, warning", [
    ("show(2); caught(OOM); show(10, first=3)", None, None),
    ("show(2, None); caught(OOM); show(3, None, 3)", "PYTHON 2>&1 | cat", None),
    ("print('Epoch 1 done'); caught(OOM); print('Epoch 2 done')", "PYTHON; true", None),
    ("show(3); print('Early stopping')", None, None),
    ("print('a handler for SIGTERM is set'); show(3, None); print('Terminated')", None, None),
    ("show(3, None); print('test error: 0.25')", None, None),
    ("print('Overwrite? [y/N] no answer, so yes'); show(10)", None, None),
    ("show(10); caught(OSError('upload failed'))", None, "upload failed"),
    ("show(10); caught(OOM)", "PYTHON 2>&1 | cat", "out of memory"),
    ("show(3, None); caught(OSError('upload failed'))", "PYTHON; true", "upload failed"),
    ("show(3); print('Early stopping'); caught(OSError('no plot'))", None, "no plot"),
    ("show(3); threading.Thread(target=os.chdir, args=['x']).start()", None, "epoch 3 of 10"),
    ("show(3)", None, "epoch 3 of 10"),
])
def test_a_healthy_run_finishes(box, code, shell, warning):
    status = train(box, code, shell=shell)
    assert (status["state"], status["failure"]) == ("finished", None)
    assert warning in notes(status) if warning else not status["notes"]


def test_a_hidden_crash_is_restarted_and_shrunk(box):
    status = train(box, """
        show(2)
        caught(OOM) if ATTEMPT == 1 else show(10, first=3)
        """, "restart.onOom=shrink", "training.persistence.batchSize=64")
    assert (status["state"], status["batch_size"]) == ("finished", 32)


def test_a_trainer_that_leaves_politely_on_an_outside_signal_is_stopped(box):
    run = start(box, """
        signal.signal(signal.SIGTERM, lambda *_: (print("Received SIGTERM: 15"), sys.exit()))
        show(2)
        hang()
        """, "restart.max=3")
    box.wait_log(run, "epoch 2")
    os.kill(wait_for(lambda: box.status(run)["pid"]), signal.SIGTERM)
    assert box.wait_state(run, "stopped", "finished")["reason"] == "got SIGTERM from outside"


@pytest.mark.parametrize("torn, state", [(3, "failed"), (2, "finished")])
def test_only_a_broken_last_save_fails_the_run(box, torn, state):
    status = train(box, f"""
        for epoch in 1, 2, 3:
            show(epoch, 3, epoch)
            save(epoch)
            if epoch == {torn}:
                os.truncate(f"{{OUT}}/epoch_{{epoch}}.pt", 60)
            time.sleep(0.02)
        """)
    assert status["state"] == state
    assert state == "finished" or "epoch_3.pt, is broken" in status["reason"]


@pytest.mark.parametrize("code, shell", [
    ("input('Overwrite the folder? ')", None),
    ("print('Continue? [y/N] ', end=''); sys.stdin.read() or sys.exit('Aborted!')", None),
    ("import getpass; getpass.getpass('Token: ')", None),
    ("print('Enter a name: ', end=''); sys.stdin.read() or sys.exit(1)", None),
    ("input('Which dataset? ')", "PYTHON 2>&1 | cat"),
])
def test_a_question_is_named_and_not_asked_again(box, code, shell):
    status = train(box, code, "restart.max=3", shell=shell)
    assert (status["failure"], len(status["attempts"])) == ("needs_input", 1)


@pytest.mark.parametrize("line, failure", [
    ("Error out of memory at line 380 in file /src/csrc/pythonInterface.cpp", "gpu_oom"),
    ("RuntimeError: Unable to find a valid cuDNN algorithm to run convolution", "gpu_oom"),
    ("DistBackendError: NCCL error, unhandled cuda error\nFailed to CUDA calloc 4096 bytes",
     "gpu_oom"),
    ("java.lang.RuntimeException: Can't allocate [DEVICE] memory: 4096", "gpu_oom"),
    ("NCCL WARN Cuda failure 2 'out of memory'\nRuntimeError: NCCL Error 1: unhandled cuda error",
     "gpu_oom"),
    ("java.lang.RuntimeException: [DEVICE] allocation failed; Error code: [2]", "gpu_oom"),
    ("memory allocation of 8589934592 bytes failed", "host_oom"),
    ("java.lang.RuntimeException: Can't allocate [HOST] memory: 4096", "host_oom"),
])
def test_libraries_words_for_being_out_of_memory(box, line, failure):
    log = box.write("a.log", f"epoch 1 loss 0.5\n{line}\n")
    assert box.json("scores", log)["failure"] == failure


RANKS = ("trainer.launcher=ranks", "trainer.ranks=2")


def test_a_rank_that_fails_with_status_0_does_not_leave_the_others_waiting(box):
    status = train(box, """
        show(1)
        print("ValueError: a bad shard") if os.environ["RANK"] == "1" else hang()
        """, *RANKS)
    assert (status["state"], status["failure"]) == ("failed", "exception")
    assert "a bad shard" in status["attempts"][0]["evidence"]


def test_a_rank_may_finish_before_the_others(box):
    status = train(box, """
        caught(ImportError("no fast kernels"))
        if os.environ["RANK"] == "0":
            time.sleep(1.5)
            show(3, None)
        """, *RANKS, shell="PYTHON; true")
    assert status["state"] == "finished"


STALL = "restart.stall=1s"


@pytest.mark.parametrize("message", ["f'network error, retry {count} in {count * 2}s'",
                                     "f'upload failed (attempt {count})'",
                                     "time.strftime('%H:%M:%S waiting for the lock')"])
def test_a_repeating_retry_is_no_progress(box, message):
    status = train(box, f"""
        show(2)
        for count in range(0 if ATTEMPT > 1 else 10 ** 6):
            print({message})
            time.sleep(0.1)
        show(10, first=3)
        """, STALL)
    assert status["state"] == "finished" and "stalled" in notes(status)


@pytest.mark.parametrize("message", ["f'indexed {count} files, 0 errors'", "'alive'"])
def test_other_output_keeps_a_trainer_alive(box, message):
    status = train(box, f"""
        show(2)
        for count in range(40):
            print({message})
            time.sleep(0.1)
        show(10, first=3)
        """, "restart.stall=3s")
    assert (status["state"], len(status["attempts"])) == ("finished", 1)


def test_a_hang_after_an_error_has_that_cause(box):
    status = train(box, """
        show(2)
        threading.Thread(target=hang).start()
        raise OOM
        """, "restart.stall=2s")
    assert (status["failure"], len(status["attempts"])) == ("gpu_oom", 1)


@pytest.mark.parametrize("saved, attempts", [(3, 1), (2, 2)])
def test_a_hang_after_the_last_save_is_not_trained_again(box, saved, attempts):
    status = train(box, f"""
        for epoch in 1, 2, 3:
            show(epoch, 3, epoch)
            if epoch <= {saved} or ATTEMPT > 1:
                save(epoch)
            time.sleep(0.2)
        ATTEMPT > 1 or hang()
        """, "restart.stall=2s")
    assert (status["state"], len(status["attempts"])) == ("finished", attempts)


def test_by_default_a_still_run_is_warned_of_and_left_alone(box):
    run = start(box, """
        show(2)
        while not os.path.exists("go"):
            print("tracker: network error, trying again")
            time.sleep(0.5)
        show(3, first=3)
        hang()
        """)
    assert "no progress for" in wait_for(lambda: box.status(run)["reason"])
    assert "no progress for" in box.run("status").stdout
    box.write("go", "")
    wait_for(lambda: not box.status(run)["reason"])
    status = box.status(run)
    assert (status["state"], len(status["attempts"])) == ("running", 1)

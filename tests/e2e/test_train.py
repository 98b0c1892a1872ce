"""Starting a run: what the trainer gets, what is recorded, and what is refused."""

import json
import os
import pty
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from support.gpus import Gpus
from support.harness import BUILD, ROOT, wait_for
from support.trainers import CPU, python_trainer, release, start_idle

SHOW_ENV = "import json; print(json.dumps(dict(os.environ)))"


def trainer_env(box, *args, **options):
    box.run("train", *args, "--", *python_trainer(box, SHOW_ENV), **options)
    return json.loads(box.run("logs").stdout)


def runs_on_disk(box):
    return sorted(path.name for path in box.store.glob("runs/*"))


def test_the_trainer_gets_its_environment(box):
    env = trainer_env(box, CPU, "training.persistence.batchSize=64", "env.GREETING=a b $HOME",
                      env={"RUNNER_RESUME_FROM": "/of/another/run"})
    assert env["RUNNER_RUN_ID"] == "train-1"
    assert env["RUNNER_BATCH_SIZE"] == "64"
    assert env["RUNNER_CHECKPOINT_DIR"] == str(box.dir / "models/train-1")
    assert env["CUDA_VISIBLE_DEVICES"] == ""
    assert env["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
    assert env["GREETING"] == "a b $HOME"
    assert env["PATH"] == f"{box.env['PATH']}:{BUILD}"
    assert "RUNNER_RESUME_FROM" not in env and "RANK" not in env
    assert "batchSize" in Path(env["RUNNER_CONFIG"]).read_text()


@pytest.mark.parametrize("occupied, mask, batch", [(False, "0,1", "64"), (True, "1", "256")])
def test_sli_takes_what_is_free(box, occupied, mask, batch):
    gpus = Gpus(box, 2)
    if occupied:
        gpus.occupy(0)
    env = trainer_env(box, ROOT / "props/sli.conf")
    assert (env["CUDA_VISIBLE_DEVICES"], env["RUNNER_BATCH_SIZE"]) == (mask, batch)
    status = box.status("sli")
    assert status["gpus"] == [int(index) for index in mask.split(",")]
    assert status["batch_size"] == int(batch)


def test_dry_run_shows_everything_and_starts_nothing(box):
    Gpus(box, 2)
    plan = box.json("train", "--dry-run", ROOT / "props/sli.conf")
    assert plan["gpus"] == [0, 1] and plan["script"] is None
    assert plan["argv"][0] == "runner-classifier"
    assert plan["env"]["CUDA_VISIBLE_DEVICES"] == "0,1"
    assert plan["env"]["ND4J_CUDA_MAX_DEVICE_CACHE"] == str(12 << 30)
    text = box.run("train", "--dry-run", ROOT / "props/sli.conf").stdout
    assert "runner-classifier --config" in text
    assert not box.store.exists() and not list(box.dir.iterdir())


def test_exit_statuses_follow_the_trainer(box):
    assert "true-1 finished" in box.run("train", CPU, "--", "true").stdout
    failed = box.run("train", CPU, "--", "sh", "-c", "echo no luck; exit 7", expect=1)
    assert "exited with status 7" in failed.stderr and "> no luck" in failed.stderr
    assert box.status("sh")["exit_code"] == 7
    box.run("wait", "true")
    box.run("wait", "true", "sh", expect=1)


@pytest.mark.parametrize("args, cause", [
    (["absent.conf"], "absent.conf"),
    (["--", "no-such-program"], "no program 'no-such-program'"),
    (["--", "./plain.txt"], "not executable"),
    (["--", "sh", "absent.sh"], "no script"),
    (["gpu.count=many", "--", "true"], "gpu.count"),
    (["trainer.dir=nowhere", "--", "true"], "no folder"),
    (["checkpoint.dir=plain.txt", "--", "true"], "not a folder"),
    (["score.pattern=(", "--", "true"], "pattern"),
    (["a=${b}", "b=${a}", "trainer.command=echo ${a}"], "${a}"),
    (["loop.conf"], "loop.conf"),
    (["plain.txt", "python", "train.py"], "goes after --"),
    (["train.py"], "goes after --"),
    (["--detatch"], "--detach"),
    ([], "trainer.command"),
])
def test_bad_input_exits_2_and_leaves_no_run(box, args, cause):
    box.write("plain.txt", "")
    box.write("loop.conf", "run.extends = loop.conf\ntrainer.command = true\n")
    assert cause in box.run("train", *args, expect=2).stderr
    assert runs_on_disk(box) == []


@pytest.mark.parametrize("setting, cure", [("trainer.ranks=2", "trainer.launcher"),
                                           ("env.CUDA_VISIBLE_DEVICES=1", "gpu.devices")])
def test_a_setting_without_effect_is_warned_about(box, setting, cure):
    assert cure in box.run("train", "--dry-run", CPU, setting, "--", "true").stderr


def test_ids_are_never_reused_and_skip_model_folders(box):
    (box.dir / "models/true-2").mkdir(parents=True)
    assert [box.detach(CPU, "--", "true") for _ in range(2)] == ["true-1", "true-3"]
    box.run("wait", "true-1", "true-3")
    box.run("rm", "true-3")
    assert box.status("true")["id"] == "true-1"
    assert box.detach(CPU, "--", "true") == "true-4"


def test_runs_started_together_get_different_ids(box):
    starts = [box.start("train", "--detach", CPU, "--", "true") for _ in range(8)]
    ids = {start.communicate()[0].strip() for start in starts}
    assert ids == {f"true-{n}" for n in range(1, 9)}


def test_detach_succeeds_however_soon_the_trainer_fails(box):
    starts = [box.start("train", "--detach", "gpu.whenAbsent=cpu", "--", "false",
                        env={"CUDA_VISIBLE_DEVICES": ""}) for _ in range(16)]
    for start in starts:
        run, said = start.communicate()
        assert start.returncode == 0 and run.startswith("false-") and "on the CPU" in said


def test_losing_the_terminal_leaves_the_run_running(box):
    master, slave = pty.openpty()
    train = box.start("train", CPU, "--", *python_trainer(box, "idle(); print('done')"),
                      stdin=slave, stdout=slave, stderr=slave, start_new_session=True)
    wait_for(lambda: "ready" in box.run("logs", expect=None).stdout)
    os.killpg(train.pid, signal.SIGHUP)
    os.close(master)
    os.close(slave)
    assert train.wait() == -signal.SIGHUP
    assert box.status("train")["state"] == "running"
    release(box)
    box.run("wait")


def test_a_run_records_its_origin_privately(box):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for args in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "first"]):
        subprocess.run(git + args, cwd=box.dir, check=True, env=box.env)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=box.dir, text=True).strip()
    box.run("train", CPU, "--", "echo", "it's here", umask=0)
    status = box.status("echo")
    assert status["git"] == {"commit": commit, "modified": False}
    assert status["argv"] == ["echo", "it's here"]
    assert status["host"] == os.uname().nodename
    for path in [Path(status["dir"]), *Path(status["dir"]).rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_setup_has_the_login_functions_and_finds_the_program_afterwards(box):
    box.write("tools/learn", '#!/bin/sh\necho "$FLAVOUR [$CUDA_VISIBLE_DEVICES] $1"\n', True)
    (box.home / ".profile").write_text("module() { PATH=$PWD/$2:$PATH; }\nexec false\n")
    (box.home / ".bashrc").write_text(
        "case $- in *i*) ;; *) return;; esac\n"
        "# >>> conda initialize >>>\nconda() { false; export FLAVOUR=$2; }\n"
        "# <<< conda initialize <<<\n")
    setup = "module load tools; conda activate mint; export CUDA_VISIBLE_DEVICES=7"
    box.run("train", CPU, f"trainer.setup={setup}", "--", "learn", "$(one word)")
    assert box.run("logs").stdout == "mint [] $(one word)\n"


@pytest.mark.parametrize("setup, program, cause", [
    ("false; true", "true", "failed with status 1 at: false"),
    ("test -e nothing && true", "true", "failed with status 1 at: its end"),
    ("exec 3>&1; exec >&3; (exec true); exec sh", "true", "place of the trainer at: exec sh"),
    ("true\nno-such-tool", "true", "trainer.setup: line 2: no-such-tool"),
    ("exit 0", "true", "called exit"),
    ("true", "no-such-program", "not on the PATH"),
])
def test_a_failed_setup_fails_the_run_without_a_retry(box, setup, program, cause):
    done = box.run("train", CPU, "restart.max=3", f"trainer.setup={setup}", "--", program, expect=1)
    assert cause in done.stderr and "runner: cannot start the trainer" not in done.stderr
    assert box.status(program)["attempt"] == 1


def test_build_runs_once_before_the_run(box):
    build = "trainer.build=echo built >> count; printf '#!/bin/sh\\n' > made; chmod +x made"
    box.run("train", CPU, build, "--dry-run", "--", "./made")
    box.run("train", CPU, build, "--", "./made")
    assert (box.dir / "count").read_text() == "built\n"
    assert "trainer.build failed" in box.run("train", CPU, "trainer.build=false", "--", "true",
                                             expect=1).stderr
    assert runs_on_disk(box) == ["made-1"]


def test_a_terminal_is_given_on_request(box):
    command = python_trainer(box, "print(sys.stdout.isatty())")
    for wanted in (False, True):
        box.run("train", CPU, f"trainer.terminal={wanted}", "--", *command)
        assert box.run("logs", "--raw").stdout == f"{wanted}\n"


def test_a_trainer_put_in_the_background_is_pointed_out(box):
    done = box.run("train", CPU, "--", "sh", "-c", "sleep 1000 &")
    assert "without `&`" in done.stderr
    assert box.processes("sleep") == []


def test_notify_reads_the_ending(box):
    box.run("train", CPU, "run.notify=sh -c 'cat > told.tmp; mv told.tmp told'", "--", "false",
            expect=1)
    wait_for((box.dir / "told").exists)
    told = json.loads((box.dir / "told").read_text())
    assert (told["id"], told["state"], told["exit_code"]) == ("false-1", "failed", 1)


@pytest.mark.parametrize("key", ["checkpoint.dir", "trainer.configFile"])
def test_one_live_run_at_a_time_uses_a_place(box, key):
    (box.dir / "alias").symlink_to(".")
    first = start_idle(box, f"{key}=shared")
    assert first in box.run("train", CPU, f"{key}=alias/shared", "--", "true", expect=2).stderr
    box.run("stop", first)
    box.run("train", CPU, f"{key}=shared", "--", "true")


def test_a_deleted_index_is_rebuilt(box):
    run = start_idle(box)
    subprocess.run(["rm", "-r", box.store / "index"], check=True)
    assert [r["id"] for r in box.json("status")["runs"]] == [run]
    box.run("train", CPU, "--", "true")
    assert [r["id"] for r in box.json("status")["runs"]] == ["true-1", run]


def test_a_report_that_cannot_be_printed_is_a_failure(box):
    box.run("train", CPU, "--", "true")
    with open("/dev/full", "w") as full:
        for command in ("wait", "stop"):
            asking = box.start(command, "--json", "true", stdout=full)
            assert "cannot write the output" in asking.communicate()[1] and asking.returncode == 1


def test_an_option_without_a_command_says_so(box):
    assert "needs a command" in box.run("--json", expect=2).stderr

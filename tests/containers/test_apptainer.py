"""A real Apptainer, as an ordinary user."""

import os
import shutil
import textwrap
from pathlib import Path

import pytest

from support.harness import wait_for
from support.images import SLOW_BELOW_SHELLS, TRAINER, busybox_root, glibc_root

PREFIX = Path(os.environ.get("RUNNER_TEST_APPTAINER", "/usr"))


@pytest.fixture
def user(host):
    """An account that exists, as Apptainer insists on."""
    if not (PREFIX / "bin/apptainer").exists():
        pytest.skip("needs Apptainer; `make test-containers` installs it")
    box = host.users[0]
    box.identity.update(user=65534, group=65534)
    for folder in (box.root, box.dir, box.home):
        shutil.chown(folder, 65534, 65534)
    box.env["PATH"] += f":{PREFIX}/bin"
    glibc_root(box.dir / "image")
    return box


def contained(script, *options):
    return ("--", "apptainer", "exec", *(options or ["--containall"]), "-B", "/usr", "image",
            "sh", "-c", textwrap.dedent(script))


def output(box, *words):
    run = box.detach(*words)
    box.run("wait", run, expect=None)
    return box.run("logs", run).stdout


def writes_of(box):
    return b"".join(path.read_bytes() for path in box.store.rglob("*.writes"))


def saved(box, run):
    return sorted(Path(c["path"]).name for c in box.json("checkpoints", run)["checkpoints"])


def test_a_contained_trainer_gets_its_mask_saves_and_resumes(user):
    run = user.detach("checkpoint.signal=USR1", "restart.max=1", *contained(TRAINER))
    user.wait_log(run, "ready")
    assert "from step 0, mask=1." in user.run("logs", run).stdout
    user.run("save", run)
    assert saved(user, run) == ["step1.ckpt"]
    user.run("stop", run)
    last = saved(user, run)[-1]
    assert last > "step1.ckpt"
    user.run("resume", "--detach", run)
    user.wait_log(run, f"from step {last[4]}, mask=1.")
    user.run("stop", "--now", run)
    wait_for(lambda: not user.processes("apptainer"))


@pytest.mark.parametrize("option", ["--cleanenv", "--containall", "--compat"])
def test_a_trainer_below_shells_gets_its_signals_and_its_time(user, option):
    run = user.detach("checkpoint.signal=USR1", "--", "apptainer", "exec", option, "-B", "/usr",
                      "image", *SLOW_BELOW_SHELLS)
    user.wait_log(run, "ready")
    user.run("stop", run)
    assert saved(user, run) == ["step1.ckpt", "step2.ckpt"]


@pytest.mark.parametrize("option", ["--cleanenv", "-C", "--compat"])
def test_variables_arrive_as_they_were_written(user, option):
    text = "a \"b\" 'c' $(echo d) `e` \\ $HOME, f"
    shown = output(user, f"env.NOTE={text}", "trainer.launcher=ranks", *contained(
        'printf "%s\\n" "$NOTE" "$RANK of $WORLD_SIZE in $RUNNER_RUN_ID"', option))
    assert f"{text}\n0 of 1 in apptainer-1\n" in shown


def test_runners_libraries_load_inside(user):
    shown = output(user, "gpu.memory=4G", *contained(
        'echo x >"$RUNNER_CHECKPOINT_DIR/note.txt"; cat /proc/$$/maps; '
        'echo cap=$RUNNER_GPU_MEMORY'))
    assert "librunner-memcap.so" in shown and f"cap={4 << 30}" in shown
    assert "not enforced" not in shown
    writes = writes_of(user)
    assert b"/note.txt" in writes and b"\0U" not in writes


def test_an_image_that_cannot_load_the_cap_is_named_before_the_start(user):
    busybox_root(user.dir / "static")
    command = ("gpu.memory=4G", "--", "apptainer", "exec", "-C", "static", "sh", "-c", "echo ran")
    assert "cannot be enforced" in user.run("train", "--dry-run", *command).stderr
    shown = output(user, *command)
    assert "gpu.memory is not enforced" in shown and "ran\n" in shown


def test_checkpoints_below_a_bind_that_changes_their_path_are_found(user):
    run = user.detach("checkpoint.signal=USR1", "restart.max=1", *contained(
        TRAINER.replace("$RUNNER_CHECKPOINT_DIR", "."), "-C", "-B", f"{user.dir}:/work", "--pwd",
        "/work"))
    user.wait_log(run, "ready")
    assert user.run("save", run).stdout.strip().endswith("step1.ckpt")
    user.run("stop", run)
    last = user.status(run)["checkpoint"]
    assert Path(last).parent == user.dir
    user.run("resume", "--detach", run)
    user.wait_log(run, f"from step {Path(last).name[4]},")
    user.run("stop", "--now", run)


def test_a_path_that_a_script_may_also_mean_on_the_host_is_not_recorded(user):
    output(user, "--", "sh", "-c",
           f"apptainer exec -C -B /usr,{user.dir}:/var image touch /var/note.txt; true")
    writes = writes_of(user)
    assert (user.dir / "note.txt").exists() and b"note.txt" not in writes and b"\0U" in writes


def test_a_bound_project_has_the_runs_own_code_and_its_data(user):
    user.write("data/set.bin", "samples")
    user.write("train.sh", "echo first $(cat data/set.bin)")
    image = user.root / "image"
    (user.dir / "image").rename(image)
    output(user, "--", "apptainer", "exec", "-C", "-B", f"/usr,{user.dir}:/work", "--pwd", "/work",
           image, "sh", "train.sh")
    user.write("train.sh", "echo second")
    user.run("rerun")
    assert "first samples\n" in user.run("logs", "apptainer-2").stdout


@pytest.mark.parametrize("launcher, observed", [
    (("sh", "-c", "cd . && singularity exec -C -B /usr image env"), True),
    (("env", "A=b", "apptainer", "exec", "-C", "-B", "/usr", "image", "env"), True),
    (("/usr/bin/python3", "-c", "import os; os.system('apptainer exec -C -B /usr image env')"),
     False)])
def test_the_mask_arrives_however_the_container_is_started(user, launcher, observed):
    assert "\nCUDA_VISIBLE_DEVICES=1\n" in "\n" + output(user, "--", *launcher)
    assert (b"\0U" not in writes_of(user)) == observed


@pytest.mark.parametrize("option", ["--env-file=variables", "--env=CUDA_VISIBLE_DEVICES=1,A=b"])
def test_the_mask_holds_beside_the_users_own_variables(user, option):
    user.write("variables", "CUDA_VISIBLE_DEVICES=0\nA=b\n")
    assert "1 b\n" in output(user, *contained("echo $CUDA_VISIBLE_DEVICES $A", "-e", option))

"""Every run keeps its code: what a snapshot holds, and that each attempt runs it."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from support.gpus import Gpus
from support.harness import wait_for
from support.recovery import weights

CPU = "gpu.count=0"
PYTHON = sys.executable
TRAIN = """
    import os, sys, model
    run = os.environ["RUNNER_RUN_ID"]
    print("model", model.NAME, open("data/near.txt").read(), open("../data/far.txt").read())
    print("cwd", os.getcwd())
    os.makedirs("out", exist_ok=True)
    open(f"out/{run}.txt", "w").write(model.NAME)
    open("results.csv", "a").write(f"{run},{model.NAME}\\n")
"""


def git(folder, *args):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c",
                    "protocol.file.allow=always", *args], cwd=folder, check=True,
                   capture_output=True, env=os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})


def commit_all(folder):
    for args in (["init"], ["add", "-A"], ["commit", "-m", "start"]):
        git(folder, *args)


@pytest.fixture
def project(box):
    """A checkout in a path with spaces, whose model.py is untracked."""
    box.write("data/far.txt", "far")
    box.dir = box.dir / "my project"
    box.write("train.py", TRAIN)
    box.write("results.csv", "run,model\n")
    box.write(".gitignore", "data/\n")
    box.write("data/near.txt", "near")
    commit_all(box.dir)
    box.write("model.py", "NAME = 'first'")
    return box


@pytest.fixture
def busy(box):
    """The only GPU, taken until `vacate(0)`."""
    gpus = Gpus(box, 1)
    gpus.occupy(0)
    return gpus


def log(box, run):
    return box.run("logs", run).stdout


def preview(box, *args, **options):
    code = box.json("train", "--dry-run", CPU, *args, "--", "true", **options)["code"]
    return set(code["files"]), {left["path"]: left["why"] for left in code["left_out"]}


def stored(box):
    return sorted(path.name for path in (box.store / "code" / "stored").glob("*"))


def test_queued_runs_each_run_their_own_code_on_the_projects_data(project, busy):
    first = project.detach("--", PYTHON, "train.py")
    project.write("model.py", "NAME = 'second'")
    second = project.detach("--", PYTHON, project.dir / "train.py")
    project.write("model.py", "half an edit (")
    busy.vacate(0)
    for run, name in ((first, "first"), (second, "second")):
        project.run("wait", run)
        assert f"model {name} near far" in log(project, run)
        assert (project.dir / "out" / f"{run}.txt").read_text() == name
        assert str(project.dir / "out" / f"{run}.txt") in project.run("files", "--json", run).stdout
    assert (project.dir / "results.csv").read_text().split() == [
        "run,model", f"{first},first", f"{second},second"]
    assert (project.dir / "model.py").read_text() == "half an edit ("
    assert not (project.dir / ".runner-frozen").exists()
    assert project.status(first)["code"] != project.status(second)["code"]


def test_unchanged_code_runs_in_the_project_and_is_stored_once(project):
    project.run("train", CPU, "--", PYTHON, "train.py")
    once = stored(project)
    project.run("rerun")
    assert f"cwd {project.dir}\n" in log(project, "train-2")
    assert stored(project) == once
    assert project.status("train-2")["workdir"] == str(project.dir)


def test_a_restart_runs_the_same_code_and_resume_takes_todays(box):
    box.write("train.sh", """
        . ./lib.sh
        echo "attempt with $NAME"
        until [ -e go ]; do sleep 0.02; done
        exit 1
    """)
    box.write("lib.sh", "NAME=old")
    run = box.detach(CPU, "restart.max=1", "--", "sh", "train.sh")
    box.wait_log(run, "attempt with old")
    box.write("lib.sh", "NAME=new")
    box.write("go", "")
    box.run("wait", run, expect=1)
    before = box.status(run)["code"]
    box.run("resume", "--same-code", run, expect=1)
    assert "new" not in log(box, run) and box.status(run)["code"] == before
    assert "lib.sh" in box.run("resume", run, expect=1).stderr
    assert log(box, run).count("attempt with old") == 4 and "attempt with new" in log(box, run)
    assert box.status(run)["code"] != before


def test_every_trial_runs_the_sweeps_code(project, busy):
    sweep = project.run("sweep", "-d", "sweep.vary.x=1,2,3", "--", PYTHON, "train.py",
                        "${x}").stdout.strip()
    project.write("model.py", "NAME = 'later'")
    busy.vacate(0)
    project.run("wait", sweep, expect=None)
    assert [path.read_text() for path in (project.dir / "out").iterdir()] == ["first"] * 3


def test_without_freezing_a_run_takes_the_files_as_they_are(project, busy):
    run = project.detach("code.freeze=false", "--", PYTHON, "train.py")
    project.write("model.py", "NAME = 'later'")
    busy.vacate(0)
    project.run("wait", run)
    assert "model later" in log(project, run) and project.status(run)["code"] is None


def test_rerun_needs_no_source(project):
    project.run("train", CPU, "--", PYTHON, "train.py")
    for name in ("train.py", "model.py"):
        (project.dir / name).unlink()
    project.run("rerun", "train-1")
    assert "model first near far" in log(project, "train-2")
    assert not (project.dir / "train.py").exists()
    assert "no script" in project.run("rerun", "--new-code", "train-1", expect=2).stderr


@pytest.mark.parametrize("in_git", [True, False])
def test_a_snapshot_holds_code_and_says_what_it_left_out(box, in_git):
    code = {"train.py", "pkg/__init__.py", "models/net.py", "conf/base.yaml", ".gitignore"}
    for name in code | {".env", "token.txt", "data/x.txt", "venv/pyvenv.cfg", "venv/lib/a.py",
                        "model.pt", "wandb/run/code.py"}:
        box.write(name, "token.txt\n")
    box.write("vocabulary.json", "x" * (2 << 20))
    box.write("STOP", "")
    if in_git:
        git(box.dir, "init")
    files, left_out = preview(box)
    assert files == code
    assert left_out == {".env": "secret", "token.txt": "ignored by git", "data/": "data",
                        "venv/": "environment", "model.pt": "data", "wandb/": "output",
                        "vocabulary.json": "large", "STOP": "empty"}
    assert "left out: venv/ (environment)" in box.run("train", "--dry-run", CPU, "--",
                                                      "true").stdout
    assert not box.store.exists()
    assert preview(box, "env.PYTHONPATH=pkg:../lib")[1].keys() - left_out == {str(box.root / "lib")}
    files, _ = preview(box, "code.include=*.json", "code.exclude=conf")
    assert files == code - {"conf/base.yaml"} | {"vocabulary.json"}


def test_submodules_are_kept(box):
    library = box.root / "library"
    library.mkdir()
    (library / "layers.py").write_text("")
    commit_all(library)
    git(box.dir, "init")
    git(box.dir, "submodule", "add", library, "third")
    assert "third/layers.py" in preview(box)[0]


def test_in_a_home_folder_little_is_kept_and_that_is_said(box):
    box.dir = box.home
    for name in ("train.sh", ".ssh/config", "thesis/notes.py", "letter.txt"):
        box.write(name, "")
    shell = box.home / "tools" / "bin" / "sh"
    box.write("tools/bin/helper.py", "")
    shell.symlink_to("/bin/sh")
    assert box.json("train", "--dry-run", CPU, "--", shell)["code"]["files"] == ["train.sh"]
    said = box.run("train", CPU, "--", "sh", "train.sh").stderr
    assert "no project's folder" in said and preview(box)[0] == {"train.sh"}


def test_snapshots_are_private_and_rm_frees_what_no_run_needs(project):
    project.run("train", CPU, "--", PYTHON, "train.py")
    project.run("rerun")
    shared = stored(project)
    project.write("model.py", "NAME = 'second'")
    project.run("train", CPU, "--", PYTHON, "train.py")
    for path in [project.store / "code", *(project.store / "code").rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
    project.run("rm", "train-1", "train-3")
    assert stored(project) == shared
    project.run("rerun", "train-2")
    assert "model first" in log(project, "train-4")
    project.run("rm", "--state", "finished")
    assert stored(project) == []


def test_trials_with_folders_of_their_own_save_to_one_name_side_by_side(box):
    box.write("data/set.txt", "samples")
    box.write("model.pt", "the user's own")
    box.write("train.py", """
        import os, sys, time, zipfile
        loss, meeting = sys.argv[1:]
        assert open("data/set.txt").read() == "samples"
        open(f"{meeting}/{loss}", "w")
        while len(os.listdir(meeting)) < 3:
            time.sleep(0.02)
        print("epoch 1 val_loss", loss)
        with zipfile.ZipFile("model.pt", "w") as model:
            model.writestr("model/data.pkl", loss)
    """)
    (box.root / "meeting").mkdir()
    box.run("sweep", CPU, "trainer.workspace=own", "sweep.parallel=3", "sweep.vary.x=0.5,0.25,0.75",
            "--", PYTHON, "train.py", "${x}", box.root / "meeting")
    said = box.run("pull", "--best", "--run", "train-1", "won/").stdout
    assert said.startswith("runner-work/train-1-2/.../model.pt -> won/model.pt")
    assert b"0.25" in (box.dir / "won" / "model.pt").read_bytes()
    assert (box.dir / "model.pt").read_text() == "the user's own"


def test_what_a_trainer_writes_in_frozen_code_reaches_the_project_meanwhile(box, busy):
    box.write("stats.json", "[]")
    box.write("train.sh", """
        . ./lib.sh
        mkdir saves
        printf '\\002\\0\\0\\0\\0\\0\\0\\0{}' > saves/new
        mv saves/new saves/last.safetensors
        echo "[$NAME]" > stats.json
        until [ -e go ]; do sleep 0.02; done
    """)
    box.write("lib.sh", "NAME=1")
    run = box.detach("--", "sh", "train.sh")
    box.write("lib.sh", "NAME=2")
    busy.vacate(0)
    saved = box.dir / "saves" / "last.safetensors"
    wait_for(lambda: box.status(run)["checkpoint"] == str(saved))
    box.write("go", "")
    box.run("wait", run)
    assert saved.exists() and (box.dir / "stats.json").read_text() == "[1]\n"


def test_an_output_that_looks_like_a_config_is_written_in_the_project(box, busy):
    box.write("seen.yaml", "- 0\n")
    box.write("train.sh", "echo - 1 >> seen.yaml")
    runs = [box.detach("--", "sh", "train.sh") for _ in range(3)]
    busy.vacate(0)
    box.run("wait", *runs)
    assert (box.dir / "seen.yaml").read_text() == "- 0\n" + "- 1\n" * 3


def test_rm_is_safe_beside_runs_being_made(project):
    for number in range(8):
        project.write("model.py", f"NAME = 'v{number}'")
        done = project.json("train", CPU, "--", "true")["runs"][0]["id"]
        remover = project.start("rm", done)
        made = project.json("train", CPU, "--", PYTHON, "train.py")["runs"][0]["id"]
        assert remover.communicate()[1] == ""
        project.write("model.py", "gone")
        project.run("rerun", made)
        assert f"model v{number}" in project.run("logs").stdout


def test_trials_that_save_over_each_other_are_told_the_cure(box):
    (box.root / "weights").write_bytes(weights("any"))
    said = box.run("sweep", CPU, "sweep.parallel=1", "sweep.vary.x=1,2", "--", "sh", "-c",
                   "echo epoch 1 loss ${x}; cat ../weights > model.safetensors").stderr
    assert "trainer.workspace = own" in said


def test_edits_while_the_trainer_runs_in_the_project_are_admitted(box):
    for name in ("lib.sh", "reverted.sh", "read.yaml", "unread.yaml", "written.yaml"):
        box.write(name, "# first\n")
    run = box.detach(CPU, "--", "sh", "-c", """
        sleep 0.3; echo ready
        until [ -e go ]; do sleep 0.02; done
        sleep 0.05; cat read.yaml > written.yaml""")
    box.wait_log(run, "ready")
    for name in ("lib.sh", "reverted.sh", "read.yaml", "unread.yaml"):
        box.write(name, "# second\n")
    box.write("reverted.sh", "# first\n")
    box.write("go", "")
    box.run("wait", run)
    said = " ".join(box.run("status", run).stdout.split())
    assert "read.yaml changed while attempt 1 ran in the project, and it read the new" in said
    assert "lib.sh, reverted.sh changed while attempt 1" in said
    assert "unread.yaml" not in said and "written.yaml changed" not in said


def test_rerun_names_the_commit_of_the_code_that_it_runs(project):
    def commit(run):
        return project.status(run)["git"]["commit"]
    project.run("train", CPU, "--", PYTHON, "train.py")
    project.run("sweep", CPU, "run.name=many", "sweep.vary.x=1,2", "--", "echo", "${x}")
    commit_all(project.dir)
    project.run("rerun", "train-1")
    project.run("rerun", "--new-code", "train-1")
    project.run("rerun", "many-1")
    assert commit("train-1") == commit("train-2") == commit("many-2-1") != commit("train-3")


@pytest.mark.parametrize("name", ["model.safetensors", "model.safetensors.tmp"])
def test_a_file_that_two_trials_had_open_at_once_is_not_passed_off_as_the_winners(box, name):
    """The winner opens it last, and the loser writes last."""
    for loss in ("0.25", "0.5"):
        (box.root / loss).write_bytes(weights(loss))
    box.write("train.sh", f"""
        await() {{ until [ -e "../$1" ]; do sleep 0.02; done; }}
        echo "epoch 1 val_loss $1"
        [ "$1" = 0.5 ] || await opened
        exec 3> {name}
        touch ../opened
        [ "$1" = 0.25 ] || await written
        cat "../$1" >&3
        exec 3>&-
        touch ../written "../done$1"
        await done0.5
        [ "$1" = 0.5 ] || [ -e model.safetensors ] || mv {name} model.safetensors
    """)
    said = box.run("sweep", CPU, "sweep.parallel=2", "sweep.vary.x=0.5,0.25", "--", "sh",
                   "train.sh", "${x}").stderr
    assert "saved over the model of train-1-2" in said
    assert "workspace" in box.run("pull", "--best", "--run", "train-1-2", "won/", expect=1).stderr
    box.run("pull", "--best", "--run", "train-1", "won/")
    assert (box.dir / "won" / "model.safetensors").read_bytes() == weights("0.25")
    assert [trial["id"] for trial in box.json("status", "train-1")["runs"]] == [
        "train-1-3", "train-1-1"]


def test_trials_get_folders_of_their_own_once_two_have_saved_to_one_name(box):
    for loss in "123":
        (box.root / loss).write_bytes(weights(loss))
    box.write("train.sh", """
        await() { until [ -e "../$1" ]; do sleep 0.02; done; }
        [ "$1" != 2 ] || await go
        echo "epoch 1 val_loss $1"
        cat "../$1" > model.safetensors
        await end
    """)
    box.run("sweep", "--detach", CPU, "sweep.parallel=2", "sweep.vary.x=3,2,1", "--", "sh",
            "train.sh", "${x}")
    wait_for(lambda: [bool(trial["checkpoint"]) for trial in box.json("status", "train-1")["runs"]
                      if trial["state"] == "running"] == [True, False])
    (box.root / "go").touch()
    wait_for(lambda: "to come" in box.run("status", "train-1").stdout)
    (box.root / "end").touch()
    box.run("wait", "train-1")
    assert "runner-work" in box.status("train-1-3")["workdir"]
    box.run("pull", "--best", "--run", "train-1", "won/")
    assert (box.dir / "won" / "model.safetensors").read_bytes() == weights("1")


def test_modules_added_later_are_not_picked_up(box, busy):
    box.write(".gitignore", "version.py")
    for name in ("nets/__init__.py", "nets/old.py", "nets/version.py"):
        box.write(name, "")
    box.write("util.py", "NAME = 'kept'")
    box.write("train.py", """
        import pkgutil, nets, util
        print(util.NAME, *(module.name for module in pkgutil.iter_modules(nets.__path__)))
    """)
    run = box.detach("--", PYTHON, "train.py")
    added = [box.write(name, "half an edit (")
             for name in ("nets/new.py", "nets/more/__init__.py", "util/__init__.py")]
    busy.vacate(0)
    box.run("wait", run)
    assert log(box, run) == "kept old version\n" and all(path.exists() for path in added)


def test_an_own_folder_takes_what_is_written_below_it(box):
    for name in ("trained/model.pt", "trained/sub/losses.csv", "data/set.txt"):
        box.write(name, "before\n")
    run = box.json("train", CPU, "trainer.workspace=own", "--", "sh", "-c",
                   "cat data/set.txt > trained/new; echo mine > trained/model.pt;"
                   "echo more >> trained/sub/losses.csv")["runs"][0]

    def held(top):
        return {path.name: path.read_text() for path in Path(top).glob("trained/**/*")
                if path.is_file()}
    assert held(box.dir) == {"model.pt": "before\n", "losses.csv": "before\n"}
    assert held(run["workdir"]) == {"new": "before\n", "model.pt": "mine\n",
                                    "losses.csv": "before\nmore\n"}
    box.run("train", CPU, "trainer.workspace=own", "--", "true")
    box.run("rm", "sh-1", "true-1")
    assert sorted(path.name for path in (box.dir / "runner-work").iterdir()) == [".gitignore",
                                                                                 "sh-1"]


@pytest.mark.parametrize("workspace", ["project", "own"])
def test_a_walk_finds_data_that_has_a_script_beside_it(box, workspace):
    for name in ["corpus/prepare.py", *(f"corpus/train/{number}.wav" for number in range(300))]:
        box.write(name, "")
    box.write("train.py", "import os; print(sum(len(files) for *_, files in os.walk('corpus')))")
    box.run("train", CPU, f"trainer.workspace={workspace}", "--", PYTHON, "train.py")
    box.write("train.py", "edited")
    box.run("rerun")
    assert [log(box, run) for run in ("train-1", "train-2")] == ["301\n"] * 2


def test_a_walk_from_the_project_finds_its_data(box):
    box.write("walk.py", """
        import os, pathlib, shutil, subprocess, tempfile
        for topdown in True, False:
            print([f"{root}/{name}" for root, _, names in os.walk(".", topdown) for name in names
                   if name.endswith(".jpg")])
        print([str(path) for path in pathlib.Path(".").rglob("*.jpg")])
        print(subprocess.getoutput("find data more -type f -name '*.jpg'"))
        for steps in os.walk(b"."), os.fwalk("."), os.fwalk("data"):
            print([step[0] for step in steps if "1.jpg" in map(os.fsdecode, step[2])])
        print(sorted((entry.name, entry.is_symlink(), entry.is_file(follow_symlinks=False))
                     for entry in os.scandir() if entry.name in ("data", "more", "all.npz")))
        with tempfile.TemporaryDirectory() as other:
            shutil.copytree(".", f"{other}/all", ignore=shutil.ignore_patterns("loop"))
            print(os.listdir(f"{other}/all/data/cats"))
        """)
    (box.dir / "data" / "cats").mkdir(parents=True)
    (box.dir / "data" / "cats" / "1.jpg").touch()
    (box.dir / "data" / "loop").symlink_to(".")
    (box.dir / "more").symlink_to(box.dir / "data" / "cats")
    box.write("all.npz", "samples")
    for workspace in "project", "own":
        box.run("train", CPU, f"trainer.workspace={workspace}", "--", PYTHON, "walk.py")
    box.write("walk.py", "edited")
    box.run("rerun", "walk-1")
    assert "cats/1.jpg" in box.run("logs", "walk-1").stdout
    assert log(box, "walk-3") == log(box, "walk-2") == log(box, "walk-1")

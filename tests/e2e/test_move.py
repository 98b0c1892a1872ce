"""`runner move`, between real SSH hosts."""

import os
import re
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

from support.gpus import Gpus
from support.harness import RUNNER, wait_for
from support.moves import CONFIG, NUMBERED, TRAINER, Hosts, survives, weights_of

IN_PLACE = """save() {
    mkdir -p out; weights $history > out/last.pt
    [ -e metrics.csv ] || echo epoch,val_acc > metrics.csv; echo $e,0.$e >> metrics.csv
}"""
FOLDERS = """save() {
    d=$RUNNER_CHECKPOINT_DIR; mkdir $d/checkpoint-$e
    weights $history > $d/checkpoint-$e/model.safetensors
    echo '{}' > $d/checkpoint-$e/trainer_state.json
    echo $d/checkpoint-$e > $d/latest; ln -sfn checkpoint-$e $d/last; echo lr=1 > $d/args.txt
}
set -- $([ -e $RUNNER_CHECKPOINT_DIR/latest ] && echo $(cat $RUNNER_CHECKPOINT_DIR/latest)/model.*)
"""


@pytest.fixture
def hosts(box):
    with closing(Hosts(box)) as made:
        yield made


def epochs(host, run):
    return [int(e) for e in re.findall(r"^epoch (\d)", host.run("logs", run).stdout, re.M)]


def test_code_checkpoints_and_history_arrive_and_the_source_keeps_all(hosts):
    atlas, uni = hosts.atlas, hosts.uni
    hosts.train("run.tags=a,b", "run.note=mine")
    before = atlas.files()
    (atlas.project / "train.sh").write_text("exit 9")
    assert hosts.move().stdout == "uni:job-1\n"
    assert {p.name for p in uni.project.glob("models/job-1/*.bin")} == {"model2.bin", "model3.bin"}
    hosts.finish(uni, "job-1")
    status = uni.status("job-1")
    assert (status["attempt"], status["tags"], status["note"]) == (2, ["a", "b"], "mine")
    assert (status["code"], status["best"]["value"]) == (atlas.status("job-1")["code"], 1.2)
    assert status["best"]["checkpoint"] == str(uni.project / "models/job-1/model2.bin")
    assert epochs(uni, "job-1") == [1, 2, 3, 4, 5, 6]
    assert (atlas.status("job-1")["state"], atlas.status("job-1")["reason"]) == (
        "stopped", "moved to uni:job-1")
    assert atlas.files() == before | {"train.sh": b"exit 9"}
    assert hosts.move().stdout == "uni:job-1\n" and uni.status("job-1")["attempt"] == 2
    uni.run("rm", "--checkpoints", "job-1")
    assert not list(uni.project.rglob("*.bin"))


def test_a_run_that_has_moved_is_resumed_or_moved_again_only_by_force(hosts):
    hosts.train()
    hosts.move()
    assert "moved to uni:job-1" in hosts.atlas.run("resume", expect=1).stderr
    assert "moved to uni:job-1" in hosts.move(to="local", expect=1).stderr
    hosts.uni.run("stop", "job-1")
    hosts.atlas.run("resume", "--force", "-d")
    assert hosts.move().stdout == "uni:job-2\n"
    hosts.finish(hosts.uni, "job-2")


def test_there_and_back_with_one_folder_and_a_score_file(hosts):
    atlas, uni = hosts.atlas, hosts.uni
    hosts.train(saving=IN_PLACE)
    hosts.move()
    hosts.reach(uni, "job-1", 5)
    assert hosts.move("uni:job-1", "atlas").stdout == "atlas:job-2\n"
    hosts.finish(atlas, "job-2")
    assert weights_of(atlas.project / ".runner/before-job-2/out/last.pt") == "123"
    assert epochs(atlas, "job-2") == [1, 2, 3, 4, 5, 6]
    table = atlas.run("scores", "job-2", "--csv").stdout
    assert all(f"0.{e}" in table for e in range(1, 7)) and "val_acc" in table
    assert atlas.status("job-2")["workdir"] == str(atlas.project)


def test_an_earlier_save_of_the_same_size_and_second_is_set_aside(hosts):
    hosts.train(saving="""save() {
        mkdir -p out; weights $history > out/last.pt; touch -d @%d.$e out/last.pt
    }""" % (time.time() + 3600))
    hosts.move()
    hosts.reach(hosts.uni, "job-1", 5)
    assert hosts.move("uni:job-1", "atlas").stdout == "atlas:job-2\n"
    assert weights_of(hosts.atlas.project / ".runner/before-job-2/out/last.pt") == "123"
    hosts.finish(hosts.atlas, "job-2")


def test_folders_and_what_points_at_them_follow_a_new_id(hosts):
    uni = hosts.uni
    uni.run("train", "run.name=job", "gpu.count=0", "--", "true")
    hosts.train("trainer.resumeArgs=", "restart.max=1", saving=FOLDERS)
    assert hosts.move().stdout == "uni:job-2\n"
    models = uni.project / "models/job-2"
    assert (models / "latest").read_text() == f"{models}/checkpoint-3\n"
    assert os.readlink(models / "last") == "checkpoint-3" and (models / "args.txt").exists()
    hosts.finish(uni, "job-2")
    assert epochs(uni, "job-2") == [1, 2, 3, 4, 5, 6]


def test_each_host_has_its_own_settings_and_users_text_stays_text(hosts):
    text = "a 'b' \"c\" $(touch pwned) `touch pwned`; *"
    folder = hosts.uni.home / "my $(touch pwned) 'dir'"
    defaults = hosts.atlas.home / ".config/runner/defaults.properties"
    defaults.parent.mkdir(parents=True)
    defaults.write_text("trainer.setup = export SITE=atlas\nenv.PLACE = here\n")
    hosts.train(f"env.TEXT={text}", f"run.note={text}",
                saving=f'echo "site=$SITE$PLACE $TEXT $MORE"; {NUMBERED}',
                config=f"{CONFIG}\non.uni.remote.dir = {folder}\non.uni.checkpoint.dir = ~/a b")
    hosts.move("atlas:job-1", "uni", f"env.MORE={text}")
    hosts.finish(hosts.uni, "job-1")
    status = hosts.uni.status("job-1")
    assert (status["workdir"], status["note"]) == (str(folder), text)
    assert status["checkpoint"] == str(hosts.uni.home / "a b/model6.bin")
    assert f"site= {text} {text}\n" in hosts.uni.run("logs", "job-1").stdout
    assert not list(hosts.box.root.rglob("pwned"))


def test_from_this_machine_and_back_to_it(hosts):
    box = hosts.box
    box.write("train.sh", NUMBERED + TRAINER)
    box.write("job.conf", CONFIG)
    box.detach("job.conf")
    hosts.reach(box, "job-1", 2)
    assert hosts.move("job", "uni", "remote.dir=nn").stdout == "uni:job-1\n"
    hosts.reach(hosts.uni, "job-1", 4)
    moved = box.json("move", "job-1", "--host", "uni", "--to", "local", start_new_session=True)
    assert (moved["id"], moved["remote"], moved["from"]) == ("job-2", None, "uni:job-1")
    box.run("stop", "job-2")
    box.write("train.sh", "echo mended\n" + NUMBERED + TRAINER)
    assert "train.sh" in box.run("resume", "-d", "job-2").stderr
    hosts.finish(box, "job-2")


def test_a_run_in_a_subfolder_keeps_its_place_in_the_project(hosts):
    box = hosts.box
    subprocess.run(["git", "init", "-q", box.dir], check=True)
    box.write("lib.sh", IN_PLACE + "\n")
    box.write("lm/train.sh", ". ../lib.sh" + TRAINER)
    box.write("job.conf", f"{CONFIG}trainer.dir = lm\nremote.dir = a/new")
    hosts.site.run("train", "-d", "job.conf", "--host", "atlas")
    hosts.reach(hosts.atlas, "job-1", 3)
    hosts.move("atlas:job-1", "uni", "remote.dir=x/y")
    hosts.finish(hosts.uni, "job-1")
    assert hosts.uni.status("job-1")["checkpoint"] == str(hosts.uni.home / "x/y/lm/out/last.pt")


@pytest.mark.parametrize("settings, saving", [
    (["trainer.workspace=own"], IN_PLACE),
    (["trainer.observe=false", "code.freeze=false"], NUMBERED),
    (["checkpoint.dir=${run.dir}/saved"], NUMBERED),
    ([], 'save() { mkdir -p ~/away; weights $history > ~/away/model$e.bin; }'),
], ids=["own_folder", "unobserved", "in_the_runs_folder", "outside"])
def test_checkpoints_travel_from_wherever_they_are(hosts, settings, saving):
    hosts.train(*settings, saving=saving, until=5)
    (hosts.uni.project / "train.sh").write_text(saving + TRAINER)
    hosts.move()
    hosts.finish(hosts.uni, "job-1")
    assert epochs(hosts.uni, "job-1") == [1, 2, 3, 4, 5, 6]
    for host in (hosts.atlas, hosts.uni):
        host.run("pull", "--best", "--run", "job-1", "best.bin")
    assert hosts.uni.files()["best.bin"] == hosts.atlas.files()["best.bin"]


def test_a_trainer_that_saves_only_when_asked_loses_nothing(hosts):
    saving = """save() { : > "$TEST_BOX/at$e"; }
                trap 'weights $history > "$RUNNER_CHECKPOINT_DIR/model${#history}.bin"' USR1"""
    hosts.train("checkpoint.signal=USR1", saving=saving, until=0)
    hosts.allow(3)
    wait_for((hosts.box.root / "at3").exists)
    hosts.move()
    hosts.allow(6)
    hosts.uni.run("wait", "job-1")
    assert epochs(hosts.uni, "job-1") == [1, 2, 3, 4, 5, 6]


def test_it_waits_in_the_queue_of_a_busy_host(hosts):
    hosts.train()
    gpus = Gpus(hosts.box, 1)
    hosts.uni.server.env |= {k: v for k, v in hosts.box.env.items() if "NVML" in k or "LD_" in k}
    gpus.occupy(0)
    hosts.move("atlas:job-1", "uni", "gpu.count=1")
    assert hosts.uni.status("job-1")["state"] == "queued"
    assert hosts.move("uni:job-1", "atlas", "gpu.count=0").stdout == "atlas:job-2\n"
    hosts.finish(hosts.atlas, "job-2")


def test_hosts_that_share_a_home_never_remove_each_others_checkpoints(hosts):
    atlas, uni = hosts.atlas, hosts.uni
    uni.server.env["RUNNER_HOME"] = atlas.server.env["RUNNER_HOME"]
    hosts.train("checkpoint.dir=out")
    assert hosts.move("atlas:job-1", "uni", f"remote.dir={atlas.project}").stdout == "uni:job-2\n"
    atlas.run("rm", "--checkpoints", "job-1")
    assert sorted(p.name for p in atlas.project.glob("out/*.bin")) == ["model2.bin", "model3.bin"]
    hosts.finish(uni, "job-2")


def assert_refused(hosts, complaint, *words, expect=1):
    before = hosts.uni.files()
    assert complaint in hosts.move("atlas:job-1", "uni", *words, expect=expect).stderr
    status = hosts.atlas.status("job-1")
    assert (status["state"], status["attempt"]) == ("running", 1)
    assert not hosts.uni.runs() and hosts.uni.files() == before


def test_the_target_is_checked_before_anything_stops(hosts):
    uni = hosts.uni
    (hosts.atlas.project / "data").mkdir()
    (hosts.atlas.project / "data/set.npy").write_text("data")
    hosts.train("code.exclude=data", saving=f"cat data/set.npy >/dev/null; {NUMBERED}")
    assert_refused(hosts, "nn/data/set.npy")
    (uni.project / "data").symlink_to(hosts.atlas.project / "data")
    assert_refused(hosts, "no program 'nothing'", "trainer.command=nothing", expect=2)
    assert_refused(hosts, "GPU", "gpu.count=99", expect=None)
    assert_refused(hosts, "qsub", "cluster.scheduler=openpbs", expect=None)
    (uni.project / "out").mkdir()
    (uni.project / "out/model9.bin").write_text("another training's")
    assert_refused(hosts, "model9.bin", "checkpoint.dir=out")
    assert_refused(hosts, "would go on in", "--dry-run", expect=0)
    uni.program.unlink()
    assert "--install" in hosts.move(expect=1).stderr
    assert hosts.atlas.status("job-1")["state"] == "running"


@pytest.mark.parametrize("settings, until, complaint", [
    ([], 0, "no good checkpoint"),
    (["trainer.resumeArgs="], 1, "would start afresh"),
    (["trainer.resumeArgs=", "restart.max=0"], 1, "would start afresh"),
])
def test_a_run_that_could_not_resume_is_left_alone(hosts, settings, until, complaint):
    hosts.train(*settings, until=until)
    assert_refused(hosts, complaint)


def test_a_users_files_on_the_target_are_never_replaced(hosts):
    uni = hosts.uni
    hosts.train(saving=IN_PLACE)
    (uni.project / "out").mkdir()
    for name in ("out/last.pt", "metrics.csv", "train.sh"):
        (uni.project / name).write_text("the user's")
    assert_refused(hosts, "out/last.pt is in the way")
    (uni.project / "out/last.pt").unlink()
    hosts.move()
    assert {uni.files()[name] for name in ("metrics.csv", "train.sh")} == {b"the user's"}
    assert "val_acc" in uni.run("scores", "job-1").stdout


def test_a_checkpoint_that_has_rotted_does_not_travel(hosts):
    hosts.train()
    hosts.atlas.run("stop", "job-1")
    hosts.atlas.run("resume", "-d", "job-1")
    wait_for(lambda: hosts.atlas.status("job-1")["attempt"] == 2)
    path = Path(hosts.atlas.status("job-1")["checkpoint"])
    times = path.stat()
    path.write_bytes(path.read_bytes().replace(b"123", b"999"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "has changed since it was written" in hosts.move(expect=1).stderr
    assert not hosts.uni.runs()


def test_a_large_checkpoint_goes_on_from_where_the_link_was_cut(hosts):
    size = 40 << 20
    hosts.train(saving=f"""{NUMBERED}
        [ -n "$1" ] || head -c {size} /dev/urandom > $RUNNER_CHECKPOINT_DIR/vocabulary.txt""")
    hosts.atlas.relay.cuts = [size * 3 // 4]
    hosts.move()
    assert size < hosts.atlas.relay.downstream < size * 3 // 2
    name = "models/job-1/vocabulary.txt"
    assert hosts.uni.files()[name] == hosts.atlas.files()[name]


@pytest.mark.parametrize("name", ["checkpoints/../../../x", "/../x", "attempts/../run.json"])
def test_names_from_another_host_stay_in_their_folders(hosts, name):
    hosts.train()
    rewrite = """if True:
        import sys
        for line in sys.stdin.buffer:
            lengths = [int(word) for word in line.split()]
            head, body = (sys.stdin.buffer.read(length) for length in lengths)
            head = head.replace(b"checkpoints/model3.bin", sys.argv[1].encode())
            sys.stdout.buffer.write(b"%d %d\\n" % (len(head), len(body)) + head + body)
            sys.stdout.flush()"""
    hosts.atlas.program.unlink()
    hosts.atlas.program.write_text(
        f"#!/bin/sh\n[ $1 = __serve ] || exec {RUNNER} \"$@\"\n"
        f"{RUNNER} \"$@\" | /usr/bin/python3 -c '{rewrite}' {name}\n")
    hosts.atlas.program.chmod(0o755)
    assert_refused(hosts, "outside the run's folders")
    assert not subprocess.run(["find", hosts.box.root, "-name", "x"], capture_output=True).stdout


@pytest.mark.parametrize("where, mode, step", [
    ("atlas", "full", 1), ("uni", "full", 40), ("uni", "die", 90), ("link", "kill", 30)])
def test_the_same_command_finishes_a_move_that_was_cut_short(where, mode, step):
    """tests/endurance has every step."""
    assert survives(where, mode, step, resumes_first=True)

"""Runs that wait for others: run.after, ${after.best} and ${after.checkpoint}."""

from pathlib import Path

import pytest

from support.gpus import Gpus
from support.harness import wait_for
from support.recovery import Scripted, content, weights

CPU = "gpu.count=0"
SHOW = ("--", "sh", "-c", 'for f; do tail -c 200 "$f" | xargs echo got; done', "sh",
        "${after.best}", "${after.checkpoint}")
GATED = """
    await_gate() { until [ -e ../go ]; do sleep 0.02; done; }
    report 1 0.9 0.2; save model1.bin; hashed model1.bin
    report 2 0.8 0.5; save model2.bin; hashed model2.bin
    await_gate
    exit $(cat ../go)
"""


def release(box, status=0):
    box.write("go.new", str(status)).rename(box.dir / "go")


def test_a_run_waits_without_a_gpu_and_gets_the_checkpoints(box):
    Gpus(box, 2)
    Scripted(box, GATED, gpu_count=1)
    box.detach("job.conf")
    child = box.detach("run.after=job", "gpu.count=2", "gpu.whenBusy=fail", *SHOW)
    assert box.status(child)["reason"] == "waiting for job-1 to finish"
    assert box.json("gpus")["queue"] == []
    box.run("train", "--", "true")
    release(box)
    box.run("wait", child)
    assert box.run("logs", child).stdout == "got model1.bin\ngot model2.bin\n"
    box.run("rerun", child)
    assert box.run("logs").stdout == "got model1.bin\ngot model2.bin\n"


@pytest.mark.parametrize("ending", ["failed", "stopped"])
def test_a_chain_ends_where_a_run_does_not_finish(box, ending):
    Scripted(box, GATED, "report 3 0.1", restart_max=0)
    box.detach("job.conf")
    box.detach(CPU, "run.after=job-1", "--", "true")
    box.detach(CPU, "run.after=true-1", "--", "touch", "last")
    if ending == "failed":
        release(box, 1)
    else:
        box.wait_log("job-1", "epoch")
        box.run("stop", "job-1")
    box.run("wait", "touch-1", expect=1)
    child = box.status("true-1")
    assert (child["state"], child["attempt"]) == ("failed", None) and ending in child["reason"]
    assert not (box.dir / "last").exists()
    for run in ("job-1", "true-1", "touch-1"):
        box.run("resume", "--detach", run)
    box.run("wait", "touch-1")
    assert (box.dir / "last").exists()


def test_what_a_run_was_given_is_neither_pruned_nor_removed(box):
    gpus = Gpus(box, 1)
    gpus.occupy(0)
    parent = Scripted(box, """
        report 1 0.9 0.2; save model1.bin; hashed model1.bin
        report 2 0.8 0.5; save model2.bin
    """, """
        report 3 0.7 0.4; save model3.bin; hashed model3.bin
        report 4 0.6 0.1; save model4.bin; hashed model4.bin
        report 5 0.5 0.1
    """, checkpoint_keep=1)
    parent.train()
    child = box.detach("run.after=job-1", *SHOW)
    wait_for(lambda: "GPU" in (box.status(child)["reason"] or ""))
    assert child in box.run("rm", "--checkpoints", "job-1", expect=1).stderr
    box.run("resume", "job-1")
    assert parent.files() == ["model1.bin", "model2.bin", "model4.bin"]
    gpus.vacate(0)
    box.run("wait", child)
    assert box.run("logs", child).stdout == "got model1.bin\ngot model2.bin\n"
    box.run("rm", "--checkpoints", "job-1")


def test_a_run_may_follow_another_into_its_folder(box):
    Scripted(box, GATED)
    box.detach("job.conf")
    shared = (CPU, "run.after=job-1", "checkpoint.dir=out")
    refused = box.detach(*shared, "--", "true")
    release(box)
    box.run("wait", refused, expect=1)
    assert "already holds" in box.status(refused)["reason"]
    box.run("train", *shared, "checkpoint.existing=archive", *SHOW)
    assert box.run("logs").stdout == "got model1.bin\ngot model2.bin\n"


def test_a_checkpoint_that_is_written_over_while_a_run_queues_is_kept_for_it(box):
    gpus = Gpus(box, 1)
    gpus.occupy(0)
    Scripted(box, "report 1 0.9 0.2; save model1.bin").train()
    child = box.detach("run.after=job-1", *SHOW)
    wait_for(lambda: "GPU" in (box.status(child)["reason"] or ""))
    box.write("out/model1.bin", "another's")
    gpus.vacate(0)
    box.run("wait", child)
    assert box.run("logs", child).stdout == "got model1.bin\ngot model1.bin\n"


def test_sweeps_wait_and_are_waited_for(box):
    Scripted(box, 'until [ -e ../../go ]; do sleep 0.02; done; report 1 0.9 $X; save model1.bin $X',
             checkpoint_dir="out/${run.id}", env_X="${x}")
    box.run("sweep", "--detach", "job.conf", "sweep.vary.x=0.5,0.25,0.75")
    second = box.run("sweep", "--detach", CPU, "run.after=job-1", "sweep.vary.y=1,2", "env.Y=${y}",
                     *SHOW).stdout.strip()
    assert "waiting for job-1" in box.run("status").stdout
    assert not (box.store / "runs" / f"{second}-1").exists()
    release(box)
    box.run("wait", second)
    for trial in (1, 2):
        assert box.run("logs", f"{second}-{trial}").stdout == "got 0.25\ngot 0.25\n"
    assert content(Path(box.status(f"{second}-1")["argv"][-1])) == "0.25"


def test_mistakes_in_a_chain_are_named(box):
    assert "no run 'nobody'" in box.run("train", CPU, "run.after=nobody", *SHOW, expect=2).stderr
    assert "set run.after" in box.run("train", CPU, *SHOW, expect=2).stderr
    box.run("train", CPU, "--", "true")
    assert "no checkpoint" in box.run("train", CPU, "run.after=true", *SHOW, expect=1).stderr
    assert "itself" in box.run("resume", "true-1", "run.after=true", expect=2).stderr
    box.run("train", CPU, "after.best=mine", "--", "echo", "${after.best}")
    assert box.run("logs").stdout == "mine\n"


FIXED = """
    weights() { printf '\\40\\0\\0\\0\\0\\0\\0\\0{"w":{"data_offsets":[0,200]}}  %-200s' "$1"; }
    echo ready
    until [ -e "go-$1" ]; do sleep 0.02; done
    [ -z "$2" ] || echo "loaded $(tail -c 200 "$2" | xargs) $(cat "${2%/*}/config.json")"
    mkdir -p "${NAME%/*}"
    echo shape > "${NAME%/*}/config.json"
    echo "epoch 1 val_loss 0.5"
    weights "$1" > "$NAME"
    [ "$1" != crashing ]
"""


@pytest.mark.parametrize("name", ["./model.safetensors", "out/epoch_1.safetensors"])
def test_runs_that_save_over_their_parents_file_all_load_the_parents(box, name):
    box.write("train.sh", FIXED)

    def start(mark, *settings):
        return box.detach(CPU, f"env.NAME={name}", f"run.name={mark}", *settings, "--", "sh",
                          "train.sh", mark, "${after.best}" if settings else "")

    def finish(mark, status=0):
        box.write(f"go-{mark}", "")
        box.run("wait", mark, expect=status)
        return [line for line in box.run("logs", mark).stdout.splitlines() if "loaded" in line]

    start("parent")
    finish("parent")
    start("first", "run.after=parent")
    box.wait_log("first-1", "ready")
    start("crashing", "run.after=parent", "restart.max=1")
    box.wait_log("crashing-1", "ready")
    assert finish("first") == ["loaded parent shape"]
    assert finish("crashing", 1) == ["loaded parent shape"] * 2
    start("late", "run.after=parent")
    assert finish("late") == ["loaded parent shape"]
    box.run("pull", "--best", "--run", "parent", "got/")
    assert content(box.dir / "got" / Path(name).name) == "parent"
    assert list(box.dir.glob("**/.runner/parent-1/copies/*"))
    box.run("rm", "--checkpoints", "parent")
    assert not list(box.dir.glob("**/.runner/parent-1/copies/*"))


def test_what_took_the_parents_name_before_the_chain_was_made_is_not_passed_off(box):
    Scripted(box, "report 1 0.9 0.2; save model1.bin").train()
    (box.dir / "out" / "model1.bin").write_bytes(weights("another's"))
    said = box.run("train", CPU, "run.after=job-1", *SHOW, expect=1).stderr
    assert "no longer holds what job-1 saved" in said


def test_what_a_run_writes_beside_or_over_what_it_was_given_outlives_the_parent(box):
    parent = Scripted(box, "report 1 0.9 0.2; save best.bin; report 2 0.8 0.5; save last.bin")
    parent.train()
    box.run("train", CPU, "run.after=job-1", "--", "sh", "-c",
            'echo results > "$(dirname "$0")/results.txt"; echo tuned > "$1"', "${after.best}",
            "${after.checkpoint}")
    box.run("rm", "--checkpoints", "job-1")
    left = [path for path in parent.dir.rglob("*") if path.is_file() and not path.is_symlink()]
    assert sorted(map(content, left)) == ["results", "tuned"]

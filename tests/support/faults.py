"""Fails, or dies at, the Nth change that runner makes to a disk, and checks what is left."""

import itertools
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.gpus import Gpus
from support.harness import BUILD, ENDED, RUNNER, Box, is_alive, wait_for
from support.recovery import content, weights

MODES = ("fail", "die", "full")
# A trial of one step mostly waits: for a back-off, a grace, or a supervisor that cannot answer.
STEPS_AT_ONCE = 10

# Its weights are the list of the epochs behind them. Once in its life it tears a save and dies, and
# once it diverges. It reports a second trainer, and a start from before a model that it finished.
TRAINER = r'''
exec 9> trainer.lock
flock -n 9 || echo "a second trainer" >> violations
out=$RUNNER_CHECKPOINT_DIR
weights() { printf '\x20\0\0\0\0\0\0\0{"w":{"data_offsets":[0,200]}}  %-200s' "$1"; }
once() { [ ! -e "$1" ] && : > "$1"; }
history=$([ -z "${RUNNER_RESUME_FROM:-}" ] || tail -c 200 "$RUNNER_RESUME_FROM" | tr -d ' ')
if [ "$1" = numbered ] && [ -s finished ] && [ "${#history}" -lt "$(cat finished)" ]; then
    echo "went back to '$history' from epoch $(cat finished)" >> violations
fi
for ((e = ${#history} + 1; e <= 4; e++)); do
    file=$out/$([ "$1" = numbered ] && echo model$e.bin || echo ckpt.pt)
    if [ $e = 3 ] && once torn; then weights torn | head -c 99 > "$file"; exit 1; fi
    if [ $e = 4 ] && once diverged; then echo "epoch 4 loss nan"; exit 1; fi
    history=$history$e
    echo "epoch $e loss 0.$((9 - e))"
    weights $history > "$file"
    echo $e > finished
    [ "$1" = numbered ] || sleep 0.1
done
'''
CONFIG = """
    trainer.command = bash trainer.sh ${naming}
    trainer.configFile = fixed.properties
    gpu.count = 0
    checkpoint.dir = out
    checkpoint.existing = archive
    checkpoint.keep = 2
    checkpoint.compress = true
    restart.onNan = rollback
"""


def end_of(box):
    """Asserts that the state reads, and waits until nothing more will happen to it."""
    while left := box.processes():
        wait_for(lambda: not any(map(is_alive, left)), what="runner's processes to end")
    runs = box.json("status", "--all")["runs"]
    assert all(run["state"] in ENDED for run in runs), runs
    return runs


def prepare(box):
    box.write("trainer.sh", TRAINER)
    box.write("job.conf", CONFIG)
    box.write("fixed.properties", "the user's own")
    box.write("out/model7.bin", "of an earlier run")


def finish(box, naming):
    if not end_of(box):
        box.run("train", "job.conf", f"naming={naming}", expect=None)
    for _ in range(3):
        if box.run("resume", expect=None).returncode == 0:
            break
    run = end_of(box)[0]
    assert run["state"] == "finished" and content(Path(run["checkpoint"])) == "1234", run
    assert not (box.dir / "violations").exists(), (box.dir / "violations").read_text()
    assert (box.dir / "fixed.properties").read_text() == "the user's own"
    assert [path.read_text() for path in box.dir.rglob("model7.bin")] == ["of an earlier run"]


def training(naming):
    def scenario(box, faulty):
        prepare(box)
        faulty("train", "job.conf", f"naming={naming}")
        if end_of(box):
            faulty("resume")
        finish(box, naming)
    return scenario


def stopping(box, faulty):
    box.write("waits.sh", """
        trap 'echo weights > "$RUNNER_CHECKPOINT_DIR/model1.bin"' USR1
        : > ready
        while :; do sleep 0.02; done
    """)
    faulty("train", "--detach", "gpu.count=0", "checkpoint.signal=USR1", "trainer.stopGrace=5s",
           "--", "bash", "waits.sh")
    wait_for(lambda: (box.dir / "ready").exists() or not box.processes())
    faulty("save")
    faulty("stop")
    if box.processes("waits.sh"):
        box.run("stop", expect=None)
    for run in end_of(box):
        faulty("rm", "--checkpoints", run["id"])
    end_of(box)


def queueing(box, faulty):
    Gpus(box, 1)
    box.write("holds.sh", """
        exec 9> gpu.lock
        flock -n 9 || echo "two on one GPU" >> violations
        until [ -e go ]; do sleep 0.1; done
    """)
    for _ in range(2):
        faulty("train", "--detach", "--", "bash", "holds.sh")
    box.write("go", "")
    end_of(box)
    box.run("train", "gpu.whenBusy=fail", "--", "bash", "holds.sh")
    assert not (box.dir / "violations").exists()


def finished_run(box):
    (box.dir / "weights").write_bytes(weights("whole"))
    box.run("train", "gpu.count=0", "checkpoint.dir=out", "--", "sh", "-c",
            "echo epoch 1 loss 0.5; cp weights out/model1.bin")


def pulling(box, faulty):
    finished_run(box)
    pulled = box.write("here/model1.bin", "older")
    faulty("pull", "--latest", "--force", "here/")
    assert pulled.read_bytes() in (b"older", weights("whole"))
    box.run("pull", "--latest", "--force", "here/")
    assert pulled.read_bytes() == (box.dir / "out/model1.bin").read_bytes() == weights("whole")


def exporting(box, faulty):
    finished_run(box)
    commands = [("export", "tensorboard", "-o", "board"), ("export", "prometheus", "-o", "a.prom"),
                ("report", "-o", "a.html")]
    for command in commands:
        faulty(*command)
    left = {path: path.read_text() for path in box.dir.glob("a.*")}
    for command in commands:
        box.run(*command)
    for path, text in left.items():
        assert text.count("\n") == path.read_text().count("\n"), f"{path.name} was cut short"
    assert len(list(box.dir.glob("board/**/events.out.tfevents*"))) == 1


def sweeping(box, faulty):
    box.write("trial.sh", 'echo "epoch 1 loss $1"; echo $1 >> done')
    box.write("search.conf", "trainer.command = sh trial.sh ${x}\ngpu.count = 0\n"
                             "sweep.vary.x = 1, 2\nsweep.parallel = 1")
    faulty("sweep", "search.conf")
    end_of(box)
    sweeps = box.json("status", "--all").get("sweeps")
    if not sweeps:
        box.run("sweep", "search.conf")
    elif sweeps[0]["state"] != "finished":
        box.run("resume", "search")
    end_of(box)
    assert box.json("status", "search")["sweep"]["state"] == "finished"
    assert sorted((box.dir / "done").read_text().split()) == ["1", "2"]


def keeping(box, faulty):
    """Each run that exists can be run again on its own code, whatever was stored or freed since."""
    box.write("train.sh", '. ./lib.sh; echo "code $NAME"')
    for name, start in (("a", box.run), ("b", faulty), ("a", faulty), ("c", box.run)):
        box.write("lib.sh", f"NAME={name}")
        start("train", "gpu.count=0", f"run.name={name}", "--", "sh", "train.sh")
    end_of(box)
    faulty("rm", "a-1", "c-1")
    box.write("lib.sh", "NAME=edited")
    runs = end_of(box)
    box.run("train", "gpu.count=0", "--", "true")
    box.run("rm", "true-1")
    for run in runs:
        box.run("rerun", run["id"])
        assert box.run("logs").stdout == f"code {run['name']}\n"
    box.run("train", "gpu.count=0", "--", "true")
    # The folder of a run that was never made whole holds its code for a day.
    runs = end_of(box)
    for folder in box.store.glob("runs/*"):
        os.utime(folder, (0, 0))
    box.run("rm", *(run["id"] for run in runs))
    assert not list(box.store.glob("code/stored/[!.]*")) + list(box.store.glob("code/trash/*/*"))


def mirroring(box, faulty):
    """What a trainer wrote among its frozen code reaches the project, and no edit is undone."""
    box.dir = box.dir / "a" / "b" / "c"
    box.write("train.sh", """
        . ./lib.sh
        mkdir -p new && echo $NAME > new/$RUNNER_RUN_ID && echo $NAME > last.txt &&
            echo $RUNNER_RUN_ID >> results.csv
    """)
    box.write("lib.sh", "NAME=kept")
    box.run("train", "gpu.count=0", "--", "sh", "train.sh")
    box.write("lib.sh", "NAME=edited")
    box.write("last.txt", "older")
    faulty("rerun", "train-1")
    box.run("rm", *(run["id"] for run in end_of(box)))
    ran = (box.dir / "results.csv").read_text().split()
    assert {path.name: path.read_text() for path in box.dir.glob("new/*")} == \
        dict.fromkeys(ran, "kept\n")
    assert len(ran) == 1 or "kept\n" in [path.read_text() for path in box.dir.glob("last*.txt")]
    assert (box.dir / "lib.sh").read_text() == "NAME=edited"


# With each, what the paths of its steps have in common, where the rest is another one's to try.
SCENARIOS = {"numbered": (training("numbered"), ""), "in_place": (training("in_place"), "/out/"),
             "stopping": (stopping, ""), "queueing": (queueing, "/proc/self/fd/"),
             "pulling": (pulling, ""), "exporting": (exporting, ""),
             "sweeping": (sweeping, "/search-1/"), "keeping": (keeping, "code"),
             "mirroring": (mirroring, "/work/")}


def survives(scenario, mode, step):
    """Returns the step that was hit, or None if runner made fewer."""
    with tempfile.TemporaryDirectory() as root:
        box = Box(root)
        log = box.root / "fault.log"
        play, where = SCENARIOS[scenario]
        env = {"FAULT_COUNTER": str(box.root / "fault.count"), "FAULT_AT": str(step),
               "FAULT_MODE": mode, "FAULT_LOG": str(log), "FAULT_WHERE": where}

        def faulty(*args):
            box.program = BUILD / "runner-faults"
            box.run(*args, env=env, expect=None, timeout=60)
            box.program = RUNNER

        try:
            play(box, faulty)
        except BaseException:
            print(f"{scenario}: {mode} at step {step}:", log.exists() and log.read_text()[:300])
            raise
        finally:
            box.close()
        return log.read_text().splitlines()[0] if log.exists() else None


def take_every_step(trial, at_once=STEPS_AT_ONCE):
    """Calls `trial` with 1, 2, 3... until it finds no such step. Returns how many there were."""
    steps = itertools.count(1)
    hit, over = [], []

    def take_steps():
        try:
            while not over and (step := trial(next(steps))):
                hit.append(step)
        finally:
            over.append(True)

    with ThreadPoolExecutor(at_once) as pool:
        for worker in [pool.submit(take_steps) for _ in range(at_once)]:
            worker.result()
    return len(hit)

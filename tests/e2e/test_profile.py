"""`profile`: the time line of real trainers' processes, and GPU counters through NVML's double."""

import pytest

from support.gpus import Gpus
from support.harness import wait_for
from support.trainers import CPU, python_trainer, release, start_ready

STEADY = ("--", "sh", "-c", 'i=0; while i=$((i+1)); do echo "step $i loss 0.5"; sleep 0.2; done')
FULL = {"1": 99, "2": 93, "5": 88, "12": 0.2, "10": 17}
PHASES = """
    import time
    time.sleep(1.5)
    for epoch in range(1, 4):
        for step in range(3):
            time.sleep(0.2)
            print(f"epoch {epoch} step {3 * epoch + step} loss 0.{9 - step}")
        time.sleep(0.7)
        print(f"epoch {epoch} val_loss 0.5")
        with open("model.pt", "w") as model:
            time.sleep(1)
            model.write("weights")
    """


def await_verdict(box, run):
    return wait_for(lambda: (found := box.json("profile", run))["verdict"] and found)


def test_the_time_goes_where_the_trainer_spent_it(box):
    box.write("train.py", PHASES)
    box.run("train", CPU, "run.name=a", "--", "python3", "train.py")
    found = box.json("profile")
    assert found["verdict"] == "save_bound" and "3 saves" in found["evidence"]
    assert found["seconds"]["saving"] >= 2.5 and found["seconds"]["startup"] >= 1
    assert 1 <= found["seconds"]["validation"] < found["seconds"]["saving"] + 1
    attempt, = box.json("status", "a")["runs"][0]["attempts"]
    assert sum(found["seconds"].values()) == pytest.approx(attempt["ended"] - attempt["started"])
    assert "Save less often" in box.run("status", "a").stdout
    box.run("report", "a", "-o", "a.html")
    assert (box.dir / "a.html").read_text().count('<path class="c3" d="M') == 1


def test_a_short_run_has_no_verdict_and_no_figure_that_is_not_known(box):
    Gpus(box, 1).set(0, utilization=99)
    box.run("train", "run.name=a", "--", "true")
    found = box.json("profile")
    assert found["verdict"] is None and set(found["seconds"].values()) == {None}
    assert "profile" not in box.run("status", "a").stdout.replace("test_profile", "")


def test_each_card_of_a_live_run_is_judged_by_its_counters(box):
    gpus = Gpus(box, 7)
    gpus.set(0, gpm=FULL, clock_events=0x4)
    gpus.set(1, gpm=FULL, clock_events=0x24)
    gpus.set(2, gpm=FULL | {"5": 0, "12": 76})
    gpus.set(3, gpm={"1": 6, "2": 4.5, "5": 0.3})
    gpus.set(4, utilization=97)
    gpus.set(5, utilization=99, clock=1980)
    gpus.set(6, utilization=99, clock=1200)
    runs = [box.detach(f"gpu.devices={cards}", f"gpu.count={len(cards) // 2 + 1}", *STEADY)
            for cards in ("0", "1", "2", "3", "4", "5,6")]
    found = [await_verdict(box, run) for run in runs]
    assert [each["verdict"] for each in found] == [
        "healthy", "throttled", "no_tensor_cores", "input_bound", "healthy", "straggler"]
    assert (found[0]["gpus"][0]["tensor"], found[4]["gpus"][0]["tensor"]) == (88, None)
    assert "wait for GPU 6" in found[5]["evidence"]


def test_a_strangers_load_gives_no_verdict(box):
    gpus = Gpus(box, 1)
    run = box.detach(*STEADY)
    gpus.occupy(0, pid=box.wait_state(run, "running") and wait_for(lambda: box.status(run)["pid"]))
    gpus.occupy(0)
    gpus.set(0, utilization=99)
    wait_for(lambda: "Others use GPU 0" in box.json("profile", run)["evidence"])
    assert box.json("profile", run)["verdict"] is None


@pytest.mark.parametrize("name, afterwards", [
    ("model.pt", "pass"),
    ("model{step}.pt", "pass"),
    ("model{step}.pt", "Path(f'model{step - 1}.pt').unlink(missing_ok=True)"),
    ("model.pt.tmp", "os.rename(name, 'model.pt')"),
])
def test_saves_in_quick_succession_all_count(box, name, afterwards):
    run = start_ready(box, "--", *python_trainer(box, f"""
        idle()
        for step in range(1, 61):
            time.sleep(0.01)
            print("step", step, "loss 0.5")
            name = f"{name}"
            with open(name, "wb", buffering=0) as model:
                for _ in range(10):
                    time.sleep(0.008)
                    model.write(b"weights")
            {afterwards}
    """))
    release(box)
    box.run("wait", run)
    assert ": 60 saves" in box.json("profile")["evidence"]

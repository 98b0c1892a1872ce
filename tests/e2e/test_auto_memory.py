"""gpu.memory = auto, with NVML's double."""

from support.gpus import GIB, Gpus
from support.harness import wait_for

TRAINER = """
    echo "$RUNNER_RUN_ID ${RUNNER_GPU_MEMORY:-whole} $RUNNER_BATCH_SIZE" >> slices
    if [ "${RUNNER_GPU_MEMORY:-$1}" -lt "$1" ]; then
        echo "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"; exit 1
    fi
    i=0
    while i=$((i + 1)); echo "step $i loss 0.5"; [ -e gate ]; do sleep 0.1; done
    """
AUTO = ("run.name=a", "gpu.memory=auto", "training.persistence.batchSize=64", "--", "sh", "t.sh")


def slices(box):
    return [line.split()[1:] for line in (box.dir / "slices").read_text().splitlines()]


def use(box, gpus, run, memory):
    gpus.occupy(0, pid=wait_for(lambda: box.status(run)["pid"]), memory=memory)


def test_a_run_is_sized_by_the_one_before_and_grows_without_a_smaller_batch(box):
    gpus = Gpus(box, 1)
    box.write("t.sh", TRAINER)
    gate = box.write("gate", "")
    first = box.detach("need=0", *AUTO, "${need}")
    use(box, gpus, first, 2 * GIB)
    wait_for(lambda: "2 GiB" in box.run("energy", first).stdout.replace(".0 GiB", " GiB"))
    gate.unlink()
    box.run("wait", first)
    gpus.vacate(0)
    box.run("train", f"need={20 * GIB}", "restart.onOom=shrink", "restart.max=0", *AUTO, "${need}")
    sizes = ["whole", *(str(int(size * GIB)) for size in (2.5, 5, 10)), "whole"]
    assert slices(box) == [[size, "64"] for size in sizes]
    box.run("train", *AUTO, "0")
    assert slices(box)[-1][0] == "whole"


def test_a_sweep_packs_the_card_and_a_colleague_still_gets_a_turn(box):
    gpus = Gpus(box, 1)
    box.write("t.sh", TRAINER)
    gate = box.write("gate", "")
    box.run("sweep", "--detach", "sweep.vary.x=1, 2, 3, 4", *AUTO, "0")
    wait_for(lambda: (box.dir / "slices").exists())
    use(box, gpus, "a-1-1", 5 * GIB)
    wait_for(lambda: len(slices(box)) >= 3)
    assert slices(box)[1:] == [[str(6 * GIB), "64"]] * 2
    other = box.detach("run.name=other", "--", "true")
    gpus.vacate(0)
    gate.unlink()
    box.run("wait", other)
    box.run("wait", "a-1")


def test_one_trial_that_needs_the_whole_card_leaves_later_ones_their_slices(box):
    gpus = Gpus(box, 1)
    box.write("t.sh", TRAINER)
    gate = box.write("gate", "")
    box.run("sweep", "--detach", f"sweep.vary.need=0, {20 * GIB}, 1", "sweep.parallel=1", *AUTO,
            "${need}")
    wait_for(lambda: (box.dir / "slices").exists())
    use(box, gpus, "a-1-1", 5 * GIB)
    wait_for(lambda: "its own peak" in box.run("status", "a-1-1").stdout)
    gpus.vacate(0)
    gate.unlink()
    box.run("wait", "a-1")
    assert [size for size, _ in slices(box)] == ["whole", str(6 * GIB), "whole", str(6 * GIB)]

"""The bundled trainer on the CPU, without runner."""

import gzip
import hashlib
import math
import random
import re
import signal
import struct
import subprocess
import zlib

import pytest

from support import classifier
from support.classifier import FASHION_MNIST, SMALL, WEIGHTS, largest_difference, tensors, train
from support.harness import BUILD


def write_idx(folder, images, labels):
    folder.mkdir()
    for part in ("train", "t10k"):
        (folder / f"{part}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(">4I", 0x803, len(images), 28, 28) + b"".join(images)))
        (folder / f"{part}-labels-idx1-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(">2I", 0x801, len(labels)) + bytes(labels)))
    return SMALL | {"data.generated": "false", "data.dir": folder}


def gradient(model, images, labels):
    """Of the mean cross-entropy, from the textbook."""
    w1, b1, w2, b2 = (model[name] for name in WEIGHTS)
    g1, gb1, g2, gb2 = sums = [[0.0] * len(model[name]) for name in WEIGHTS]
    for image, label in zip(images, labels):
        lit = [(p, value / 255) for p, value in enumerate(image) if value]
        hidden = [max(0, b1[h] + sum(x * w1[p * 256 + h] for p, x in lit)) for h in range(256)]
        odds = [math.exp(b2[c] + sum(a * w2[h * 10 + c] for h, a in enumerate(hidden)))
                for c in range(10)]
        errors = [(odd / sum(odds) - (c == label)) / len(labels) for c, odd in enumerate(odds)]
        for c, error in enumerate(errors):
            gb2[c] += error
            for h, a in enumerate(hidden):
                g2[h * 10 + c] += a * error
        for h in (h for h, a in enumerate(hidden) if a > 0):
            error = sum(e * w2[h * 10 + c] for c, e in enumerate(errors))
            gb1[h] += error
            for p, x in lit:
                g1[p * 256 + h] += x * error
    return [value for part in sums for value in part]


def model_bytes(box, out, epoch=1):
    return (box.dir / out / f"model{epoch}.bin").read_bytes()


def test_a_step_is_sgd_with_momentum(box):
    dice = random.Random(1)
    images = [bytes(dice.randrange(256) * (dice.random() < 0.2) for _ in range(784))
              for _ in range(3)]
    train(box, "out", write_idx(box.dir / "data", images, [0, 9, 4]) | {"training.epochs": 2})
    before, after = (tensors(box.dir / f"out/model{epoch}.bin") for epoch in (1, 2))
    speeds = (0.9 * v + g for v, g in zip(before["velocity"], gradient(before, images, [0, 9, 4])))
    expected = {name: [w - 0.05 * 0.9 * next(speeds) for w in before[name]] for name in WEIGHTS}
    assert largest_difference(expected, after) < 1e-6 < 1e-3 < largest_difference(before, after)


def test_it_learns_the_default_images_and_says_which_they_are(box):
    settings = {"training.epochs": 2, "training.trainSize": 6000, "training.testSize": 1000,
                "training.threads": 1}
    output = train(box, "out", settings, env={"CUDA_VISIBLE_DEVICES": ""}).stdout
    assert (str(FASHION_MNIST) if FASHION_MNIST.exists() else "generated images") in output
    assert re.search(r"^epoch 2/2 step 188 loss 0\.\d+ val_loss 0\.\d+ val_accuracy", output, re.M)
    assert classifier.accuracies(output)[-1] > 0.75
    assert sorted(path.name for path in (box.dir / "out").iterdir()) == ["model1.bin", "model2.bin"]


def test_threads_and_cache_limits_change_no_bit(box):
    train(box, "plain", SMALL)
    limits = {"cuda.maximumHostCache": 784 * 400, "cuda.maximumHostCacheableLength": 784 * 300}
    assert "450 images are beyond the host cache" in train(box, "a", SMALL | limits).stdout
    assert "with 3 threads" in train(box, "b", SMALL | {"training.threads": 3}).stdout
    train(box, "c", SMALL | {"training.seed": 2})
    plain, *others = (model_bytes(box, out) for out in ("plain", "a", "b", "c"))
    assert [other == plain for other in others] == [True, True, False]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_saves_in_mid_epoch_and_the_resume_is_exact(box, number):
    settings = SMALL | {"training.trainSize": 4500, "training.epochs": 2}
    train(box, "whole", settings)
    # It handles signals by the time that it reads its config, and cannot go on until that ends.
    argv = [classifier.CLASSIFIER, "--config", "/dev/stdin", "--out", box.dir / "parts"]
    with subprocess.Popen(argv, env=box.env, stdin=subprocess.PIPE, text=True) as trainer:
        print(*(f"{key}={value}" for key, value in settings.items()), "\n" * (2 << 20), sep="\n",
              file=trainer.stdin, flush=True)
        trainer.send_signal(number)
    assert trainer.returncode == (0 if number == signal.SIGUSR1 else -number)
    assert (box.dir / "parts/model1.bin").exists() == (number == signal.SIGUSR1)
    train(box, "rest", settings | {"training.threads": 2},
          "--resume", box.dir / "parts/model0_step64.bin")
    assert model_bytes(box, "rest", 2) == model_bytes(box, "whole", 2)


def test_a_finished_run_can_be_extended(box):
    train(box, "whole", SMALL | {"training.epochs": 3})
    train(box, "parts", SMALL)
    resume = ("--resume", box.dir / "parts/model1.bin")
    assert "epoch" not in train(box, "parts", SMALL, *resume).stdout
    train(box, "parts", SMALL | {"training.epochs": 3}, *resume)
    assert model_bytes(box, "parts", 3) == model_bytes(box, "whole", 3)


def test_version_1_of_the_file_is_fixed(box):
    train(box, "out", SMALL)
    content = model_bytes(box, "out")
    assert len(content) == 1629304
    assert hashlib.sha256(content[:1024]).hexdigest()[:16] == "92524526314b6c6f"
    assert struct.unpack("<3QdQ", content[-40:]) == (1, 11, 0, 0, zlib.crc32(content[:-8]))


@pytest.mark.parametrize("damage, complaint", [
    (lambda good: good[:-1], "wrong size"),
    (lambda good: good + b"\0", "wrong size"),
    (lambda good: good[:5000] + bytes([good[5000] ^ 1]) + good[5001:], "wrong checksum"),
    (lambda good: good.replace(b'"version":"1"', b'"version":"2"'), "newer"),
    (lambda good: b"", "not one of this trainer's"),
])
def test_a_damaged_model_is_refused(box, damage, complaint):
    train(box, "out", SMALL)
    (box.dir / "bad.bin").write_bytes(damage(model_bytes(box, "out")))
    assert complaint in train(box, "out", SMALL, "--resume", box.dir / "bad.bin", expect=1).stderr


@pytest.mark.parametrize("damage, complaint", [
    (lambda good: good[:len(good) // 2], "damaged"),
    (lambda good: good[:-8] + bytes(8), "damaged"),
    (lambda good: gzip.compress(struct.pack(">4I", 0x803, 2, 32, 32)), "28 by 28"),
    (lambda good: gzip.compress(struct.pack(">4I", 0x803, 10 ** 8 + 1, 28, 28)), "1 to 100000000"),
    (lambda good: gzip.compress(struct.pack(">4I", 0x803, 2 ** 32 - 1, 28, 28)), "28 by 28"),
    (lambda good: gzip.compress(struct.pack(">4I", 0x803, 3, 28, 28)), "has 2 labels"),
])
def test_damaged_images_are_refused(box, damage, complaint):
    settings = write_idx(box.dir / "data", [random.Random(1).randbytes(784)] * 2, [1, 2])
    path = box.dir / "data/train-images-idx3-ubyte.gz"
    path.write_bytes(damage(path.read_bytes()))
    assert complaint in train(box, "out", settings, expect=1).stderr


def test_unpacked_images_do_as_well(box):
    settings = write_idx(box.dir / "data", [random.Random(1).randbytes(784)] * 2, [1, 2])
    train(box, "packed", settings)
    for path in list((box.dir / "data").iterdir()):
        path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    train(box, "unpacked", settings)
    assert model_bytes(box, "unpacked") == model_bytes(box, "packed")


def test_a_batch_beyond_the_training_set_is_the_whole_set(box):
    output = train(box, "out", SMALL | {"training.persistence.batchSize": 10 ** 8}).stdout
    assert "in batches of 650" in output and " step 1 " in output


def test_a_config_past_its_limit_is_refused(box):
    done = subprocess.run([classifier.CLASSIFIER, "--config", "/dev/stdin", "--out", box.dir],
                          input=b"\n" * ((64 << 20) + 1), capture_output=True, env=box.env)
    assert done.returncode == 2 and b"at most 64 MiB" in done.stderr


def test_bad_labels_and_a_missing_folder_are_refused(box):
    settings = write_idx(box.dir / "data", [bytes(784)], [10])
    assert "label 10" in train(box, "out", settings, expect=1).stderr
    assert "data.dir" in train(box, "out", settings | {"data.dir": "/no/such"}, expect=1).stderr


@pytest.mark.parametrize("key, value", [
    ("training.persistence.batchSize", "0"), ("training.epochs", "2.5"), ("training.sli", "maybe"),
    ("training.learningRate", "nan"), ("cuda.maximumHostCache", "-1"), ("training.device", "tpu"),
    ("training.persistence.batchSize", "100000001"), ("training.trainSize", "100000001"),
    ("training.replicas", "65"), ("training.threads", "4097"), ("training.epochs", "1000000001"),
])
def test_a_wrong_value_is_named(box, key, value):
    assert f"{key} is '{value}'" in train(box, "out", SMALL | {key: value}, expect=2).stderr


def test_the_config_is_read_as_java_reads_it(box):
    folder = box.dir / "dé ta=😀"
    write_idx(folder, [bytes(784)], [1])
    config = box.dir / "odd.properties"
    config.write_text("\ufefftraining.device cpu\r\n! training.epochs=9\\\r\ntraining.ep\\\r\n"
                      f"   ochs : 3 \rdata.dir={box.dir}/d\\u00e9\\ ta\\=\\uD83D\\uDE00",
                      encoding="utf-8")
    env = box.env | {"RUNNER_CONFIG": str(config), "RUNNER_CHECKPOINT_DIR": str(box.dir / "a/b")}
    assert b"epoch 3/3" in subprocess.check_output([classifier.CLASSIFIER], env=env)
    assert (box.dir / "a/b/model3.bin").exists()


def test_asking_for_cuda_never_gives_the_cpu(box):
    done = train(box, "out", SMALL | {"training.device": "cuda"}, expect=1,
                 env={"CUDA_VISIBLE_DEVICES": "GPU-no-such-card"})
    assert "CUDA" in done.stderr


if classifier.BUILT_WITH_CUDA:
    def test_a_driver_that_does_not_work_is_never_replaced_by_the_cpu(box):
        box.dir.joinpath("libcuda.so.1").symlink_to(BUILD / "doubles" / "libnvidia-ml.so.1")
        done = train(box, "out", SMALL | {"training.device": "auto"}, expect=1,
                     env={"CUDA_VISIBLE_DEVICES": "0", "LD_LIBRARY_PATH": str(box.dir)})
        assert "CUDA cannot start" in done.stderr

"""Which cards a container's command may name, and what runner adds to it. The engine only shows its
arguments; tests/containers has real ones."""

import pytest

from support.amd import Amd, card
from support.gpus import Gpus, uuid


@pytest.fixture(autouse=True)
def engines(box):
    for name in ("docker", "podman", "apptainer"):
        box.write(f"bin/{name}", '#!/bin/sh\nprintf "%s\\n" "$@" "$CUDA_VISIBLE_DEVICES" >given\n',
                  executable=True)
    box.env["PATH"] = f"{box.dir}/bin:{box.env['PATH']}"


def train(box, words, *settings, **options):
    return box.run("train", *settings, "--", *words.split(), "image", "python", "--gpus", "all",
                   **options)


@pytest.mark.parametrize("words, cure", [
    ("docker run --gpus all", """--gpus '"device=${run.gpuUuids}"'"""),
    ("docker -H unix:///none container run -it --rm --gpus=1", "${run.gpuUuids}"),
    ("docker run --gpus device=0", "${run.gpuUuids}"),
    ('docker run --gpus "device=1,2"', "${run.gpuUuids}"),
    ("docker run --gpus all -e CUDA_VISIBLE_DEVICES=0", "${run.gpuUuids}"),
    ("env A=b docker run --runtime nvidia -eNVIDIA_VISIBLE_DEVICES=all", "${run.gpuUuids}"),
    ("docker run --privileged", "add -e CUDA_VISIBLE_DEVICES"),
    ("podman run --device nvidia.com/gpu=all", "--device 'nvidia.com/gpu=${run.gpuUuids}'"),
    ("docker run -dit", "leave it out"),
    ("docker run --gpus all -e CUDA_VISIBLE_DEVICES -e CUDA_VISIBLE_DEVICES=0", "${run.gpuUuids}"),
    ("apptainer exec --nv --env CUDA_VISIBLE_DEVICES=0", "gpu.devices"),
    ("apptainer run --env=A=b,CUDA_VISIBLE_DEVICES=1,2", "gpu.devices"),
])
def test_a_command_that_would_see_more_is_refused_with_the_words_to_add(box, words, cure):
    Gpus(box, 3)
    assert cure in train(box, words, "gpu.devices=1", expect=2).stderr
    assert not (box.dir / "given").exists()


@pytest.mark.parametrize("words, settings, expected", [
    ("docker run --gpus device=${run.gpuUuids}", ["gpu.devices=1"], [f"device={uuid(1)}"]),
    ("docker run --gpus device=${run.gpuUuids}", ["gpu.devices=1,2", "gpu.count=2"],
     [f'"device={uuid(1)},{uuid(2)}"']),
    ("podman run --device=nvidia.com/gpu=${run.gpuUuids}", ["gpu.devices=1,2", "gpu.count=2"],
     [f"--device=nvidia.com/gpu={uuid(1)}", f"nvidia.com/gpu={uuid(2)}"]),
    ("docker run --gpus device=1", ["gpu.devices=1"], ["device=1"]),
    ("docker run --gpus all", ["gpu.count=all"], ["--cidfile"]),
    ("docker run --gpus all -e CUDA_VISIBLE_DEVICES", ["gpu.devices=2"], [uuid(2)]),
    ("docker run", ["env.TOKEN=hush"], ["TOKEN", "RUNNER_RUN_ID", "NVIDIA_VISIBLE_DEVICES"]),
])
def test_a_command_that_keeps_to_its_cards_runs(box, words, settings, expected):
    Gpus(box, 3)
    train(box, words, *settings)
    given = (box.dir / "given").read_text()
    assert set(expected) <= set(given.splitlines()) and "hush" not in given
    assert "\nimage\npython\n--gpus\nall\n" in given


@pytest.mark.parametrize("words, cure", [
    ("docker run --gpus all", "${run.gpuUuids}"),
    ("apptainer exec --env CUDA_VISIBLE_DEVICES=0,1", "gpu.devices"),
])
def test_a_script_is_refused_when_it_gets_there(box, words, cure):
    Gpus(box, 2)
    box.write("run.sh", f"{words} image\n")
    done = box.run("train", "trainer.observe=false", "--", "sh", "run.sh", expect=1)
    assert cure in done.stdout + done.stderr
    assert not (box.dir / "given").exists()


def test_all_of_amds_devices_need_the_mask(box):
    Gpus(box, 0)
    Amd(box, [card(3), card(4)])
    words = "docker run --device /dev/kfd --device /dev/dri"
    assert "add -e ROCR_VISIBLE_DEVICES" in train(box, words, expect=2).stderr
    train(box, f"{words} -e ROCR_VISIBLE_DEVICES")
    train(box, f"{words}/renderD129", "gpu.devices=1")
    train(box, f"{words}/renderD129", "gpu.devices=0", expect=2)


def test_a_slice_is_said_not_to_be_enforced(box):
    Gpus(box, 1)
    said = train(box, "docker run --gpus all", "gpu.memory=4G", "--dry-run").stderr
    assert "cannot be enforced under Docker" in said

"""Which cards a container's command may name, and what runner adds to it. The engine only shows its
arguments; tests/containers has real ones."""

import shlex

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
    ("docker run --restart unless-stopped", "restart.max"),
    ("podman run --gpus 0", "${run.gpuUuids}"),
    (f"docker run --gpus all -e CUDA_VISIBLE_DEVICES={uuid(1)},0", "${run.gpuUuids}"),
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
    ("podman run --gpus ${run.gpuUuids}", ["gpu.devices=1"], [uuid(1)]),
    ("docker run --gpus all -e CUDA_VISIBLE_DEVICES=${run.gpuUuids}", ["gpu.devices=1"],
     [f"CUDA_VISIBLE_DEVICES={uuid(1)}"]),
    ("docker run -it", [], ["-i"]),
    ("docker run -tiv /tmp/t:/t", [], ["-iv", "/tmp/t:/t"]),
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


@pytest.mark.parametrize("command", [
    "env A=b bash -euo pipefail jobs/outer.sh", "nice ./jobs/inner.sh", "make -s train",
    "timeout 600 sh -c 'cd . && sh jobs/inner.sh'", "/usr/bin/python3 -S launch.py"])
def test_the_engine_is_found_behind_wrappers_and_other_scripts(box, command):
    Gpus(box, 2)
    box.write("jobs/outer.sh", 'HERE=$(dirname "$0"); "$HERE/inner.sh"\n')
    box.write("jobs/inner.sh", "#!/bin/sh\n${ENGINE:-docker} run --gpus all image\n",
              executable=True)
    box.write("Makefile", "train:\n\t./jobs/inner.sh\n")
    box.write("launch.py", """
        import subprocess
        subprocess.check_call(["docker", "run", "--gpus", "all", "image"])""")
    box.run("train", "--", *shlex.split(command), expect=1)
    assert "${run.gpuUuids}" in box.run("logs").stdout
    assert not (box.dir / "given").exists()


def test_a_later_attempts_container_has_a_name_of_its_own(box):
    train(box, "docker run --name=job", "gpu.count=0")
    assert "\n--name=job\n" in (box.dir / "given").read_text()
    box.run("resume", "docker-1")
    assert "\n--name=job-2\n" in (box.dir / "given").read_text()


def test_a_container_that_cannot_be_followed_is_named_before_the_start(box):
    assert "only the container of" in train(box, "docker compose run", "gpu.count=0").stderr


def test_all_of_amds_devices_need_the_mask(box):
    Gpus(box, 0)
    Amd(box, [card(3), card(4)])
    words = "docker run --device /dev/kfd --device /dev/dri"
    assert "add -e ROCR_VISIBLE_DEVICES" in train(box, words, expect=2).stderr
    for other in "--gpus all", "--runtime amd -e AMD_VISIBLE_DEVICES=all":
        assert "add -e ROCR_VISIBLE_DEVICES" in train(box, f"docker run {other}", expect=2).stderr
    train(box, f"{words} -e ROCR_VISIBLE_DEVICES")
    train(box, f"{words}/renderD129", "gpu.devices=1")
    train(box, f"{words}/renderD129", "gpu.devices=0", expect=2)


def test_a_slice_is_said_not_to_be_enforced(box):
    Gpus(box, 1)
    said = train(box, "docker run --gpus all", "gpu.memory=4G", "--dry-run").stderr
    assert "cannot be enforced under Docker" in said

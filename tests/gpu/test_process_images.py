"""Process images of PyTorch on a real card, as an ordinary user. They need `make criu`."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from support.harness import RUNNER
from support.shared_host import UserBox
from support.unsaving import await_line, check_loader, equip, resume

# With slices in one queue, several of these tests can run at once.
SLICE = ("gpu.count=1", "gpu.memory=3GiB")
WAIT = """
print("ready")
while not os.path.exists("go"):
    time.sleep(0.02)
"""


@pytest.fixture
def user():
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o1777)
        box = equip(UserBox(Path(root, "user"), 61001), root)
        box.env["PATH"] += ":" + os.environ["PATH"]
        box.env["RUNNER_LOCK_DIR"] = f"{tempfile.gettempdir()}/runner-image-test-locks"
        box.program = Path(shutil.copy(RUNNER, root))
        yield box
        box.close()


@pytest.mark.parametrize("words", ["fork 0 cuda", "fork 2 cuda", "fork 2 cuda persistent pinned",
                                   "spawn 2 cuda", "spawn 2 cuda persistent pinned",
                                   "forkserver 2 cuda"])
def test_a_trainer_comes_back_with_the_same_weights(user, words):
    check_loader(user, sys.executable, words, *SLICE)


def start_script(user, before, after):
    user.write("train.py", f"import os, time\n{before}{WAIT}{after}\n")
    run = user.detach("fit.conf", *SLICE, "--", sys.executable, "train.py")
    await_line(user, run, "ready")
    return run


def test_the_memory_cap_holds_after_a_restore(user):
    take = "torch.ones(3 << 28, dtype=torch.uint8, device='cuda')"
    run = start_script(user, f"import torch\nheld = [{take}]",
                       f"while len(held) < 9:\n held.append({take})\n print('holds', len(held))")
    user.run("stop", run)
    resume(user, run)
    (user.dir / "go").touch()
    assert user.wait_state(run, "failed", "finished")["state"] == "failed"
    log = user.run("logs", run).stdout
    assert "holds 2" in log and "holds 5" not in log


def test_managed_memory_is_refused_and_unharmed(user):
    run = start_script(user, "import cupy\ncupy.cuda.set_allocator(cupy.cuda.malloc_managed)\n"
                       "ones = cupy.ones(1 << 20)", "print(int(ones.sum()))")
    assert "managed" in user.run("stop", run, expect=1).stderr
    (user.dir / "go").touch()
    user.run("wait", run)
    assert user.run("logs", run).stdout == f"ready\n{1 << 20}\n"

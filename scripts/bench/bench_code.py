"""Keeping a project's code, beside git."""

import os
import shutil
import time
from pathlib import Path
from typing import Iterator

from measure import Result, Scratch, side_by_side

FILES = 5000
TRAIN = ("train", "gpu.count=0")


def make_project(scratch: Scratch) -> Scratch:
    project = Scratch(scratch.dir)
    project.dir = scratch.dir / "project"
    project.env["GIT_CONFIG_GLOBAL"] = os.devnull
    for number in range(FILES):
        path = project.dir / f"part{number // 500}" / f"sub{number // 25}" / f"m{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"value_{line} = {number * line}\n" for line in range(200)))
    # Neither git nor runner trusts the times of a file that has only just been written.
    time.sleep(3)
    return project


def train(project: Scratch, freeze: bool) -> None:
    project.runner(*TRAIN, f"code.freeze={freeze}", "--", "true")


def first_snapshot(project: Scratch, store: Path) -> Result:
    def forget() -> None:
        for folder in (store, project.dir / ".git"):
            shutil.rmtree(folder, ignore_errors=True)
        project.run("git", "init")

    _, frozen, plain, git = side_by_side([forget, lambda: train(project, True),
                                          lambda: train(project, False),
                                          lambda: project.run("git", "add", "-A")], 5)
    return Result(f"what the first snapshot of {FILES:,} files adds to a run",
                  "at most `git add -A`'s time",
                  f"{(frozen - plain) / git:.2f}× ({git * 1000:.0f} ms for git)",
                  frozen - plain <= git)


def unchanged_snapshot(project: Scratch) -> Result:
    project.run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m", "a")
    frozen, plain, git = side_by_side([lambda: train(project, True), lambda: train(project, False),
                                       lambda: project.run("git", "status")], 41)
    return Result("the same when nothing has changed", "at most twice `git status`'s time",
                  f"{(frozen - plain) / git:.2f}× ({git * 1000:.1f} ms for git)",
                  frozen - plain <= 2 * git)


def stored_bytes(store: Path) -> int:
    return sum(path.stat().st_size for path in (store / "code").rglob("*") if path.is_file())


def many_runs(project: Scratch, store: Path) -> Result:
    project.dir /= "part0"
    shutil.rmtree(store)
    sizes = []
    for count in (1, 999):
        for _ in range(count):
            project.runner(*TRAIN, "code.root=.", "--", "true")
        sizes.append(stored_bytes(store))
    return Result("stored for 1,000 runs of the same code", "one copy",
                  f"{sizes[1] / sizes[0]:.3f} copies of {sizes[0] / 1e6:.1f} MB",
                  sizes[1] == sizes[0])


def run(scratch: Scratch) -> Iterator[Result]:
    project = make_project(scratch)
    store = scratch.dir / "state"
    yield first_snapshot(project, store)
    yield unchanged_snapshot(project)
    yield many_runs(project, store)

"""Runs a command with and without the observer."""

import os
import subprocess

from support.harness import BUILD

OBSERVER = BUILD / "librunner-observer.so"


def written(box, run=None):
    """The kinds of the run's files, by their paths below the working folder."""
    listed = box.json("files", *filter(None, [run]))["files"]
    return {os.path.relpath(file["path"], box.dir): file["kind"] for file in listed}


def names_below(root):
    return {str(path.relative_to(root)) for path in root.rglob("*")
            if path.is_symlink() or path.is_file()}


def runs_alike(box, *command):
    """Checks that it prints and leaves the same alone and under runner; returns those names."""
    alone = box.root / "alone"
    alone.mkdir()
    expected = subprocess.run(command, cwd=alone, env=box.env, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              check=True).stdout
    box.run("train", "gpu.count=0", "--", *command)
    assert box.run("logs", "--raw").stdout == expected
    assert names_below(box.dir) == names_below(alone)
    return names_below(alone)

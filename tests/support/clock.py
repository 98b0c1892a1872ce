"""Moves the clocks of a box's processes, through tests/doubles/clock.c."""

import os

from support.harness import BUILD


class Clock:
    def __init__(self, box):
        self.path = box.root / "clock"
        self.path.touch()
        box.env["CLOCK_DOUBLE_STEP"] = f"{self.path}-step"
        box.env.update(CLOCK_DOUBLE=str(self.path), LD_PRELOAD=str(BUILD / "doubles/libclock.so"))

    def advance(self, seconds):
        os.truncate(self.path, self.path.stat().st_size + seconds)

    def step(self, seconds):
        """Sets the time of day, once."""
        os.symlink(str(seconds), f"{self.path}-step")

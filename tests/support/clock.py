"""Moves the steady clock of a box's processes forward, through tests/doubles/clock.c."""

import os

from support.harness import BUILD


class Clock:
    def __init__(self, box):
        self.path = box.root / "clock"
        self.path.touch()
        box.env.update(CLOCK_DOUBLE=str(self.path), LD_PRELOAD=str(BUILD / "doubles/libclock.so"))

    def advance(self, seconds):
        os.truncate(self.path, self.path.stat().st_size + seconds)

"""A mount for a box that misbehaves on request, through tests/doubles/file_server.c."""

import errno
import mmap
import struct
import subprocess
import time
from contextlib import contextmanager

import pytest

from support.harness import BUILD

FIELDS = ("error", "percent", "connection", "stalled", "listed_until", "model_delay", "quota")
KINDS = ("errors", "stall", "unmount")


class FileServer:
    """`path` is the mount, and `disk` the folder behind it, which is never away."""

    def __init__(self, box, name="mount"):
        self.path, self.disk = box.root / name, box.root / f"{name}-disk"
        self.path.mkdir()
        self.disk.mkdir()
        self.control_path = box.root / f"{name}-faults"
        self.control_path.write_bytes(bytes(8 * len(FIELDS)))
        with open(self.control_path, "r+b") as control:
            self.control = mmap.mmap(control.fileno(), 0)
        self.connection = 0
        self.server = None
        self.mount()

    def set(self, **faults):
        for name, value in faults.items():
            struct.pack_into("q", self.control, 8 * FIELDS.index(name), value)

    def is_stalled(self):
        return struct.unpack_from("q", self.control, 8 * FIELDS.index("stalled")) == (1,)

    def mount(self):
        self.server = subprocess.Popen(
            [BUILD / "doubles/file-server", self.disk, self.control_path, self.path],
            stdout=subprocess.PIPE)
        if not self.server.stdout.readline():
            pytest.skip("needs /dev/fuse")

    def unmount(self):
        """Files that are open there stay broken."""
        subprocess.run(["fusermount3", "-uz", self.path], check=True)
        self.server.kill()
        self.server.communicate()
        self.server = None

    @contextmanager
    def away(self, kind, error=errno.EIO, percent=100):
        """One of KINDS, "some errors", "stale listings" or "stall at a read", for as long as the
        block lasts."""
        if kind == "unmount":
            self.unmount()
        elif kind in ("stall", "stall at a read"):
            self.set(stalled=1 if kind == "stall" else 2)
        elif kind == "stale listings":
            self.set(listed_until=time.time_ns() - 10**9)
        else:
            self.connection += kind == "errors"
            self.set(error=error, percent=percent, connection=self.connection)
        try:
            yield
        finally:
            self.set(error=0, stalled=0, listed_until=0)
            if kind == "unmount":
                self.mount()

    def close(self):
        if self.server:
            self.unmount()
        self.control.close()

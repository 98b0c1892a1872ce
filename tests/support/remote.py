"""A laptop (the box) and a server called gpu_box, for the tests of pull and --host."""

import fcntl
import io
import os
import pty
import random
import select
import signal
import struct
import termios
import time
import zipfile

from support.gpus import Gpus
from support.harness import RUNNER, wait_for
from support.sshd import Relay, Server

ALIAS = "gpu_box"
LONG_AGO = 1_600_000_000


def noise(size, seed=0):
    return b"data" + random.Random(seed).randbytes(size - 4)


def archive(size=20_000):
    """The bytes of a complete PyTorch checkpoint."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as members:
        members.writestr(zipfile.ZipInfo("model/data.pkl"), b"\x80\x02.")
        members.writestr(zipfile.ZipInfo("model/data/0"), noise(size))
    return packed.getvalue()


class Site:
    def __init__(self, box):
        self.box = box
        self.listeners = []
        self.server = self.add_server("server")
        self.home = self.server.home
        self.config = box.home / ".ssh" / "config"
        self.config.parent.mkdir()
        for name in ("DISPLAY", "WAYLAND_DISPLAY"):
            box.env.pop(name, None)
        box.env["SHELL"] = "/bin/sh"
        self.configure()

    def add_server(self, name):
        passed_on = ("TEST_BOX", "RUNNER_LOCK_DIR", "ASAN_OPTIONS", "UBSAN_OPTIONS", "LC_ALL")
        env = {key: self.box.env[key] for key in passed_on} | {"PATH": "/usr/bin:/bin"}
        self.listeners.append(Server(self.box.root / name, env))
        return self.listeners[-1]

    def configure(self, *settings, port=None):
        cheap = "KexAlgorithms curve25519-sha256"
        self.config.write_text(self.server.entry(ALIAS, *settings, cheap, port=port))

    def relay(self, *settings, **options):
        """Leads the alias through a relay."""
        self.listeners.append(Relay(self.server.port, **options))
        self.configure(*settings, port=self.listeners[-1].port)
        return self.listeners[-1]

    def install_runner(self):
        (self.home / ".local/bin").mkdir(parents=True)
        (self.home / ".local/bin/runner").symlink_to(RUNNER)

    def put(self, name, content, modified=LONG_AGO):
        """A file on the server that, like its folders, was last touched long ago."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        for place in (path, *path.relative_to(self.home).parents):
            os.utime(self.home / place, (modified, modified))
        return path

    def run(self, *args, **options):
        """Without a terminal, wherever the tests were started from."""
        return self.box.run(*args, start_new_session=True, **options)

    def start(self, *args, **options):
        return self.box.start(*args, start_new_session=True, **options)

    def pull(self, path, *args, **options):
        return self.run("pull", f"{ALIAS}:{path}", *args, **options)

    def local(self, name):
        return (self.box.dir / "models" / name).read_bytes()

    def arrived(self):
        """All that is in models/, hidden files too."""
        return sorted(path.name for path in self.box.dir.glob("models/*"))

    def close(self):
        for listener in self.listeners:
            listener.close()


class Terminal:
    """runner on a pseudo-terminal of its own."""

    def __init__(self, box, *args, ignoring=()):
        def prepare():
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            for number in ignoring:
                signal.signal(number, signal.SIG_IGN)

        self.fd, far = pty.openpty()
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
        self.process = box.start(
            *args, stdin=far, stdout=far, stderr=far, start_new_session=True,
            env={"TERM": "xterm", "NO_COLOR": ""}, preexec_fn=prepare)
        self.far = far
        self.shown = b""
        self.seen = 0

    @property
    def text(self):
        while select.select([self.fd], [], [], 0)[0]:
            self.shown += os.read(self.fd, 1 << 16)
        return self.shown.decode(errors="replace")

    def expect(self, text):
        deadline = time.monotonic() + 60
        while (at := self.text.find(text, self.seen)) < 0:
            assert time.monotonic() < deadline, f"no {text!r} in {self.text!r}"
            time.sleep(0.02)
        self.seen = at + len(text)

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def answer(self, question, reply):
        self.expect(question)
        self.type(reply + "\n")

    def finish(self):
        wait_for(lambda: self.text is not None and self.process.poll() is not None)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.fd)
        os.close(self.far)


class Host:
    """One server of a lab, with runner, a GPU queue of its own and a relay in front."""

    def __init__(self, site, alias, gpus, *settings):
        self.alias = alias
        self.server = site.add_server(alias)
        self.home, self.env, self.root = self.server.home, self.server.env, self.server.root
        self.env["RUNNER_LOCK_DIR"] = str(self.root / "locks")
        self.gpus = Gpus(self, gpus)
        self.runner = self.home / ".local/bin/runner"
        self.runner.parent.mkdir(parents=True)
        self.runner.symlink_to(RUNNER)
        self.relay = Relay(self.server.port)
        site.listeners.append(self.relay)
        entry = self.server.entry(alias, *settings, "KexAlgorithms curve25519-sha256",
                                  port=self.relay.port)
        site.config.write_text(site.config.read_text() + entry)

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def replace_runner(self, script):
        self.runner.unlink()
        self.runner.write_text(f"#!/bin/sh\n{script}\n")
        self.runner.chmod(0o755)

"""A real sshd on loopback, and a relay that makes the link to it slow or unreliable.

The account exists only for that sshd, through nss_wrapper, and has the uid of whoever runs this. So
nothing is added to the machine, and no privilege is needed.
"""

import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterable, Optional

USER = "researcher"
PASSWORD = "sesame"
PASSWORD_HASH = ("$6$runner$xRH0aUFJmC/DBx0VC9ML6hEZp36SWZCDhOJnnyN2gaGg8nWGyDggKfZzamqNu0J5AGe4nZp"
                 "/XWlP8IHO6Nlkl0")


def system_file(*patterns: str) -> Path:
    return next(path for pattern in patterns for path in Path("/usr").glob(pattern))


SSHD = shutil.which("sshd", path="/usr/sbin:/usr/bin") or "sshd"


def make_key(path: Path, passphrase: str = "", kind: str = "ed25519") -> str:
    """Returns the public key as "TYPE BASE64"."""
    subprocess.run(["ssh-keygen", "-q", "-a", "1", "-t", kind, "-N", passphrase, "-C", "", "-f",
                    path], check=True)
    return Path(f"{path}.pub").read_text().strip()


class Listener:
    """Hands each connection to a free loopback port to `serve`, on a thread of its own."""

    def __init__(self, serve: Callable[[socket.socket], None]) -> None:
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.socket.getsockname()[1]
        self.connections = 0
        threading.Thread(target=self._accept, args=[serve], daemon=True).start()

    def _accept(self, serve: Callable[[socket.socket], None]) -> None:
        with suppress(OSError):
            while True:
                client, _ = self.socket.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.connections += 1
                threading.Thread(target=serve, args=[client], daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        self.socket.close()


class Server(Listener):
    """`settings`, `shell` and `env` may be changed between logins. Earlier settings win."""

    def __init__(self, root: Path, env: Optional[dict[str, str]] = None) -> None:
        self.root = root
        self.home = root / "home"
        self.home.mkdir(parents=True)
        self.settings: list[str] = []
        self.shell = "/bin/sh"
        self.env = dict(env or {})
        self.daemon_env = {"LD_PRELOAD": "libnss_wrapper.so"}
        self.daemons: list[subprocess.Popen[bytes]] = []
        self.lock = threading.Lock()
        self.host_key = make_key(root / "host_key")
        self.client_key = root / "client_key"
        (root / "authorized_keys").write_text(make_key(self.client_key) + "\n")
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        super().__init__(self._serve)

    def authorize(self, key: str) -> None:
        with (self.root / "authorized_keys").open("a") as keys:
            keys.write(key + "\n")

    def log(self) -> str:
        return (self.root / "log").read_text(errors="replace")

    def write_files(self, folder: Path) -> None:
        ids = f"{os.getuid()}:{os.getgid()}"
        folder.mkdir()
        (folder / "passwd").write_text(f"{USER}:{PASSWORD_HASH}:{ids}::{self.home}:{self.shell}\n"
                                       "sshd:*:65533:65533::/:/bin/false\n")
        (folder / "group").write_text(f"{USER}:x:{os.getgid()}:\n")
        variables = " ".join(f'"{name}={value}"' for name, value in self.env.items())
        subsystem = [] if any(line.startswith("Subsystem") for line in self.settings) else [
            "Subsystem sftp internal-sftp"]
        (folder / "config").write_text("\n".join([
            *self.settings, *subsystem, f"HostKey {self.root}/host_key", "StrictModes no",
            f"AuthorizedKeysFile {self.root}/authorized_keys", "UsePAM no", "PermitRootLogin yes",
            "PasswordAuthentication no", "KbdInteractiveAuthentication no", "PrintLastLog no",
            f"SetEnv {variables}" if variables else "", ""]))

    def _serve(self, client: socket.socket) -> None:
        with client, self.lock:
            folder = self.root / f"login-{len(self.daemons)}"
            self.write_files(folder)
            env = self.daemon_env | {"NSS_WRAPPER_PASSWD": str(folder / "passwd"),
                                     "NSS_WRAPPER_GROUP": str(folder / "group")}
            self.daemons.append(subprocess.Popen(
                [SSHD, "-i", "-f", folder / "config", "-E", self.root / "log"], env=env,
                stdin=client.fileno(), stdout=client.fileno(), stderr=subprocess.DEVNULL,
                start_new_session=True))

    def entry(self, alias: str, *settings: str, port: Optional[int] = None) -> str:
        """A block for an SSH config, and the host's key in the file that the block names."""
        port = port or self.port
        with (self.root / "known_hosts").open("a") as known:
            known.write(f"[127.0.0.1]:{port} {self.host_key}\n")
        own_key = any(line.startswith("IdentityFile") for line in settings)
        lines = [*settings, "HostName 127.0.0.1", f"Port {port}", f"User {USER}",
                 "" if own_key else f"IdentityFile {self.client_key}", "IdentityAgent none",
                 f"UserKnownHostsFile {self.root}/known_hosts", "GlobalKnownHostsFile /dev/null"]
        return f"Host {alias}\n" + "".join(f"  {line}\n" for line in lines)

    def close(self) -> None:
        super().close()
        with self.lock:
            for daemon in self.daemons:
                daemon.kill()
                daemon.wait()


class Relay(Listener):
    """Leads to a loopback port, `delay` seconds late in each direction.

    Each of `cuts` ends one connection after that many bytes from the server. `on_cut` is called
    just before, and `on_bytes` with `downstream` as that grows. `upward_cuts` count the bytes to
    the server.
    """

    def __init__(self, target: int, delay: float = 0, cuts: Iterable[int] = ()) -> None:
        self.target = target
        self.delay = delay
        self.cuts = list(cuts)
        self.on_cut: Callable[[], object] = lambda: None
        self.on_bytes: Callable[[int], object] = lambda count: None
        self.downstream = self.upstream = 0
        self.upward_cuts: list[int] = []
        self.ends: list[socket.socket] = []
        super().__init__(self._serve)

    def _serve(self, client: socket.socket) -> None:
        with client, socket.create_connection(("127.0.0.1", self.target)) as server:
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.ends += [client, server]
            upstream = threading.Thread(target=self._pump, args=[client, server], daemon=True)
            upstream.start()
            self._pump(server, client, True)
            upstream.join()

    def _pump(self, source: socket.socket, sink: socket.socket, down: bool = False) -> None:
        cuts = self.cuts if down else self.upward_cuts
        allowed = cuts.pop(0) if cuts else float("inf")
        under_way: queue.Queue[tuple[float, bytes]] = queue.Queue(1024)
        sender = threading.Thread(target=self._deliver, args=[under_way, sink, source], daemon=True)
        sender.start()
        with suppress(OSError):
            while allowed and (data := source.recv(int(min(allowed, 1 << 18)))):
                allowed -= len(data)
                if down:
                    self.downstream += len(data)
                    self.on_bytes(self.downstream)
                else:
                    self.upstream += len(data)
                under_way.put((time.monotonic() + self.delay, data))
        if not allowed:
            self.on_cut()
        under_way.put((0, b""))
        sender.join()

    def _deliver(self, under_way: "queue.Queue[tuple[float, bytes]]", *ends: socket.socket) -> None:
        while (item := under_way.get())[1]:
            if (early := item[0] - time.monotonic()) > 0:
                time.sleep(early)
            with suppress(OSError):
                ends[0].sendall(item[1])
        self.cut(ends)

    def cut(self, ends: Optional[Iterable[socket.socket]] = None) -> None:
        """Ends the connections that are open now."""
        for end in list(ends or self.ends):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        super().close()
        self.cut()

"""pull beside scp, from a real sshd: on loopback and across a 40 ms round trip.

The checkpoints belong to a run, so pull's time includes asking the host's runner, checking the
recorded SHA-256 and syncing to disk. scp does none of that.
"""

import json
import os
import socket
import statistics
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Iterator

from measure import ROOT, RUNNER, Result, Scratch, Word

sys.path.append(str(ROOT / "tests" / "support"))

from sshd import Listener, Relay, Server  # noqa: E402

MIB = 1 << 20
ONE_WAY = 0.020
ROUNDS = 3
SIZES = {"model1.bin": 1 << 30, "model2.bin": 500_000_000}


def write_checkpoints(scratch: Scratch) -> Path:
    block = b"data" + os.urandom(4 * MIB)
    for name, size in SIZES.items():
        with (scratch.dir / name).open("wb") as file:
            for start in range(0, size, len(block)):
                file.write(block[:size - start])
    scratch.runner("train", "gpu.count=0", "checkpoint.dir=saved", "--", "sh", "-c",
                   'mv model?.bin "$RUNNER_CHECKPOINT_DIR"')
    return scratch.dir / "saved"


def peak_memory(pid: int) -> int:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10
    return 0


def copy(scratch: Scratch, *argv: Word) -> tuple[float, int, str]:
    """Seconds, peak memory and output of a command that writes the file "copy"."""
    os.sync()
    start = time.perf_counter()
    memory = 0
    with subprocess.Popen(argv, cwd=scratch.dir, env=scratch.env, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            memory = max(memory, peak_memory(process.pid))
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        output = process.communicate()[0]
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, argv)
    (scratch.dir / "copy").unlink()
    return seconds, memory, output


def compare(scratch: Scratch, alias: str, path: Path, what: str, factor: int) -> Iterator[Result]:
    config = scratch.dir / "ssh_config"
    scps, pulls = zip(*[
        (copy(scratch, "scp", "-q", "-F", config, f"{alias}:{path}", "copy"),
         copy(scratch, RUNNER, "pull", "--json", "--host", alias, path.name, "copy",
              f"remote.sshConfig={config}", f"remote.runner={RUNNER}")) for _ in range(ROUNDS)])
    theirs, ours = (statistics.median(seconds for seconds, _, _ in side) for side in (scps, pulls))
    memory = max(peak for _, peak, _ in pulls)
    if not all(json.loads(output)["pulled"][0]["sha256"] for _, _, output in pulls):
        raise RuntimeError("the run recorded no SHA-256, so none was checked")
    megabytes = path.stat().st_size / 1e6
    yield Result(what, f"at least {factor}x scp", f"{theirs / ours:.2f}x ({megabytes / ours:.0f} "
                 f"MB/s, scp {megabytes / theirs:.0f} MB/s)", theirs / ours >= factor)
    yield Result("its peak memory", "at most 64 MiB", f"{memory / MIB:.0f} MiB", memory <= 64 * MIB)


def relay_capacity() -> Result:
    size = 256 * MIB

    def flood(client: socket.socket) -> None:
        with client:
            client.sendall(bytes(size))

    with closing(Listener(flood)) as source, closing(Relay(source.port, ONE_WAY)) as relay:
        start = time.perf_counter()
        with socket.create_connection(("127.0.0.1", relay.port)) as link:
            while link.recv(MIB):
                pass
        rate = size / 1e6 / (time.perf_counter() - start)
    return Result("what the delaying relay can carry", "", f"{rate:.0f} MB/s", None)


def run(scratch: Scratch) -> Iterator[Result]:
    saved = write_checkpoints(scratch)
    env = {"RUNNER_HOME": scratch.env["RUNNER_HOME"]}
    with closing(Server(scratch.dir / "server", env)) as server:
        with closing(Relay(server.port, ONE_WAY)) as relay:
            entries = server.entry("near") + server.entry("far", port=relay.port)
            (scratch.dir / "ssh_config").write_text(entries)
            yield from compare(scratch, "near", saved / "model1.bin", "1 GiB on loopback", 1)
            yield from compare(scratch, "far", saved / "model2.bin", "500 MB at 40 ms", 2)
    yield relay_capacity()

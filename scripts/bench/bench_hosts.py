"""--host beside rsync and ssh, with real sshd hosts across a 40 ms round trip.

All ends share this machine's processors, which the 16 hosts' logins then compete for.
"""

import itertools
import json
import random
import shlex
import statistics
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Callable, Iterator

from measure import ROOT, RUNNER, Result, Scratch, side_by_side

sys.path.append(str(ROOT / "tests" / "support"))

from sshd import Relay, Server  # noqa: E402

ONE_WAY = 0.020
FILES = 5000
HOSTS = 16
ROUNDS = 7


def add_host(scratch: Scratch, stack: ExitStack, alias: str) -> Server:
    root = scratch.dir / "hosts" / alias
    env = {"RUNNER_HOME": str(root / "state"), "RUNNER_LOCK_DIR": str(root / "locks")}
    server = stack.enter_context(closing(Server(root, env)))
    relay = stack.enter_context(closing(Relay(server.port, ONE_WAY)))
    with (scratch.dir / "ssh_config").open("a") as config:
        config.write(server.entry(alias, port=relay.port))
    return server


def write_project(project: Path) -> None:
    noise = random.Random(0)
    for number in range(FILES - 1):
        path = project / f"package{number // 50}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'"{noise.randbytes(2000).hex()}"\n')


def edit_to_start(scratch: Scratch, server: Server, reach: list[str]) -> Result:
    """The trainer itself notes when it has started, and which edit it is."""
    project = Scratch(scratch.dir)
    project.dir = scratch.dir / "project"
    write_project(project.dir)
    ssh = ["ssh", "-F", str(scratch.dir / "ssh_config")]
    edits = itertools.count()

    def by_hand() -> None:
        project.run("rsync", "-a", "-e", shlex.join(ssh), "./", "host0:copied/")
        project.run(*ssh, "host0", "cd copied && nohup sh train.sh >/dev/null 2>&1 &")

    def by_runner() -> None:
        project.runner("train", "-d", "--host", "host0", "remote.dir=sent", "gpu.count=0", *reach,
                       "--", "sh", "train.sh")

    def timed(start: Callable[[], None]) -> float:
        stamp = server.root / f"started-{next(edits)}"
        (project.dir / "train.sh").write_text(f"date +%s.%N >{shlex.quote(str(stamp))}\n")
        began = time.time()
        start()
        while not stamp.exists() or not stamp.read_text():
            if time.time() > began + 120:
                raise TimeoutError("the trainer did not start")
            time.sleep(0.02)
        if start is by_runner:
            project.runner("wait", "--host", "host0", *reach)
        return float(stamp.read_text()) - began

    rounds = [(timed(by_hand), timed(by_runner)) for _ in range(ROUNDS + 1)]
    theirs, ours = (statistics.median(side) for side in zip(*rounds[1:]))
    return Result(f"from a one-line edit among {FILES:,} files to a started trainer",
                  "faster than rsync, then ssh",
                  f"{theirs / ours:.2f}x as fast ({ours:.2f} s, against {theirs:.2f} s)",
                  ours < theirs)


def status_of_all(scratch: Scratch, aliases: list[str], reach: list[str]) -> Result:
    for alias in aliases[1:]:
        scratch.runner("train", "--host", alias, "gpu.count=0", *reach, "--", "true")

    def ask_all() -> None:
        answer = json.loads(scratch.runner("status", "--json", "--host", "all",
                                           f"remote.pool={','.join(aliases)}", *reach))
        if {run["remote"] for run in answer["runs"]} != set(aliases):
            raise RuntimeError(f"not every host answered: {answer['unreachable']}")

    one, every = side_by_side(
        [lambda: scratch.runner("status", "--json", "--host", aliases[0], *reach), ask_all], ROUNDS)
    return Result(f"status --host all over {HOSTS} hosts", "at most 2x one host",
                  f"{every / one:.2f}x ({every:.2f} s, one host {one:.2f} s)", every <= 2 * one)


def run(scratch: Scratch) -> Iterator[Result]:
    aliases = [f"host{number}" for number in range(HOSTS)]
    reach = [f"remote.sshConfig={scratch.dir / 'ssh_config'}", f"remote.runner={RUNNER}"]
    with ExitStack() as stack:
        servers = [add_host(scratch, stack, alias) for alias in aliases]
        yield edit_to_start(scratch, servers[0], reach)
        yield status_of_all(scratch, aliases, reach)

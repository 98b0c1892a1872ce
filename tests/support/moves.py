"""A laptop and two servers, atlas and uni, that cannot reach each other; and moves between them
that are cut short."""

import itertools
import json
import struct
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from support.harness import BUILD, RUNNER, Box, wait_for
from support.recovery import content
from support.remote import Site
from support.sshd import Relay

LAST_EPOCH = 6
# Its weights are the list of the epochs behind them. It trains as far as the file `gate`, outside
# every project, allows. It reports a second trainer on any host.
TRAINER = r'''
exec 9> "$TEST_BOX/trainer.lock"
flock -n 9 || echo "a second trainer" >> "$TEST_BOX/violations"
weights() { printf '\x20\0\0\0\0\0\0\0{"w":{"data_offsets":[0,200]}}  %-200s' "$1"; }
history=$([ -z "${1:-}" ] || tail -c 200 "$1" | tr -d ' ')
for ((e = ${#history} + 1; e <= 6; e++)); do
    until [ $e -le "$(cat "$TEST_BOX/gate")" ]; do sleep 0.1 9>&-; done
    history=$history$e
    echo "epoch $e loss 0.$((9 - e)) val_loss $((e == 2 ? 1 : 5)).$e"
    save
done
'''
NUMBERED = 'save() { weights $history > "$RUNNER_CHECKPOINT_DIR/model$e.bin"; }'
CONFIG = """
    trainer.command = bash train.sh
    trainer.resumeArgs = ${run.checkpoint}
    gpu.count = 0
"""


class Host:
    """Its own commands are run without SSH."""

    def __init__(self, site, alias):
        self.alias = alias
        self.box = site.box
        self.server = site.add_server(alias)
        self.relay = Relay(self.server.port)
        site.listeners.append(self.relay)
        self.home = self.server.home
        self.project = self.home / "nn"
        self.project.mkdir()
        self.server.env["RUNNER_HOME"] = str(self.home / "state")
        self.program = self.home / ".local/bin/runner"
        self.program.parent.mkdir(parents=True)
        self.program.symlink_to(RUNNER)

    def run(self, *args, expect=0):
        done = subprocess.run([self.program, *map(str, args)], cwd=self.project, text=True,
                              env=self.server.env | {"HOME": str(self.home)}, errors="replace",
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=180)
        assert expect in (None, done.returncode), f"{args}: {done.stdout}{done.stderr}"
        return done

    def json(self, *args):
        return json.loads(self.run(*args, "--json").stdout)

    def runs(self):
        return self.json("status", "--all")["runs"]

    def status(self, run):
        return self.json("status", run)["runs"][0]

    def files(self):
        """Those of the project, with their contents, but for runner's own passing copies."""
        return {str(path.relative_to(self.project)): path.read_bytes()
                for path in self.project.rglob("*")
                if path.is_file() and path.parent.parent.name != "copies"}


class Hosts:
    def __init__(self, box):
        self.box = box
        self.site = Site(box)
        self.atlas, self.uni = both = [Host(self.site, alias) for alias in ("atlas", "uni")]
        self.site.config.write_text("".join(
            host.server.entry(host.alias, "KexAlgorithms curve25519-sha256", port=host.relay.port)
            for host in both))
        self.allow(0)

    def allow(self, epoch):
        draft = self.box.root / "gate.new"
        draft.write_text(str(epoch))
        draft.rename(self.box.root / "gate")

    def train(self, *settings, saving=NUMBERED, config=CONFIG, until=3):
        """Starts job-1 on atlas, and returns when it waits after that epoch."""
        (self.atlas.project / "train.sh").write_text(saving + TRAINER)
        (self.atlas.project / "job.conf").write_text(config)
        self.atlas.run("train", "-d", "job.conf", *settings)
        self.reach(self.atlas, "job-1", until)

    def reach(self, host, run, epoch):
        def has_saved():
            status = host.status(run)
            assert status["state"] in ("queued", "running"), status
            path = status["checkpoint"] and Path(status["checkpoint"])
            return path and path.exists() and len(weights_of(path)) == epoch

        self.allow(epoch)
        wait_for(has_saved if epoch else lambda: host.status(run)["state"] == "running")

    def move(self, run="atlas:job-1", to="uni", *words, **options):
        return self.site.run("move", run, "--to", to, *words, **options)

    def finish(self, host, run):
        """Asserts that it ends as a run would that was never moved."""
        self.allow(LAST_EPOCH)
        host.run("wait", run)
        assert weights_of(Path(host.status(run)["checkpoint"])) == "123456"
        assert not (self.box.root / "violations").exists()

    def close(self):
        self.site.close()


def weights_of(checkpoint):
    return content(checkpoint / "model.safetensors" if checkpoint.is_dir() else checkpoint)


class DiskFault:
    """The Nth change to a disk on one host, from when the move begins."""

    def __init__(self, hosts, alias, mode, step):
        self.host = getattr(hosts, alias)
        self.counter, self.log = hosts.box.root / "fault.count", hosts.box.root / "fault.log"
        self.counter.write_bytes(bytes(8))
        self.disarm()
        self.host.server.env.update(FAULT_COUNTER=str(self.counter), FAULT_AT=str(step),
                                    FAULT_MODE=mode, FAULT_LOG=str(self.log))
        self.host.program.unlink()
        self.host.program.symlink_to(BUILD / "runner-faults")

    def count_from(self, number):
        with self.counter.open("r+b") as counter:
            counter.write(struct.pack("q", number))

    def arm(self, client):
        self.count_from(0)

    def disarm(self):
        self.count_from(-1 << 60)

    def has_struck(self):
        return self.log.exists()


class LinkFault:
    """At the Nth packet from either host, both links are cut or the user's command is killed."""

    def __init__(self, hosts, _, mode, step):
        self.relays = [hosts.atlas.relay, hosts.uni.relay]
        self.mode, self.step, self.struck = mode, step, False

    def arm(self, client):
        packets = itertools.count(1)

        def strike(_):
            if next(packets) == self.step:
                self.struck = True
                if self.mode == "kill":
                    client().kill()
                for relay in self.relays:
                    relay.cut()

        for relay in self.relays:
            relay.on_bytes = strike

    def disarm(self):
        self.step = 0

    def has_struck(self):
        return self.struck


FAULTS = [("atlas", "die"), ("atlas", "full"), ("uni", "die"), ("uni", "full"), ("link", "cut"),
          ("link", "kill")]


def survives(where, mode, step, resumes_first=False):
    """Returns whether the move had that many steps. With `resumes_first`, the user tries `resume`
    on both hosts before the same command."""
    with tempfile.TemporaryDirectory() as root, closing(Box(root)) as box, \
            closing(Hosts(box)) as hosts:
        atlas, uni = hosts.atlas, hosts.uni
        fault = (LinkFault if where == "link" else DiskFault)(hosts, where, mode, step)
        hosts.train()
        before = atlas.files()
        fault.arm(lambda: client)
        client = hosts.site.start("move", "atlas:job-1", "--to", "uni")
        said = client.communicate(timeout=180)
        fault.disarm()
        print(f"{where} {mode} at step {step}: {said}")
        if resumes_first:
            for host in (atlas, uni):
                for run in host.runs():
                    host.run("resume", "-d", run["id"], expect=None)
            states = [run["state"] for run in atlas.runs() + uni.runs()]
            assert states.count("queued") + states.count("running") < 2
        done = hosts.move(expect=None)
        [run] = uni.runs()
        # A supervisor that met the fault has failed the run, which is whole and at the target.
        if run["state"] in ("failed", "lost"):
            assert where == "uni"
            uni.run("resume", "-d", run["id"])
        else:
            assert done.stdout == f"uni:{run['id']}\n", done.stderr
        hosts.allow(LAST_EPOCH)
        if uni.run("wait", run["id"], expect=None).returncode and where == "uni":
            uni.run("resume", run["id"])
        hosts.finish(uni, run["id"])
        assert "not to be resumed" in atlas.run("resume", "job-1", expect=1).stderr
        assert before.items() <= atlas.files().items()
        assert not list(uni.home.rglob(".runner-part-*"))
        return fault.has_struck()

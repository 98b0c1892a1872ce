"""A pool of hosts over a real network: an sshd in a namespace of its own for each, and a Slurm."""

import json
import subprocess

import pytest

from support.remote import Host, Site
from support.sshd import SSHD, USER
from support.harness import wait_for


@pytest.fixture
def lab(slurm):
    """The laptop is inside the cluster's private network."""
    site = Site(slurm.box)
    yield site
    site.close()


def put_on_network(slurm, host, number):
    """Leads the alias to a listening sshd at the far end of a cable, and returns its pid."""
    folder = host.root / "daemon"
    host.server.write_files(folder)
    address, cable = f"198.51.100.{4 * number + 2}", f"to-{host.alias}"
    slurm.launch(host.alias, "unshare", "--net", "env", "LD_PRELOAD=libnss_wrapper.so",
                 f"NSS_WRAPPER_PASSWD={folder}/passwd", f"NSS_WRAPPER_GROUP={folder}/group",
                 SSHD, "-D", "-e", "-f", folder / "config", "-o", "PidFile none")
    wait_for(lambda: "listening" in (slurm.dir / f"{host.alias}.log").read_text())
    pid = slurm.daemons[host.alias].pid
    slurm.run("ip", "link", "add", cable, "type", "veth", "peer", "name", "eth0", "netns", pid)
    slurm.run("ip", "address", "add", f"198.51.100.{4 * number + 1}/30", "dev", cable)
    slurm.run("ip", "link", "set", cable, "up")
    slurm.run("nsenter", "-t", pid, "-n", "sh", "-c",
              f"ip address add {address}/30 dev eth0 && ip link set eth0 up")
    with (host.root / "known_hosts").open("a") as known:
        known.write(f"{address} {host.server.host_key}\n")
    config = slurm.box.home / ".ssh/config"
    config.write_text(f"Host {host.alias}\n  HostName {address}\n  Port 22\n  User {USER}\n"
                      + config.read_text())
    return pid


def test_an_uncommitted_edit_runs_on_the_free_one_of_three_hosts(slurm, lab):
    box = slurm.box
    busy, down, free = (Host(lab, alias, 1) for alias in ("busy", "down", "free"))
    pids = [put_on_network(slurm, host, number) for number, host in enumerate((busy, down, free))]
    busy.gpus.occupy(0)
    slurm.run("nsenter", "-t", pids[1], "-n", "ip", "address", "flush", "eth0")
    free.write("project/data/set.txt", "its data")
    box.write("runner.properties", "remote.pool = busy, down, free\nremote.dir = project")
    box.write("train.sh", "echo committed")
    subprocess.run("git init -q && git add . && git -c user.name=a -c user.email=a@example.org "
                   "commit -qm first", shell=True, cwd=box.dir, env=box.env, check=True)
    box.write("train.sh", "echo edited, with $(cat data/set.txt)")
    done = lab.run("train", "-d", "--host", "any", "--", "sh", "train.sh")
    assert done.stdout == "free:train-1\n"
    assert "busy is busy" in done.stderr and "down is unreachable" in done.stderr
    assert lab.run("logs", "-f", "free:train-1").stdout == "edited, with its data\n"
    status = json.loads(lab.run("status", "--json", "--host", "all").stdout)
    assert status["unreachable"] == ["down"]


def test_a_cluster_is_taken_when_its_scheduler_can_start_the_job(slurm, lab):
    server, cluster = Host(lab, "atlas", 1), Host(lab, "uni", 2)
    cluster.env["SLURM_CONF"] = slurm.box.env["SLURM_CONF"]
    slurm.box.write("runner.properties", "on.uni.cluster.scheduler = slurm\n"
                                         "on.uni.cluster.walltime = 1h")
    slurm.box.write("train.sh", "echo in job $SLURM_JOB_ID")
    train = ("train", "-d", "--host", "uni,atlas")
    assert lab.run(*train, "--", "sh", "train.sh").stdout == "uni:train-1\n"
    assert lab.run("logs", "-f", "uni:train-1").stdout.strip().removeprefix("in job ").isdigit()
    refused = lab.run(*train, "on.uni.cluster.queue=absent", "--", "sh", "train.sh")
    assert refused.stdout == "atlas:train-1\n" and "cluster.queue" in refused.stderr
    job = slurm.run("sbatch", "--parsable", "-N2", "--exclusive", "-t30", "--wrap", "sleep 1800")
    wait_for(lambda: slurm.jobs()[job.strip()] == "RUNNING")
    lab.run("wait", "atlas:train-1")
    assert lab.run(*train, "--", "sh", "train.sh").stdout == "atlas:train-2\n"
    server.gpus.occupy(0)
    waiting = lab.run(*train, "--", "sh", "train.sh")
    assert waiting.stdout == "uni:train-2\n" and "to wait" in waiting.stderr

"""A real two-node Slurm for one test, inside a network namespace that the test enters.

Each node has a host name and a process table of its own, so that from the login node and from the
other node its processes are as far out of reach as on a cluster. There is no accounting."""

import ctypes
import os
import signal
import subprocess
from pathlib import Path

from support.harness import wait_for

CLONE_NEWNET = 0x40000000
NODES = {"n1": "192.0.2.11", "n2": "192.0.2.12"}
LIBC = ctypes.CDLL(None, use_errno=True)

CONFIG = """
ClusterName=test
SlurmctldHost={login}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={dir}/munge.socket,cred_expire=5
StateSaveLocation={dir}/state
SlurmdSpoolDir={dir}/%n
SlurmctldPidFile={dir}/slurmctld.pid
SlurmdPidFile={dir}/%n.pid
TmpFS={dir}/%n.tmp
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
ReturnToService=2
NodeName=n1 NodeAddr=192.0.2.11 Port=17001 CPUs=4 RealMemory=64000 Gres=gpu:2
NodeName=n2 NodeAddr=192.0.2.12 Port=17002 CPUs=4 RealMemory=64000 Gres=gpu:2
PartitionName=gpu Nodes=n1,n2 Default=YES
PartitionName=urgent Nodes=n1,n2 PriorityTier=2 PreemptMode=OFF
PartitionName=graceful Nodes=n1,n2 GraceTime=300
PartitionName=closed Nodes=n1,n2 State=DOWN
"""

# The shell stays as process 1, so that a node's jobs outlive its slurmd.
BOOT = 'hostname "$1" && mount --bind "$2" /etc/hosts && { slurmd -D -N "$1" & sleep infinity & ' \
       'while :; do wait; done; }'


class Slurm:
    def __init__(self, box):
        self.box = box
        self.dir = box.root / "slurm"
        self.daemons = {}
        self.outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)

    def enter_namespace(self):
        """False where this user may not make one."""
        return LIBC.unshare(CLONE_NEWNET) == 0

    def start(self, *settings):
        (self.dir / "state").mkdir(parents=True)
        self.box.env["SLURM_CONF"] = str(self.dir / "slurm.conf")
        self.box.env["PATH"] += ":/usr/sbin:/sbin"
        self.box.env["TMPDIR"] = str(self.dir)
        # Open MPI and getaddrinfo both want an interface other than the loopback.
        self.run("ip", "link", "add", "near", "type", "veth", "peer", "name", "far")
        for address in NODES.values():
            self.run("ip", "address", "add", f"{address}/24", "dev", "near")
        for interface in ("lo", "near", "far"):
            self.run("ip", "link", "set", interface, "up")
        self.write_config(settings)
        self.launch("munged", "munged", "--foreground", "--force",
                    *(f"--{name}-file={self.dir}/munge.{name}" for name in ("key", "pid", "seed")),
                    f"--socket={self.dir}/munge.socket")
        wait_for((self.dir / "munge.socket").exists)
        self.launch("slurmctld", "slurmctld", "-D")
        for node in NODES:
            (self.dir / f"{node}.tmp").mkdir()
            self.launch(node, "unshare", "--uts", "--pid", "--mount-proc", "--kill-child",
                        "sh", "-c", BOOT, "node", node, self.dir / "hosts")
        wait_for(lambda: self.run("sinfo", "-hN", "-p", "gpu", "-o%t").split() == ["idle"] * 2,
                 what=f"two idle nodes; see the logs in {self.dir}")

    def write_config(self, settings):
        login = os.uname().nodename.split(".")[0]
        files = {
            "slurm.conf": CONFIG.format(dir=self.dir, login=login) + "\n".join(settings) + "\n",
            "cgroup.conf": "CgroupPlugin=cgroup/v1\n",
            "gres.conf": f"Name=gpu File={self.dir}/gpu[0-1]\n",
            "hosts": f"127.0.0.1 localhost {login}\n" + "".join(
                f"{address} {node}\n" for node, address in NODES.items()),
            "munge.key": os.urandom(64).hex(),
        }
        for name, text in files.items():
            (self.dir / name).write_text(text)
        (self.dir / "munge.key").chmod(0o600)
        for index in range(2):
            (self.dir / f"gpu{index}").symlink_to("/dev/null" if index else "/dev/zero")

    def launch(self, name, *argv):
        with open(self.dir / f"{name}.log", "w") as log:
            self.daemons[name] = subprocess.Popen(
                argv, env=self.box.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def run(self, *argv):
        return subprocess.run(list(map(str, argv)), env=self.box.env, cwd=self.box.dir, check=True,
                              stdout=subprocess.PIPE, text=True, timeout=200).stdout

    def jobs(self):
        """The state of every job that there has been, by its id."""
        lines = self.run("squeue", "-h", "-t", "all", "-o", "%i %T").splitlines()
        return dict(line.split() for line in lines)

    def kill_slurmd(self, node):
        for pid in self.box.processes(f"slurmd -D -N {node}"):
            if Path(f"/proc/{pid}/comm").read_text() == "slurmd\n":
                os.kill(pid, signal.SIGKILL)

    def cut_power(self, node):
        """Ends all of a node's processes at once."""
        self.daemons[node].kill()

    def close(self):
        for daemon in self.daemons.values():
            daemon.kill()
            daemon.wait()
        LIBC.setns(self.outside, CLONE_NEWNET)
        os.close(self.outside)

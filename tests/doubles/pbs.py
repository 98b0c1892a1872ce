"""qsub, qstat, qdel and pbsdsh of a small PBS that really runs its jobs, on this machine.

Called as `pbs.py SITE_DIR COMMAND ARGS...`. SITE_DIR/site.json describes the site; a job is the
file SITE_DIR/N.json, written only by the process that looks after it, which takes orders from
SITE_DIR/N.order. The forms of the answers are those of OpenPBS 23 and Torque 4.

It is as strict as a stock OpenPBS: a job starts in a login shell whose profile replaces PATH, it
gets no GPU mask, and it may neither submit nor delete jobs."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

DIR = Path(sys.argv[1])
SITE = json.loads((DIR / "site.json").read_text())
TORQUE = SITE["dialect"] == "torque"
EXIT_FIELD = "exit_status" if TORQUE else "Exit_status"
OVER = "C" if TORQUE else "F"
BARRED = "ON_COMPUTE_NODE" in os.environ and not SITE.get("nodes_may_submit")
# LD_LIBRARY_PATH leads to the double of the GPU driver, which a real node has installed.
OF_THE_NODE = ("HOME", "TEST_BOX", "ASAN_", "UBSAN_", "ON_COMPUTE_NODE")
PROFILE = {"PATH": f"/usr/local/bin:/usr/bin:/bin:{DIR}"}


def refuse(status, words):
    print(words, file=sys.stderr)
    sys.exit(status)


def load(job_id):
    path = DIR / f"{job_id.split('.')[0]}.json"
    return json.loads(path.read_text()) if path.exists() else None


def clock(seconds):
    return time.strftime("%H:%M:%S", time.gmtime(seconds))


def session_members(session):
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if f"PBS_JOBCOOKIE={session}\0".encode() in (entry / "environ").read_bytes():
                yield int(entry.name)
        except OSError:
            continue


class Job:
    def __init__(self, number, options, script):
        self.number, self.options, self.script = number, options, script
        self.resources = dict(item.partition("=")[::2] for item in options.get("-l", []))
        self.cookie = f"{os.getpid()}-{number}"
        self.order_file = DIR / f"{number}.order"
        self.attributes = {"Job_Name": options["-N"][-1], "job_state": "Q"}
        self.attributes |= {f"Resource_List.{k}": v for k, v in self.resources.items()}

    def update(self, **attributes):
        self.attributes |= attributes
        draft = DIR / f"{self.number}.draft"
        draft.write_text(json.dumps(self.attributes))
        draft.rename(DIR / f"{self.number}.json")

    def show_running(self, used):
        self.update(job_state="R", comment="Job run", **{"resources_used.walltime": clock(used)})

    def take_order(self):
        if not self.order_file.exists():
            return None
        order = self.order_file.read_text()
        self.order_file.unlink()
        return order

    def await_turn(self):
        """False if it is deleted first."""
        after = [item.split(":")[1] for item in self.options.get("-W", [])]
        while (DIR / "closed").exists() or any(load(job)["job_state"] != OVER for job in after):
            if self.take_order():
                return False
            time.sleep(0.05)
        return not (after and self.take_order())

    def submitted_environment(self):
        """23.06.06 ignores -V. A node has the test's own variables anyway."""
        if SITE.get("version") != "23.06.06":
            return dict(os.environ)
        listed = [item.partition("=") for item in self.options.get("-v", [""])[-1].split(",")]
        own = {k: v for k, v in os.environ.items() if k.startswith(OF_THE_NODE)}
        return own | {name: value or os.environ[name] for name, _, value in listed if name}

    def environment(self):
        request = self.resources["nodes" if TORQUE else "select"]
        count = sum(int(m[0]) if (m := re.match(r"\d+", part)) else 1
                    for part in request.split("+"))
        node_file = DIR / f"{self.number}.nodes"
        node_file.write_text("".join(f"127.0.0.{node + 1}\n" * 2 for node in range(count)))
        env = dict(self.submitted_environment(), PBS_JOBID=f"{self.number}.head",
                   PBS_JOBCOOKIE=self.cookie, PBS_NODEFILE=str(node_file),
                   PBS_O_WORKDIR=os.getcwd(), PBS_O_PATH=os.environ["PATH"], **PROFILE)
        cores = re.search(r"ncpus=(\d+)", request)
        env["OMP_NUM_THREADS"] = cores[1] if cores else "1"
        return env | ({"PBS_NUM_NODES": str(count)} if TORQUE else {}) | SITE.get("env", {})

    def signal_all(self, number):
        for pid in session_members(self.cookie):
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                continue

    def execute(self, spool):
        """Returns the order that ended it, if any, and its exit status."""
        limit = sum(int(part) * 60 ** power for power, part in
                    enumerate(reversed(self.resources.get("walltime", "9:00:00").split(":"))))
        start = time.monotonic() - SITE.get("first_job_used", 0) * (self.number == 1)
        self.show_running(time.monotonic() - start)
        shell = subprocess.Popen(["/bin/sh", self.script], cwd=os.environ["HOME"], stdout=spool,
                                 stderr=spool, env=self.environment(), start_new_session=True)
        order = None
        while shell.poll() is None and not order:
            used = time.monotonic() - start
            self.show_running(used)
            time.sleep(0.1)
            order = "walltime" if used > limit else self.take_order()
        if order == "walltime":
            print(f"=>> PBS: job killed: walltime {limit + 1} exceeded limit {limit}", file=spool,
                  flush=True)
        elif order == "sister":
            print("=>> PBS: job killed: node 1 (127.0.0.2) requested job die, code 15009",
                  file=spool, flush=True)
        elif order and not TORQUE:
            self.update(comment={"delete": "Job run and terminated",
                                 "preempt": "Job preempted by the scheduler"}.get(order, "Job run"))
        if order in ("delete", "walltime", "preempt", "requeue"):
            self.signal_all(signal.SIGTERM)
            deadline = time.monotonic() + SITE.get("kill_delay", 30)
            while shell.poll() is None and time.monotonic() < deadline:
                time.sleep(0.05)
        while any(session_members(self.cookie)):
            self.signal_all(signal.SIGKILL)
        status = shell.wait()
        return order, status if status >= 0 else 256 - status

    def look_after(self):
        if not self.await_turn():
            return self.update(job_state=OVER, comment="Not Running: closed and terminated")
        with open(DIR / f"{self.number}.spool", "a+") as spool:
            order = "rerun"
            while order in ("rerun", "requeue"):
                order, status = self.execute(spool)
            spool.seek(0)
            Path(self.options["-o"][-1]).write_text(spool.read())
        codes = {"walltime": -11 if TORQUE else -29, "crash": -4 if TORQUE else -14}
        return self.update(job_state=OVER, **{EXIT_FIELD: codes.get(order, status)})


def read_options(script, args):
    words = [word for line in script.splitlines() if line.startswith("#PBS")
             for word in shlex.split(line[4:])] + args
    options = {}
    while words:
        flag = words.pop(0)
        options.setdefault(flag, []).append(True if flag == "-V" else words.pop(0))
    return options


def check_request(options):
    if "PBS_JOBID" in os.environ or BARRED:
        refuse(175, "qsub: Bad UID for job execution")
    alive = [path for path in DIR.glob("[0-9]*.json") if load(path.stem)["job_state"] != OVER]
    if len(alive) >= SITE.get("max_queued", sys.maxsize):
        refuse(38, "qsub: Maximum number of jobs already in queue for user" if TORQUE else
               "qsub: would exceed complex's per-user limit")
    if options.get("-q", ["workq"])[-1] not in ("workq", "gpu"):
        refuse(170, "qsub: Unknown queue")
    for resource in options.get("-l", []):
        name = resource.partition("=")[0]
        if name == "nodes" and not TORQUE:
            refuse(241, "qsub: node(s) specification error")
        if name not in ("walltime", "mem", *(("nodes",) if TORQUE else ("select", "place"))):
            refuse(187, f"qsub: Unknown resource Resource_List.{name}")


def take_number():
    number = len(list(DIR.glob("*.script")))
    while True:
        number += 1
        try:
            (DIR / f"{number}.script").touch(exist_ok=False)
            return number
        except FileExistsError:
            continue


def qsub(args):
    script = Path(args[-1]).read_text()
    options = read_options(script, args[:-1])
    check_request(options)
    while (DIR / "busy").exists():
        time.sleep(0.05)
    number = take_number()
    job = Job(number, options, DIR / f"{number}.script")
    job.script.write_text(script)
    if (DIR / "closed").exists():
        job.update(comment="Not Running: Queue not started.")
    job.update(**({"job_state": "H", "depend": options["-W"][0]} if "-W" in options else {}))
    if SITE.get("executes", True) and os.fork() == 0:
        os.setsid()
        for stream in range(3):
            os.dup2(os.open(DIR / "server.log", os.O_RDWR | os.O_CREAT | os.O_APPEND), stream)
        os.environ["ON_COMPUTE_NODE"] = "yes"
        return job.look_after()
    if SITE.get("drops_reply"):
        refuse(1, "qsub: End of File")
    return print(f"{number}.head")


def show(job_id, attributes):
    print(f"Job Id: {job_id}")
    for name, value in attributes.items():
        print("\n\t".join(re.findall(".{1,40}", f"    {name} = {value}")))
    print()


def qstat(args):
    if args == ["--version"]:
        return print("Version: 4.2.8", file=sys.stderr) if TORQUE else print(
            "pbs_version =", SITE.get("version", "23.06"))
    if "-x" in args and not SITE["history"]:
        refuse(36, "qstat: PBS is not configured to maintain job history")
    while "PBS_JOBID" in os.environ and (DIR / "hesitant").exists():
        time.sleep(0.05)
    named = [word for word in args if not word.startswith("-")]
    status = 0
    for job_id in named or [f"{path.stem}.head" for path in DIR.glob("[0-9]*.json")]:
        job = load(job_id)
        over = not job or job["job_state"] == OVER
        if not over or (job and SITE["history"] and (TORQUE or "-x" in args)):
            show(job_id, job)
        elif named and job and SITE["history"]:
            status = 35
            print(f"qstat: {job_id} Job has finished, use -x or -H to obtain historical job "
                  "information", file=sys.stderr)
        elif named:
            status = 153
            print(f"qstat: Unknown Job Id {'Error ' * TORQUE}{job_id}", file=sys.stderr)
    return sys.exit(status)


def qdel(args):
    job = load(args[0])
    if not job or job["job_state"] == OVER:
        refuse(153, f"qdel: Unknown Job Id {args[0]}")
    if BARRED:
        refuse(159, f"qdel: Unauthorized Request  {args[0]}")
    draft = DIR / f"order.{os.getpid()}"
    draft.write_text("delete")
    draft.rename(DIR / f"{args[0].split('.')[0]}.order")


def pbsdsh(args):
    """Like the real one, it passes on little of the environment."""
    assert args[0] == ("-h" if TORQUE else "-n")
    command = args[2:] if TORQUE else args[3:]
    kept = ("PBS_", "LD_LIBRARY_PATH", *OF_THE_NODE)
    os.execve(command[0], command, {k: v for k, v in os.environ.items() if k.startswith(kept)})


def main(command, *args):
    with open(DIR / "calls", "a") as calls:
        print(command, *args[:3], file=calls)
    if (DIR / "down").exists() and args != ("--version",):
        refuse(255, f"Connection refused\n{command}: cannot connect to server head (errno=15010)")
    for answer in SITE.get("replay", []):
        if " ".join((command, *args)).startswith(answer["call"]):
            print(answer["stdout"], end="")
            refuse(answer["status"], answer["stderr"])
    {"qsub": qsub, "qstat": qstat, "qdel": qdel, "pbsdsh": pbsdsh}[command](list(args))


main(*sys.argv[2:])

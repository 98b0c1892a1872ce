"""Puts the PBS double on a box's PATH, and plays its administrator."""

import json
import shlex
import sys

from support.harness import ROOT


class Pbs:
    """`site` may hold: history, kill_delay, nodes_may_submit, drops_reply, executes, max_queued,
    version, first_job_used (seconds), env (for jobs, as a hook or a profile sets it) and replay
    (fixed answers)."""

    def __init__(self, box, dialect="openpbs", **site):
        self.dir = box.root / "pbs"
        self.dir.mkdir()
        self.site = {"dialect": dialect, "history": True}
        self.configure(**site)
        for command in ("qsub", "qstat", "qdel", "pbsdsh"):
            words = [sys.executable, "-S", ROOT / "tests/doubles/pbs.py", self.dir, command]
            (self.dir / command).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
            (self.dir / command).chmod(0o755)
        box.env["PATH"] = f"{self.dir}:{box.env['PATH']}"

    def put(self, name, text):
        (self.dir / "draft").write_text(text)
        (self.dir / "draft").rename(self.dir / name)

    def configure(self, **site):
        self.site |= site
        self.put("site.json", json.dumps(self.site))

    def switch(self, condition, on=True):
        """`closed` starts no job; `down` answers no command; `busy` holds qsub up, and
        `hesitant` a job's own qstat."""
        if on:
            (self.dir / condition).touch()
        else:
            (self.dir / condition).unlink()

    def order(self, number, order):
        """Ends a job: delete, walltime, preempt, crash, sister (a lost node), requeue (with TERM)
        or rerun (without)."""
        self.put(f"{number}.order", order)

    def jobs(self):
        paths = sorted(self.dir.glob("[0-9]*.json"), key=lambda path: int(path.stem))
        return [json.loads(path.read_text()) for path in paths]

    def is_idle(self):
        return all(job["job_state"] in "FC" for job in self.jobs())

    def calls(self):
        return (self.dir / "calls").read_text().splitlines()

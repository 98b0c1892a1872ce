"""Runs of small Python trainers that save in PyTorch's layout, wherever they please."""

import os
import pickle
import sys
import textwrap
import zipfile

from support.harness import RUNNER

PRELUDE = f"RUNNER = {str(RUNNER)!r}\n" + '''\
import os, pickle, sys, time, zipfile
OUT, FROM = os.environ["RUNNER_CHECKPOINT_DIR"], os.environ.get("RUNNER_RESUME_FROM")
def put(path, content):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
def save(path, mark=0, **inside):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("archive/data.pkl", pickle.dumps({"mark": mark, **inside}, 2))
def arrays(path, name):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr(name + ".npy", b"\\x93NUMPY")
def tear(path):
    put(path, b"PK\\3\\4 and no more")
def load(path):
    return pickle.loads(zipfile.ZipFile(path).read("archive/data.pkl"))["mark"]
def note(*words):
    with open("notes.log", "a") as file:
        print(*words, file=file)
def written(path):
    inner = [os.path.join(top, name) for top, _, names in os.walk(path) for name in names]
    return max(map(os.path.getmtime, inner or [path]))
def await_listed(path, **fields):
    """Waits for the supervisor, so that no test depends on who is quicker."""
    import json, subprocess
    command = [RUNNER, "checkpoints", "--json", os.environ["RUNNER_RUN_ID"]]
    while not any(entry["path"] == os.path.abspath(path) and entry["health"] == "good" and
                  entry["written"] > written(path) - 1e-5 and
                  fields.items() <= entry.items()
                  for entry in json.loads(subprocess.check_output(command))["checkpoints"]):
        time.sleep(0.03)
def await_read(path):
    """The same until it has its SHA-256. The trainer itself is not seen to read it."""
    import subprocess
    await_listed(path, sha256=subprocess.check_output(["sha256sum", path], text=True)[:64])
def await_recorded(path, **fields):
    """The same by the run's events, which also have the parts that are not listed."""
    import glob, json
    journals = "{RUNNER_HOME}/runs/{RUNNER_RUN_ID}/events.*".format(**os.environ)
    def is_recorded():
        lines = [line for name in glob.glob(journals)
                 for line in open(name) if '"stamp"' in line and line.endswith("\\n")]
        return any(event["dir"] + "/" + event["name"] == os.path.abspath(path) and
                   fields.items() <= event.items() and
                   abs(event["modified"] - os.stat(path).st_mtime) < 1e-5 and
                   (event["health"] == "good" or event.get("held"))
                   for event in (json.loads(line.split(" ", 1)[1]) for line in lines))
    while not is_recorded():
        time.sleep(0.02)
def pause(name="paused"):
    print(name)
    while not os.path.exists(name + ".over"):
        time.sleep(0.02)
def die():
    os.kill(os.getpid(), 9)
'''


class Saver:
    """Each attempt is a piece of Python, and the last serves all later ones."""

    def __init__(self, box, *attempts, name="job"):
        self.box, self.name, self.id = box, name, f"{name}-1"
        self.out = box.dir / "models" / self.id
        pieces = [textwrap.dedent(piece) for piece in attempts]
        # A module, so that the script itself does not show that it can resume.
        box.write(f"{name}_pieces.py",
                  f"{PRELUDE}exec({pieces!r}[min(int(sys.argv[1]), {len(pieces)}) - 1])\n")
        box.write(f"{name}.py", f"import {name}_pieces\n")
        box.write(f"{name}.conf", "gpu.count = 0\n"
                  f"trainer.command = {sys.executable} -SB {name}.py ${{run.attempt}}\n")

    def train(self, *settings, expect=0):
        self.told = self.box.run("train", f"{self.name}.conf", *settings, expect=expect).stderr
        return self

    def start(self, *settings):
        """Returns when the trainer has got to `pause()`."""
        self.id = self.box.detach(f"{self.name}.conf", *settings)
        self.box.wait_log(self.id, "paused")
        return self

    def finish(self, state="finished"):
        self.box.write("paused.over", "")
        self.box.wait_state(self.id, state)

    def crash_and_resume(self, *settings, expect=0):
        """Without the wait before an automatic restart."""
        self.train("restart.max=0", *settings, expect=1)
        self.told = self.box.run("resume", self.id, expect=expect).stderr
        return self

    def catalog(self):
        return self.box.json("checkpoints", self.id)["checkpoints"]

    def listed(self):
        return [os.path.relpath(entry["path"], self.box.dir) for entry in self.catalog()]

    def by_name(self, field):
        return {entry["name"]: entry[field] for entry in self.catalog()}

    def best(self):
        """The mark of what `pull --best` delivers."""
        self.box.run("pull", "--best", "--force", "--run", self.id, "pulled/best.pt")
        return mark_of(self.box.dir / "pulled/best.pt")

    def files(self):
        return sorted(set(os.listdir(self.out)) - {".runner"})

    def notes(self):
        return (self.box.dir / "notes.log").read_text().splitlines()


def save(path, mark=0, **inside):
    """As a trainer's `save`, for the user's own files."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("archive/data.pkl", pickle.dumps({"mark": mark, **inside}, 2))
    return path


def mark_of(path):
    return pickle.loads(zipfile.ZipFile(path).read("archive/data.pkl"))["mark"]

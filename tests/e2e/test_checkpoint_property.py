"""Random trainers among a user's files and a second run, through every command that removes, moves
or overwrites. No file that the run did not write is changed or lost.

RUNNER_TEST_SEEDS=500 tries more of them."""

import gzip
import os
import random
import shutil
from pathlib import Path

import pytest

from support.saver import Saver, save

SEEDS = int(os.environ.get("RUNNER_TEST_SEEDS", 12))
# The parts of one save. The trainers number theirs from 1 to 9, and the user from 10.
LAYOUTS = [["epoch_{n}.pt"], ["G_{n}.pth", "D_{n}.pth"], ["model{n}.pt", "opt{n}.pt"],
           ["checkpoint-{n}/pytorch_model.bin", "checkpoint-{n}/optimizer.pt"],
           ["step_{n}/model.pt"], ["step{n}_rank0.pt", "step{n}_rank1.pt"],
           ["weights/ckpt_{n}.pt", "weights/last.pt"]]
NO_SAVES = ["data/train.bin", "base/model.bin", "resnet50.pth", "labels/annotations.pkl",
            "thesis.zip", "results/2024/notes.md", "venv/lib/site-packages/x.pth", "epoch_1.pt.md"]
TRAINER = """
    start = 1 if sys.argv[1] == "1" or {afresh} else 5
    if FROM and not {afresh} and os.path.isfile(FROM): open(FROM, "rb").read()
    os.makedirs({folder}, exist_ok=True)
    for n in range(start, start + 4):
        dies = sys.argv[1] == "1" and n == 4 and {ending!r}
        print(f"epoch {{n}} loss {{'nan' if dies == 'nan' else 1 / n}} val_loss {{{scores}[n]}}")
        for part in {layout!r}:
            path = {folder} + "/" + part.format(n=n)
            save(path + {draft!r}, (os.environ["RUNNER_RUN_ID"], n))
            os.rename(path + {draft!r}, path)
        arrays({folder} + f"/predictions_{{n}}.npz", "logits")
        if dies == "tear": tear(path)
        if dies: die()
        if n == 2 and sys.argv[1] == "1" and {pauses}: pause()
"""
ODDITIES = [os.mkdir, os.mkfifo, lambda path: path.symlink_to("nowhere"),
            lambda path: path.symlink_to("..")]


def content_of(path):
    if path.is_symlink():
        return os.readlink(path)
    return path.read_bytes() if path.is_file() else path.stat().st_mode


class World:
    def __init__(self, box, seed):
        self.box, self.dice = box, random.Random(seed)
        self.layout = self.dice.choice(LAYOUTS)
        self.dir = self.dice.choice(["models/job-1", "models/job-1", ".", "out", "out/a"])
        self.observes = self.dice.random() < 0.75
        self.place = self.dice.choice([self.dir, "elsewhere"]) if self.observes else self.dir
        self.others = {}

    def trainer(self, name, place, **given):
        choices = dict(afresh=self.dice.random() < 0.3, ending=None, pauses=False,
                       draft=self.dice.choice(["", ".tmp"]), layout=self.layout,
                       scores=[round(self.dice.random(), 3) for _ in range(10)])
        return Saver(self.box, TRAINER.format(folder=repr(place), **choices | given), name=name)

    def adopt(self, *paths):
        self.others.update({path: content_of(path) for path in paths})

    def litter(self):
        """Beside or in the run's saves, with what is no plain file."""
        for folder in sorted({path.parent for path in self.own_saves()}):
            path = folder / f"mine{len(self.others)}"
            if self.dice.random() < 0.4:
                self.dice.choice(ODDITIES)(path)
                self.adopt(path)

    def plant(self, names):
        """Without writing over the run's own."""
        for name in names:
            path = self.box.dir / self.dice.choice([self.dir, self.place]) / name
            if not path.exists():
                is_model = name not in NO_SAVES or path.suffix == ".pth"
                self.adopt(save(path, "the user's") if is_model else self.box.write(path, name))

    def plant_saves(self):
        number = self.dice.randrange(10, 99)
        self.plant(part.format(n=number) for part in self.layout if "{n}" in part)

    def own_saves(self):
        paths = (self.box.dir / self.place / part.format(n=n)
                 for part in self.layout for n in range(1, 10))
        return sorted({path for path in paths if path.exists() and path not in self.others})

    def meddle(self):
        """With a file that the run wrote, and that its trainer will not write again."""
        victims = [path for path in self.own_saves() if "1" in path.name + path.parent.name[-2:]
                   and path.name != "last.pt"]
        how = self.dice.choice(["rewrite", "replace", "gzip", "annotate"])
        for path in victims[:1]:
            if how == "gzip":
                packed = Path(f"{path}.gz")
                packed.write_bytes(gzip.compress(path.read_bytes()))
                shutil.copystat(path, packed)
                self.adopt(packed)
            elif how == "annotate":
                self.adopt(self.box.write(path.parent / "notes.md", "the user's"))
            else:
                if how == "replace":
                    path.unlink()
                self.adopt(save(path, "mended by hand"))

    def second_run(self):
        place = Path(self.place, "baseline")
        self.trainer("other", str(place)).train(f"checkpoint.dir={place}")
        self.adopt(*(path for path in (self.box.dir / place).rglob("*") if path.is_file()))

    def follow_archive(self):
        """Earlier saves may be moved, and nothing else."""
        top = self.box.dir / self.dir
        for path in [path for path in self.others if not path.exists()]:
            assert not str(path).endswith(tuple(NO_SAVES))
            moved = top / ".runner/before-job-1" / path.relative_to(top)
            self.others[moved] = self.others.pop(path)

    def run(self, *args):
        done = self.box.run(*args, expect=None)
        assert done.returncode in (0, 1), done.stderr
        self.check(f"{args}: {done.stderr}")

    def check(self, when):
        for path, content in self.others.items():
            assert os.path.lexists(path) and content_of(path) == content, f"{path} after {when}"

    def files(self):
        return {path for path in self.box.dir.rglob("*") if path.is_file()}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_file_of_another_is_changed_or_lost(box, seed):
    world = World(box, seed)
    dice = world.dice
    existing = dice.choice(["resume", "archive"])
    world.plant(dice.sample(NO_SAVES, 4))
    world.plant_saves()
    run = world.trainer("job", world.place, pauses=True, ending=dice.choice([None, "tear", "nan"]))
    run.start(f"checkpoint.dir={world.dir}", f"checkpoint.existing={existing}", "restart.max=0",
              f"trainer.observe={str(world.observes).lower()}",
              dice.choice(["checkpoint.keep=1", "checkpoint.keep=2", "checkpoint.keep=all"]),
              dice.choice(["checkpoint.compress=true", "checkpoint.compress=false"]))
    if existing == "archive":
        world.follow_archive()
    # Unobserved, whatever appears meanwhile in a folder that is named after the run is the run's.
    if world.observes or world.dir != "models/job-1":
        world.plant_saves()
        world.second_run()
        world.litter()
    box.write("paused.over", "")
    world.run("wait", run.id)
    world.plant_saves()
    world.run("resume", run.id)
    world.meddle()
    world.litter()
    for choice in "--best", "--latest":
        for part in world.layout:
            world.adopt(box.write(Path("got", part.format(n=8)).with_name("notes.md"), "mine"))
        world.run("pull", "--force", choice, "--run", run.id, "got/")

    before = world.files()
    removable = [entry for entry in run.catalog() if entry["removable"]]
    planned = box.json("rm", "--dry-run", "--checkpoints", run.id)["files"]
    assert world.files() == before
    world.run("rm", "--checkpoints", run.id)
    assert before - world.files() == {path for path in before
                                      if any(path.is_relative_to(gone) for gone in planned)}
    is_littered = any(not path.is_file() for path in world.others) and "/" in world.layout[0]
    assert removable or is_littered or not (world.observes or world.dir == "models/job-1")
    assert not any(os.path.exists(entry["path"]) for entry in removable)

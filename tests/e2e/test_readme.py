"""The README's commands work as printed, and the manual's links lead somewhere."""

import re
import shlex
import shutil
import subprocess

from support.harness import ROOT

README = (ROOT / "README.md").read_text()


def test_the_readmes_commands(box):
    shutil.copytree(ROOT / "props", box.dir / "props")
    box.write("runner.properties", "training.trainSize = 512\ntraining.testSize = 128\n"
                                   "training.device = cpu\n")
    shutil.copy(ROOT / "props/tutorial/train.py", box.dir)
    box.write("bin/python", '#!/bin/sh\nexec python3 "$@"\n', executable=True)
    box.env["PATH"] = f"{box.dir}/bin:{box.env['PATH']}"
    box.write(box.home / ".config/runner/defaults.properties", "gpu.whenAbsent = cpu\n")
    blocks = "".join(README.split("```")[1::2])
    commands = re.findall(r"^(?:\$ )?runner (.*)$", blocks, re.MULTILINE)
    assert len(commands) > 8
    for command in commands:
        box.run(*shlex.split(command, comments=True))
    assert (box.dir / "models/model19.bin").read_bytes() == \
        (box.dir / "models/sli-1/model19.bin").read_bytes()
    assert box.status("train-2")["argv"][-1] == "1e-4" and (box.dir / "models/model-5.pkl").exists()


def test_every_make_target_in_the_manual_exists():
    listed = subprocess.check_output(["make", "-s", "help"], cwd=ROOT, text=True)
    targets = {line.split()[0] for line in listed.splitlines()}
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        assert set(re.findall(r"(?:^|`)make ([a-z-]+)(?:`| {2}|$)", page.read_text(),
                              re.MULTILINE)) <= targets, page


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page} links to {name}"
            assert not anchor or anchor in anchors(target), f"{page} links to {name}#{anchor}"


def test_the_readme_lists_every_page_once():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", README.partition("## Manual")[2])
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))

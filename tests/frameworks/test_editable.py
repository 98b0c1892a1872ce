"""A project that is installed with `pip install -e` still runs each run's own code."""

import subprocess

import pytest

from support.gpus import Gpus

PROJECT = """
    [project]
    name = "lab"
    version = "1"
    scripts = {{fit = "lab.fit:main"}}
    [tool.setuptools]
    packages = ["lab"]
    {}
"""


@pytest.mark.parametrize("source", ["src", "."])
@pytest.mark.parametrize("setup", [False, True])
def test_an_editable_install_leads_to_the_runs_code(box, frameworks, source, setup):
    box.dir = box.dir / "my project"
    box.write("pyproject.toml", PROJECT.format('package-dir = {"" = "src"}' * (source == "src")))
    box.write("data/set.txt", "samples")
    box.write(f"{source}/lab/__init__.py", "")
    box.write(f"{source}/lab/fit.py", """
        import os
        def main():
            from lab.model import NAME
            with open(os.environ["RUNNER_RUN_ID"] + ".txt", "w") as out:
                print(NAME, open("data/set.txt").read(), file=out)
    """)
    box.write("scripts/go.py", "from lab.fit import main\nmain()")
    env = box.dir / ".venv"
    python = frameworks / "python"
    subprocess.run([python, "-m", "venv", "--without-pip", env], check=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation",
                    "--prefix", env, "-e", box.dir], check=True, env=box.env)
    start = ["trainer.setup=. .venv/bin/activate", "--", "python"] if setup else \
        ["--", env / "bin" / "python"]
    gpus = Gpus(box, 1)
    gpus.occupy(0)
    runs = {}
    for name, program in (("first", "scripts/go.py"), ("second", env / "bin" / "fit")):
        box.write(f"{source}/lab/model.py", f"NAME = {name!r}")
        runs[name] = box.detach(*start, program)
    (box.dir / source / "lab" / "model.py").unlink()
    gpus.vacate(0)
    box.run("wait", *runs.values())
    for name, run in runs.items():
        assert (box.dir / f"{run}.txt").read_text() == f"{name} samples\n"

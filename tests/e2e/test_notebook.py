"""rerun, diff, compare and tag; time limits and webhooks."""

import csv
import http.server
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support.batch import QUICK
from support.harness import ROOT, wait_for

CPU = "gpu.count=0"
PYTHON = sys.executable
TRAIN = """
    import sys, model
    print("epoch 1 val_loss", model.SCALE * float(sys.argv[sys.argv.index("--lr") + 1]))
"""


def train(box, lr, *more, python=PYTHON, settings=()):
    return box.json("train", CPU, *settings, "--", python, "train.py", "--lr", lr, *more)["runs"][0]


@pytest.fixture
def project(box):
    box.write("train.py", TRAIN)
    box.write("model.py", "SCALE = 2\n")
    return box


def test_rerun_gives_the_same_weights_after_the_config_was_edited(box):
    config = box.write("fit.cfg", (ROOT / "props" / "classifier.cfg").read_text())
    first = box.json("train", config, CPU, *QUICK)["runs"][0]
    config.write_text(config.read_text().replace("128", "32"))
    again, edited = (box.json(*command)["runs"][0]
                     for command in (["rerun", "fit-1"], ["train", config, CPU, *QUICK]))
    weights = [Path(run["checkpoint"]).read_bytes() for run in (first, again, edited)]
    assert weights[0] == weights[1] != weights[2] and again["id"] == "fit-2"


def test_rerun_keeps_the_code_and_takes_a_new_command(project):
    first = train(project, "0.5")
    project.write("model.py", "SCALE = 3.0\n")
    runs = [project.json("rerun", first["id"], *more, cwd=project.home)["runs"][0]
            for more in ([], ["--", PYTHON, "train.py", "--lr", "2"], ["--new-code"])]
    assert [run["best"]["value"] for run in runs] == [1, 4, 1.5]


def test_compare_shows_what_differs_with_the_best_first(project):
    train(project, "0.5", "--seed=1")
    train(project, "0.25", "--seed=1", settings=["run.tags=short, new", "run.note=a try"])
    runs = project.json("compare")["runs"]
    assert [(run["id"], run["differs"], run["tags"], run["note"]) for run in runs] == [
        ("train-2", {"--lr": "0.25"}, ["new", "short"], "a try"),
        ("train-1", {"--lr": "0.5"}, [], None)]
    rows = list(csv.DictReader(project.run("compare", "--csv", "--tag", "new").stdout.splitlines()))
    assert len(rows) == 1 and "train-2" in rows[0].values()
    assert "--lr" in project.run("compare").stdout.splitlines()[0]
    assert ">--lr<" in project.run("report", "train-1", "train-2", "-o", "-").stdout


def test_diff_names_options_code_and_packages(project):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", project.root / "env"], check=True)
    python = project.root / "env" / "bin" / "python"
    site = next((project.root / "env").glob("lib/*/site-packages"))
    (site / "numpy-1.26.4.dist-info").mkdir()
    train(project, "0.5", python=python)
    (site / "numpy-1.26.4.dist-info").rename(site / "numpy-2.0.0.dist-info")
    project.write("model.py", "SCALE = 3.0\n")
    train(project, "0.25", python=python)
    changed = {"code": ["model.py"], "packages": {"numpy": ["1.26.4", "2.0.0"]}, "remarks": []}
    assert project.json("diff", "train-1", "train-2") == \
        changed | {"settings": {"--lr": ["0.5", "0.25"]}}
    assert project.json("diff", "train-1") == changed | {"settings": {}}
    assert "-SCALE = 2\n+SCALE = 3.0\n" in project.run("diff", "train-1").stdout


def test_tags_and_states_pick_runs(box):
    for program in ("true", "true", "false"):
        box.run("train", CPU, "--", program, expect=None)
    box.run("tag", "true-1", "keep", "old", "--note", "the baseline")
    box.run("tag", "false-1", "old")
    box.run("tag", "true-1", "--remove", "old")

    def listed(*options):
        return [run["id"] for run in box.json("status", *options)["runs"]]
    assert listed("--tag", "keep") == ["true-1"] and listed("--state", "failed") == ["false-1"]
    assert box.status("true-1")["note"] == "the baseline"
    assert box.json("rm", "--dry-run", "--state", "finished")["runs"] == ["true-2", "true-1"]
    box.run("rm", "--tag", "old", "--state", "finished", expect=None)
    box.run("rm", "--tag", "old")
    box.run("rm", expect=2)
    assert listed() == ["true-2", "true-1"]


def test_runs_without_kept_code_are_compared_and_rerun(box):
    shutil.copytree(ROOT / "tests/fixtures/store-v1", box.store)
    trials = box.json("compare", "search")["runs"]
    assert [(run["differs"]["rate"], run["code"]) for run in trials] == [("0.1", None),
                                                                         ("0.2", None)]
    assert "no code" in box.run("diff", "search-1-1", "search-1-2").stderr
    said = box.run("rerun", "big", f"trainer.dir={box.dir}", CPU, "--", "true").stderr
    assert "taken as they are now" in said and box.status("big-2")["code"]


def test_diff_of_one_run_reads_its_config_again(box):
    command = "gpu.count = 0\ntrainer.command = echo --lr ${lr} ${run.id}\n"
    box.write("job.conf", command + "lr = 1\nb = 1")
    box.run("train", "job.conf", "b=2")
    box.write("job.conf", command + "lr = 3\nb = 5")
    assert box.json("diff", "job-1", cwd=box.home)["settings"] == {"lr": ["1", "3"]}


def test_a_time_limit_saves_and_stops_and_counts_across_restarts(box):
    box.write("train.sh", r"""
        trap 'printf "\002\0\0\0\0\0\0\0{}" > "$RUNNER_CHECKPOINT_DIR/model1.safetensors"' USR1
        [ -e crashed ] || { touch crashed; sleep 1; exit 1; }
        while :; do sleep 0.02; done
    """)
    run = box.json("train", CPU, "run.timeLimit=2s", "checkpoint.signal=USR1", "restart.max=1",
                   "--", "sh", "train.sh", expect=3)["runs"][0]
    assert "run.timeLimit" in run["reason"] and Path(run["checkpoint"]).exists()
    events = [json.loads(line[9:]) for line in (Path(run["dir"]) / "events.1").open()]
    times = {kind: [e["t"] for e in events if e["e"] == kind]
             for kind in ("attempt", "exited", "stopping")}
    first = times["exited"][0] - times["attempt"][0]
    assert first + times["stopping"][0] - times["attempt"][1] >= 2
    assert box.json("resume", "run.timeLimit=1s", expect=3)["runs"][0]["attempt"] == 3


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers["Content-Type"], body))
        self.send_response(self.server.answer)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hook(box):
    box.env["no_proxy"] = "127.0.0.1"
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.posts, server.answer = [], 204
        server.url = f"http://127.0.0.1:{server.server_port}/services/T0/s3cr3t?a=[1]"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_webhook_gets_a_readable_message(box, hook):
    box.run("train", CPU, f"run.webhook={hook.url}", "--", "sh", "-c",
            "echo epoch 1 val_loss 0.25; exit 4", expect=1)
    path, kind, body = wait_for(lambda: hook.posts)[0]
    assert (path, kind) == ("/services/T0/s3cr3t?a=[1]", "application/json")
    assert body["text"] == body["content"] and body["allowed_mentions"] == {"parse": []}
    assert body["text"].startswith("sh-1 failed after") and "val_loss 0.25" in body["text"]


def test_a_failing_webhook_harms_nothing_and_its_url_stays_secret(box, hook):
    hook.answer = 404
    box.detach(CPU, f"run.webhook={hook.url}", "restart.max=1", "--", "sh", "-c",
               'cat "$RUNNER_CONFIG"; [ -e once ] || { touch once; exit 1; }\n'
               'until [ -e go ]; do sleep 0.02; done')
    wait_for(lambda: "HTTP status 404" in box.run("status", "sh-1").stdout)
    box.write("go", "")
    box.run("wait", "sh-1")
    box.run("train", CPU, "--", "true")
    for command in (["status", "sh-1"], ["status", "--json", "sh-1"], ["logs", "sh-1"],
                    ["report", "sh-1", "-o", "-"], ["compare"], ["diff", "sh-1", "true-1"],
                    ["config", f"run.webhook={hook.url}"]):
        assert "s3cr3t" not in box.run(*command).stdout, command
    refused = box.run("train", "run.webhook=s3cr3t", CPU, "--", "true", expect=2)
    assert "s3cr3t" not in refused.stderr


def test_a_trainers_key_loses_blanks_and_quotes_but_not_in_its_file(box):
    box.write("job.conf", 'gpu.count = 0\nlr = 0.001  \nout = "my runs"\nlist = "a", "b"\n'
                          'kept = \\"x\\"\nwhen.single.note = \'b\' # why\n'
                          'trainer.forward = --{key}={value}\n'
                          'trainer.command = sh show.sh ${lr} ${out}\n')
    box.write("show.sh", 'printf "<%s>" "$@"; cat "$RUNNER_CONFIG"')
    box.run("train", "job.conf")
    shown = box.run("logs").stdout
    assert shown.startswith('<0.001><my runs><--kept="x"><--list="a", "b"><--note=b>')
    assert {"lr=0.001  ", 'out="my runs"', "note='b' # why"} <= set(shown.splitlines())


def test_packages_are_found_behind_pyenv_and_from_frozen_code(box):
    for version, torch in (("3.9.2", "1.0"), ("3.11.4", "2.0")):
        box.write(f"../pyenv/versions/{version}/lib/python{version[:-2]}/site-packages/"
                  f"torch-{torch}.dist-info/METADATA", "")
    box.write("../pyenv/version", "3.9.2\n")
    box.write(".venv/lib/python3.11/site-packages/torch-3.0.dist-info/METADATA", "")
    box.write(".venv/pyvenv.cfg", "home = /usr/bin\n")
    for python in ("../pyenv/shims/python", ".venv/bin/python"):
        box.write(python, "#!/bin/sh\n").chmod(0o755)
    train = ("train", "gpu.count=0", "run.name=a", "env.PYENV_VERSION=")
    box.run(*train, "--", box.root / "pyenv/shims/python")
    box.write(".python-version", "3.11\n")
    box.run(*train, "--", box.root / "pyenv/shims/python")
    box.run(*train, "trainer.workspace=own", "--", ".venv/bin/python")
    assert box.json("diff", "a-1", "a-2")["packages"] == {"torch": ["1.0", "2.0"]}
    assert box.json("diff", "a-2", "a-3")["packages"] == {"torch": ["2.0", "3.0"]}
    assert box.json("diff", "a-3")["packages"] == {}

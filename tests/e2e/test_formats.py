"""Run folders of every released format open whole. The fixtures are frozen: never remake one."""

import json
import shutil

import pytest

from support.harness import ROOT


@pytest.fixture(params=["with its summaries", "from its events alone"])
def old(box, request):
    shutil.copytree(ROOT / "tests/fixtures/store-v1", box.store)
    if request.param == "from its events alone":
        for summary in box.store.glob("runs/*/summary"):
            summary.unlink()
    return box


def test_runs_of_format_1_open(old):
    lm, big = old.status("lm"), old.status("big")
    assert (lm["state"], lm["attempt"], lm["epoch"], lm["loss"]) == ("finished", 2, 4, 0.5)
    assert (lm["host"], lm["gpus"], lm["batch_size"]) == ("server", [0], 64)
    assert lm["best"]["value"] == 0.55 and lm["best"]["checkpoint"].endswith("/model3.bin.gz")
    assert [attempt["exit_code"] for attempt in lm["attempts"]] == [1, 0]
    assert lm["argv"] == ["sh", "train.sh", "0.1"]
    assert round(lm["energy_j"]) == 304
    assert (big["state"], big["failure"], big["exit_code"]) == ("failed", "gpu_oom", 1)
    assert old.run("logs", "lm", "--grep", "Error").stdout == "RuntimeError: a crash\n"
    assert old.json("scores", "lm")["loss_points"] == 4
    assert round(sum(epoch["joules"] for epoch in old.json("energy", "lm")["epochs"])) == 304
    assert [trial["values"] for trial in old.json("status", "search")["runs"]] == \
        [{"rate": "0.1"}, {"rate": "0.2"}]
    old.run("report", "lm", "-o", "report.html")
    assert "lm-1" in (old.dir / "report.html").read_text()


def test_a_run_of_format_1_resumes_and_its_ids_stay_used(old):
    old.run("resume", "big", f"trainer.dir={old.dir}", "gpu.count=0",
            "trainer.command=echo ${training.persistence.batchSize} ${run.attempt}")
    assert old.run("logs", "big", "-n", "1").stdout == "256 2\n"
    assert old.detach("run.name=big", "gpu.count=0", "--", "true") == "big-2"


@pytest.mark.parametrize("summaries", [True, False])
def test_runs_of_release_0_2_0_open(box, summaries):
    shutil.copytree(ROOT / "tests/fixtures/store-0.2.0", box.store)
    for summary in [] if summaries else box.store.glob("runs/*/summary"):
        summary.unlink()
    fit = box.status("fit")
    assert (fit["state"], fit["epoch"], fit["gpus"]) == ("finished", 3, [0])
    assert (fit["tags"], fit["note"]) == (["baseline", "paper"], "first try")
    assert fit["code"].startswith("f5a13bd") and round(fit["energy_j"]) == 20
    assert fit["best"]["checkpoint"].endswith("/out/model-3.pkl")
    assert box.status("tune")["argv"][-1].endswith("model-3.pkl")
    assert "+# edited" in box.run("diff", "fit", "tune").stdout
    assert box.json("profile", "fit")["seconds"]["startup"] > 0
    assert [trial["values"] for trial in box.json("status", "search")["runs"]] == \
        [{"epochs": "3"}, {"epochs": "2"}]


@pytest.mark.parametrize("command", ["status", "logs", "scores", "resume", "stop", "rm"])
def test_a_newer_format_gets_a_clear_message(box, command):
    shutil.copytree(ROOT / "tests/fixtures/store-v1", box.store)
    manifest = box.store / "runs/lm-1/run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    assert "Upgrade runner" in box.run(command, "lm-1", expect=1).stderr
    assert manifest.exists()

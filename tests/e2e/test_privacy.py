"""Tokens in settings and in the environment stay with their user."""

import pytest

from support.gpus import Gpus
from support.harness import wait_for
from support.pbs import Pbs

TOKEN = "correct-horse-battery"


def open_to_others(box):
    return [path for path in (box.store, *box.store.rglob("*"))
            if not path.is_symlink() and path.stat().st_mode & 0o077]


@pytest.mark.parametrize("words", [["train"], ["sweep", "sweep.vary.lr=1,2"],
                                   ["train", "cluster.scheduler=openpbs", "gpu.count=0"]])
def test_the_store_is_private_whatever_the_umask(box, words):
    Gpus(box, 1)
    Pbs(box)
    box.write("a.conf", "trainer.command = echo epoch 1 loss 0.5")
    box.run(words[0], "a.conf", *words[1:], umask=0)
    wait_for(lambda: not box.processes(), what="the run's processes to end")
    # A scheduler picks the mode of its own output, which the folders around it cover.
    assert [path for path in open_to_others(box) if path.suffix != ".out"] == []


def test_the_shared_queue_holds_no_setting(box):
    Gpus(box, 1)
    run = box.detach(f"env.HF_TOKEN={TOKEN}", "--", "sh", "-c", "sleep 600", TOKEN)
    box.wait_state(run, "running")
    shared = "".join(path.name + path.read_text() for path in (box.root / "locks").iterdir())
    assert run in shared and TOKEN not in shared


def test_secret_variables_are_hidden_in_commands_and_notes(box):
    inherited = {"DB_PASSWORD": "staple-staple"}
    box.write("fit.sh", 'echo "RuntimeError: $1 and $DB_PASSWORD were rejected"; exit 1')
    box.run("train", "gpu.count=0", "--", "sh", "fit.sh", "${env.MY_TOKEN}", expect=1,
            env=inherited | {"MY_TOKEN": TOKEN})
    box.run("report", "-o", "out/report.html", env=inherited)
    box.run("export", "tensorboard", "-o", "out/board", env=inherited)
    box.run("export", "prometheus", "-o", "out/runs.prom", env=inherited)
    written = b"".join(p.read_bytes() for p in (box.dir / "out").rglob("*") if p.is_file())
    assert b"(hidden) and (hidden) were rejected" in written
    assert TOKEN.encode() not in written and b"staple" not in written


def test_secrets_inside_values_reach_no_report_or_export(box):
    values = ["env.A=https://chat.example.invalid/services/T0/B0/PRIVATEone1",
              "b=https://example.invalid/set.tar?sv=1&sig=PRIVATEtwo",
              "c=postgres://me:PRIVATEthree@example.invalid/db", "d=me:PRIVATEfour@tcp(db)/runs"]
    box.write("fit.sh", 'echo "RuntimeError: /services/T0/B0/PRIVATEone1 refused PRIVATEthree, '
              'PRIVATEfour and https://example.invalid/x?X-Amz-Signature=PRIVATEfive"; exit 1')
    box.run("train", "gpu.count=0", *values, "--", "sh", "fit.sh", expect=1)
    box.run("report", "-o", "out/report.html")
    box.run("export", "tensorboard", "-o", "out/board")
    written = b"".join(p.read_bytes() for p in (box.dir / "out").rglob("*") if p.is_file())
    assert b"example.invalid/set.tar?sv=1&sig=(hidden)" in written
    assert b"PRIVATE" not in written


def test_a_notification_holds_no_secret(box):
    box.write("bin/sbatch", '#!/bin/sh\necho "error: over quota for PRIVATEword" >&2; exit 1',
              executable=True)
    box.run("train", "gpu.count=0", "cluster.scheduler=slurm", "db=sql://me:PRIVATEword@db/runs",
            "run.notify=tee told", "--", "true", expect=None,
            env={"PATH": f"{box.dir}/bin:{box.env['PATH']}"})
    told = wait_for(lambda: (box.dir / "told").exists() and (box.dir / "told").read_text())
    assert "over quota for (hidden)" in told and "PRIVATE" not in told

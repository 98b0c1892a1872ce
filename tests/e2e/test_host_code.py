"""train --host sends the project's code."""

import hashlib
import json
import subprocess

import pytest

from support.remote import Host, archive, noise

HOST = ("--host", "atlas")
TRAIN = ("--", "sh", "train.sh")


@pytest.fixture
def atlas(site):
    site.box.write("runner.properties", "remote.dir = project\ngpu.count = 0")
    site.box.write("train.sh", ". ./lib/words.sh; echo $word $(cat data/set.txt)")
    site.box.write("lib/words.sh", "word=first")
    host = Host(site, "atlas", 0)
    host.write("project/data/set.txt", "theirs")
    return host


def logs(site, run=None):
    return site.run("logs", *([run] if run else HOST)).stdout


def git(box, *words):
    return subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words],
                          cwd=box.dir, env=box.env, check=True, capture_output=True,
                          text=True).stdout.strip()


def test_an_uncommitted_edit_runs_beside_the_hosts_data_and_replaces_nothing(site, atlas):
    git(site.box, "init")
    git(site.box, "add", ".")
    git(site.box, "commit", "-m", "first")
    site.box.write("lib/words.sh", "word=edited; echo result >out.txt")
    old = atlas.write("project/lib/words.sh", "word=stale")
    done = site.run("train", *HOST, *TRAIN)
    assert "atlas runs your code" in done.stderr and "later changes" not in done.stderr
    assert logs(site) == "edited theirs\n"
    assert old.read_text() == "word=stale"
    assert (atlas.home / "project/out.txt").read_text() == "result\n"
    assert not (atlas.home / "project/train.sh").exists()
    assert git(site.box, "rev-parse", "HEAD")[:7] in site.run("status", "atlas:train-1").stdout


def test_whose_code_runs_is_chosen_and_said(site, atlas):
    atlas.write("project/train.sh", "echo its own")
    assert "its own code" in site.run("train", *HOST, "remote.code=host", *TRAIN).stderr
    assert logs(site) == "its own\n"
    inline = ("--", "sh", "-c", "ls")
    assert "its own code" in site.run("train", *HOST, *inline).stderr
    assert "lib" not in logs(site)
    site.run("train", *HOST, "on.atlas.remote.code=send", *inline)
    assert "lib" in logs(site)


def test_only_what_is_lacking_travels_and_a_cut_costs_little(site, atlas):
    for number in range(20):
        (site.box.dir / f"lib/part{number}.py").write_bytes(noise(150_000, number).hex().encode())
    whole = 20 * 300_000
    atlas.relay.upward_cuts = [whole * 5 // 6]
    assert "trying again" in site.run("train", *HOST, *TRAIN).stderr
    assert whole < atlas.relay.upstream < 1.5 * whole
    site.box.write("lib/words.sh", "word=second")
    (site.box.dir / "lib/part0.py").rename(site.box.dir / "lib/renamed.py")
    (site.box.dir / "lib/part1.py").unlink()
    atlas.relay.upstream = 0
    assert "sent 1 of" in site.run("train", *HOST, *TRAIN).stderr
    assert atlas.relay.upstream < 20_000 and logs(site) == "second theirs\n"


def test_a_file_that_was_damaged_there_is_sent_again(site, atlas):
    content = (site.box.dir / "lib/words.sh").read_bytes()
    atlas.write(f".local/state/runner/code/incoming/{hashlib.sha256(content).hexdigest()}",
                "word=wrong")
    site.run("train", *HOST, *TRAIN)
    assert logs(site) == "first theirs\n"


@pytest.mark.parametrize("folder", ["project", "project/jobs"])
def test_from_a_folder_below_the_root(site, atlas, folder):
    git(site.box, "init")
    job = site.box.write("jobs/go.sh", ". ../lib/words.sh; echo $word $(cat ../data/set.txt)")
    site.run("train", *HOST, f"remote.dir={folder}", "gpu.count=0", "--", "sh", job, cwd=job.parent)
    assert logs(site) == "first theirs\n"


def test_a_missing_folder_is_made_but_not_by_a_dry_run(site, atlas):
    site.run("train", *HOST, "--dry-run", "remote.dir=new/place", *TRAIN)
    assert not (atlas.home / "new").exists()
    assert "no data yet" in site.run("train", *HOST, "remote.dir=new/place", *TRAIN).stderr
    assert (atlas.home / "new/place").is_dir()


def test_odd_names_stay_text(site, atlas):
    name = "it's $(touch ran) ${x}\n`é`.sh"
    site.box.write(f"lib/{name}", "echo odd")
    site.box.write("train.sh", "for part in lib/it*; do . \"./$part\"; done")
    site.run("train", *HOST, "remote.dir=a 'b' $(touch ran)", *TRAIN)
    assert site.run("logs", "atlas:train-1").stdout == "odd\n"
    assert not list(atlas.home.glob("**/ran"))


def test_the_build_runs_there_and_leaves_the_hosts_files(site, atlas):
    site.box.write("make.sh", "printf '#!/bin/sh\\necho built in %s' ~ >tool; chmod +x tool")
    old = atlas.write("project/tool", "the user's")
    site.run("train", *HOST, "remote.code=send", "trainer.build=sh make.sh", "--", "./tool")
    assert logs(site) == f"built in {atlas.home}\n" and old.read_text() == "the user's"
    assert not (site.box.dir / "tool").exists()


def test_checkpoints_are_found_with_no_config_and_pulled(site, atlas):
    (atlas.home / "project/data/weights").write_bytes(archive())
    site.box.write("train.sh", """
        mkdir -p out
        for epoch in 1 2 3; do
            echo epoch $epoch loss 0.5 val_loss 0.$((1 + (epoch - 2) * (epoch - 2)))
            cat data/weights >out/epoch$epoch.pt
        done
    """)
    site.run("train", *HOST, *TRAIN)
    files = json.loads(site.run("files", "--json", "atlas:train-1").stdout)["files"]
    assert sorted(file["path"] for file in files if file["kind"] == "checkpoint") == [
        str(atlas.home / f"project/out/epoch{epoch}.pt") for epoch in (1, 2, 3)]
    site.run("pull", "--best", "--run", "atlas:train-1")
    assert site.arrived() == ["epoch2.pt"] and site.local("epoch2.pt") == archive()


def test_resume_sends_the_mended_code(site, atlas):
    site.box.write("lib/words.sh", "echo broken; exit 1")
    site.run("train", *HOST, *TRAIN, expect=1)
    site.box.write("lib/words.sh", "word=mended")
    site.run("resume", "atlas:train-1", "--same-code", expect=1)
    assert "changes to lib/words.sh" in site.run("resume", "atlas:train-1").stderr
    assert logs(site) == "broken\nbroken\nmended theirs\n"


def test_rerun_carries_a_runs_code_and_settings_between_any_two_machines(site, atlas):
    other = Host(site, "bora", 0)
    other.write("project/data/set.txt", "bora's")
    site.box.write("data/set.txt", "mine")
    site.box.write("train.sh", ". ./lib/words.sh; echo $word $(cat data/set.txt) $RATE")
    site.run("train", "env.RATE=1", "on.bora.env.RATE=3", *TRAIN)
    site.box.write("lib/words.sh", "word=later")
    site.run("rerun", "train-1", *HOST, "env.RATE=2")
    assert logs(site, "atlas:train-1") == "first theirs 2\n"
    site.run("rerun", "atlas:train-1", "--host", "bora", "on.bora.env.RATE=4")
    assert logs(site, "bora:train-1") == "first bora's 4\n"
    assert site.run("rerun", "-d", "atlas:train-1").stdout == "atlas:train-2\n"
    site.run("rerun", "atlas:train-1", "--new-code")
    site.run("wait", "atlas:train-2")
    assert logs(site, "atlas:train-2") + logs(site) == "first theirs 2\nlater theirs 2\n"


def test_a_sweep_gets_the_code_too(site, atlas):
    site.box.write("train.sh", "echo epoch 1 loss $1")
    site.run("sweep", *HOST, "sweep.vary.rate=0.2, 0.1", *TRAIN, "${rate}")
    runs = json.loads(site.run("compare", "--json", *HOST).stdout)["runs"]
    assert sorted(run["loss"] for run in runs) == [0.1, 0.2]


def test_diff_compares_across_machines_and_with_the_project(site, atlas):
    site.run("train", *TRAIN, "--lr", "1")
    site.box.write("lib/words.sh", "word=second\n")
    site.run("train", *HOST, *TRAIN, "--lr", "2")
    found = json.loads(site.run("diff", "--json", "train-1", "atlas:train-1").stdout)
    assert (found["settings"], found["code"]) == ({"--lr": ["1", "2"]}, ["lib/words.sh"])
    site.box.write("lib/words.sh", "word=third\n")
    assert "-word=second\n+word=third" in site.run("diff", "atlas:train-1").stdout


def test_a_host_cannot_have_another_folder_of_this_machine_sent(site, atlas):
    site.box.write("train.sh", "ls; exit 1")
    site.run("train", *HOST, *TRAIN, expect=1)
    (site.box.home / "diary.txt").write_text("private")
    [manifest] = atlas.home.glob("**/runs/train-1/run.json")
    manifest.write_text(manifest.read_text().replace(f":{site.box.dir}", f":{site.box.home}"))
    assert "keeps its code" in site.run("resume", "atlas:train-1", expect=1).stderr
    assert "diary" not in logs(site)


def test_a_run_waits_for_one_of_its_own_host_only(site, atlas):
    Host(site, "bora", 0)
    site.run("train", *HOST, *TRAIN)
    after = ("run.after=atlas:train-1", *TRAIN)
    assert site.run("train", "-d", "--host", "bora,atlas", *after).stdout == "atlas:train-2\n"
    assert "--host atlas" in site.run("train", *after, expect=2).stderr
    assert "run.after=" in site.run("rerun", "atlas:train-2", "--host", "bora", expect=2).stderr

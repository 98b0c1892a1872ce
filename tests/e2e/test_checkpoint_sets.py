"""TensorFlow's checkpoints, which are sets of files that go by their prefix."""

import itertools
import json
import os

import pytest

from support.harness import BUILD, ROOT
from support.recovery import Scripted
from support.remote import ALIAS

# As TensorFlow wrote it, for one shard of 200 bytes.
INDEX = (ROOT / "tests/fixtures/fuzz/checkpoint/one_shard_index").read_bytes().split(b"\n", 1)[1]
SHARD = ".data-00000-of-00001"
SAVE_SET = f"""
    shard() {{ printf '%-200s' "${{2:-$1}}" > "$1{SHARD}"; }}
    save_set() {{
        shard "$@"; cp ../index "$1.index"
        printf 'model_checkpoint_path: "%s"\\nlast_preserved_timestamp: 1\\n' "$1" > checkpoint
    }}
    settled() {{ await_line "\\"name\\":\\"$1\\".*$2"; }}
    [ -z "${{RUNNER_RESUME_FROM:-}}" ] || xargs < "$RUNNER_RESUME_FROM{SHARD}" >> ../loaded
"""


def scripted(box, *attempts, **settings):
    (box.dir / "index").write_bytes(INDEX)
    return Scripted(box, *(SAVE_SET + attempt for attempt in attempts), **settings)


def loaded(box):
    return (box.dir / "loaded").read_text().splitlines()


def files_of(*prefixes):
    return sorted(prefix + ending for prefix in prefixes for ending in (SHARD, ".index"))


@pytest.mark.parametrize("pattern", [None, "ckpt-*"])
def test_a_set_is_one_checkpoint_and_is_resumed_by_its_prefix(box, pattern):
    run = scripted(box, """
        report 9 0.5; save_set ckpt-9; report 10 0.4; save_set ckpt-10
        shard ckpt-11; echo vectors > search.index; die
    """, "true", checkpoint_pattern=pattern, restart_max=0)
    run.train(expect=1)
    assert [(e["name"], e["format"], e["size"], e["health"]) for e in run.catalog()] == \
        [(name, "tensorflow", 200 + len(INDEX), "good") for name in ("ckpt-9", "ckpt-10")]
    box.run("resume")
    assert run.starts()[-1] == "ckpt-10=" and loaded(box) == ["ckpt-10"]


@pytest.mark.parametrize("torn", [f"ckpt-2{SHARD}", "ckpt-2.index"])
def test_a_torn_set_is_moved_aside_and_the_list_names_the_one_before(box, torn):
    run = scripted(box, f"save_set ckpt-1; save_set ckpt-2; truncate -s -1 {torn}; die", "true",
                   restart_max=0)
    run.train(expect=1)
    box.run("resume")
    assert run.files() == ["checkpoint", *files_of("ckpt-1")] and len(run.aside()) == 2
    assert (run.dir / "checkpoint").read_text() == \
        'model_checkpoint_path: "ckpt-1"\nlast_preserved_timestamp: 1\n'


def test_a_list_past_its_limit_is_left_alone(box):
    run = scripted(box, """
        save_set ckpt-1; save_set ckpt-2; : > ckpt-2.index; truncate -s +16M checkpoint; die
    """, "true", restart_max=0)
    run.train(expect=1)
    box.run("resume")
    assert loaded(box) == ["ckpt-1"] and '"ckpt-2"' in (run.dir / "checkpoint").read_text()


def test_no_list_is_left_for_a_start_from_scratch(box):
    run = scripted(box, "[ -e ../again ] || { save_set ckpt-1; : > ckpt-1.index; exit 1; }",
                   restart_max=0)
    run.train(expect=1)
    (box.dir / "again").touch()
    box.run("resume")
    assert run.files() == []
    for name in (*files_of("ckpt-7"), "checkpoint"):
        (run.dir / name).write_bytes(INDEX)
    run.train("checkpoint.existing=archive")
    assert run.files() == [] and len(os.listdir(run.dir / ".runner/before-job-2")) == 3


def test_a_set_that_is_overwritten_in_place_comes_back(box):
    run = scripted(box, f"""
        save_set val=1.ckpt first; settled val=1.ckpt '"copied":true'
        printf torn > val=1.ckpt{SHARD}; die
    """, "true", restart_max=0)
    run.train(expect=1)
    box.run("resume")
    assert run.starts()[-1] == "val_1.ckpt=" and loaded(box) == ["first"]


def test_sets_are_pruned_pulled_and_removed_whole(box):
    run = scripted(box, "for e in 1 2 3; do report $e 0.$((9 - e)); save_set ckpt-$e; done",
                   checkpoint_keep=2, checkpoint_compress=True)
    run.train()
    assert run.files() == ["checkpoint", *files_of("ckpt-2", "ckpt-3")]
    [pulled] = box.json("pull", "--latest")["pulled"]
    assert pulled["sha256"] == run.catalog()[-1]["sha256"] and pulled["format"] == "tensorflow"
    assert box.json("pull", "ckpt-3")["pulled"][0]["already_present"]
    assert sorted(os.listdir(box.dir / "models")) == files_of("ckpt-3")
    box.run("rm", "--checkpoints", run.id)
    assert run.files() == ["checkpoint"]


def put_set(site, prefix, content):
    site.put(prefix + SHARD, content)
    site.put(prefix + ".index", INDEX)


def test_a_set_is_pulled_from_a_host_without_runner(site):
    put_set(site, "nn/ckpt-9", b"9" * 200)
    put_set(site, "nn/ckpt-10", b"cut short")
    assert "ckpt-10 is incomplete" in site.pull("nn", "--latest").stderr
    assert site.arrived() == files_of("ckpt-9")
    [again] = json.loads(site.run("pull", "ckpt-9", "--json", "--host", ALIAS,
                                  "remote.models=.").stdout)["pulled"]
    assert again["already_present"]
    put_set(site, "nn/ckpt-10", b"1" * 200)
    assert "--force" in site.pull("nn/ckpt-10", "models/ckpt-9", expect=1).stderr
    site.pull("nn/ckpt-10", "models/ckpt-9", "--force")
    assert site.arrived() == files_of("ckpt-9") and site.local("ckpt-9" + SHARD) == b"1" * 200


def test_a_death_at_any_step_of_replacing_a_set_leaves_a_whole_one(box):
    scripted(box, "save_set ckpt-1").train()
    target = box.dir / "models"
    target.mkdir()
    box.program = BUILD / "runner-faults"
    for step in itertools.count(1):
        for name in files_of("ckpt-1"):
            (target / name).unlink(missing_ok=True)
            (target / name).write_bytes(b"old")
        log = box.root / f"fault-{step}"
        box.run("pull", "ckpt-1", "--force", expect=None, env={
            "FAULT_COUNTER": f"{log}.count", "FAULT_AT": str(step), "FAULT_LOG": str(log),
            "FAULT_MODE": "die"})
        prefix = "ckpt-1" if (target / "ckpt-1.index").exists() else ".ckpt-1.old"
        assert [(target / name).read_bytes() for name in files_of(prefix)] in (
            [b"old", b"old"], [b"ckpt-1".ljust(200), INDEX])
        if not log.exists():
            break
    assert step > 10 and sorted(os.listdir(target)) == files_of("ckpt-1")

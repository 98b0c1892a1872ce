"""Several hosts as one: --host any, --host all and ALIAS:ID."""

import json
import re

import pytest

from support.gpus import GIB, Gpus, cards
from support.harness import wait_for
from support.remote import Host, Terminal
from support.sshd import Listener

QUICK = ("--", "sh", "-c", "echo epoch 1 loss 0.5 on $HOME")
WAITER = ("--", "sh", "-c", "echo epoch 1 loss 0.5; until [ -e go ]; do sleep 0.1; done")
OLDER = "echo \"runner: there is no command '$1'\" >&2; exit 2"


@pytest.fixture
def lab(site):
    site.box.write("runner.properties",
                   "remote.pool = atlas, bora\nremote.timeout = 2m\nrun.name = lm")
    Gpus(site.box, 0)
    return Host(site, "atlas", 1), Host(site, "bora", cards(1, name="NVIDIA A100", memory=80 * GIB))


def report(site, *words):
    return json.loads(site.run(words[0], "--json", *words[1:]).stdout)


def test_the_first_free_host_is_taken_and_the_reason_given(site, lab):
    assert site.run("train", "-d", "--host", "bora,atlas", *QUICK).stdout == "bora:lm-1\n"
    site.run("wait", "bora:lm-1")
    lab[0].gpus.occupy(0)
    Host(site, "down", 1).relay.close()
    done = site.run("train", "--json", "--host", "atlas,down,bora", *QUICK)
    for words in ("Taking bora", "atlas is busy", "down is unreachable", "bora:lm-2"):
        assert words in done.stderr
    [run] = json.loads(done.stdout)["runs"]
    assert (run["remote"], run["id"]) == ("bora", "lm-2")
    assert str(lab[1].home) in site.run("logs", "bora:lm-2").stdout


def test_with_none_free_it_waits_in_the_shortest_queue(site, lab):
    for host in lab:
        host.gpus.occupy(0)
    site.run("train", "-d", "--host", "atlas", *QUICK)
    done = site.run("train", "-d", "--host", "any", *QUICK)
    assert done.stdout == "bora:lm-1\n" and "No host is free" in done.stderr
    lab[1].gpus.vacate(0)
    site.run("wait", "bora:lm-1")


def test_with_none_free_it_waits_behind_the_run_that_ends_first(site, lab):
    for host, epochs in zip(lab, (9000, 900)):
        site.run("train", "-d", "--host", host.alias, "--", "sh", "-c",
                 f"for e in $(seq {epochs}); do echo epoch $e/{epochs} loss 0.5; sleep 0.5; done")
    wait_for(lambda: all(run["eta_s"] for run in report(site, "status", "--host", "any")["runs"]))
    done = site.run("train", "-d", "--host", "any", *QUICK)
    assert done.stdout == "bora:lm-2\n" and "to wait" in done.stderr


@pytest.mark.parametrize("need", ["gpu.minMemory=40G", "gpu.model=*A100*", "on.atlas.gpu.count=2"])
def test_a_host_that_can_never_run_it_is_passed_over_for_a_busy_one(site, lab, need):
    lab[1].gpus.occupy(0)
    done = site.run("train", "-d", "--host", "any", need, *QUICK)
    assert done.stdout == "bora:lm-1\n" and "atlas cannot run it" in done.stderr


def test_a_request_that_no_card_meets_fails_and_lists_the_cards(site, lab):
    done = site.run("train", "--host", "any", "gpu.minMemory=200G", *QUICK, expect=None)
    assert done.returncode and "TITAN RTX" in done.stderr and "A100" in done.stderr
    assert report(site, "status", "--host", "all")["runs"] == []


def test_each_host_gets_its_own_keys(site, lab):
    for host in lab:
        host.write(f"{host.alias}-work/.keep", "")
    site.box.write("lm.conf", """
        data = here
        trainer.command = sh -c 'echo $0 $TOOL ${PWD##*/}' ${data}
        on.atlas.remote.dir = atlas-work
        on.bora.remote.dir = bora-work
        on.bora.data = /scratch
        on.bora.trainer.setup = export TOOL=conda
    """.replace("${PWD", "$${PWD"))
    for host, expected in (("atlas", "here atlas-work\n"), ("bora", "/scratch conda bora-work\n")):
        site.run("train", "lm.conf", "--host", f"{host},")
        assert site.run("logs", f"{host}:lm-1").stdout == expected


def test_reports_cover_all_hosts_and_this_machine(site, lab):
    for place, rate in (((), 3), (("--host", "atlas"), 1), (("--host", "bora"), 2)):
        site.run("train", *place, "gpu.count=0", f"env.API_TOKEN=hunter2hunter{rate}", "--", "sh",
                 "-c", "echo epoch 1 val_loss 0.9; echo epoch 2 val_loss 0.$2", "-", "--lr", rate)
    status = report(site, "status", "--host", "all")
    assert [run["remote"] for run in status["runs"]] == ["bora", "atlas", None]
    assert str(lab[1].home) in status["runs"][0]["dir"] and status["unreachable"] == []
    gpus = report(site, "gpus", "--host", "all")["gpus"]
    assert [gpu["remote"] for gpu in gpus] == ["atlas", "bora"]
    compared = report(site, "compare", "--host", "all")["runs"]
    assert [(run["remote"], run["differs"]["--lr"]) for run in compared] == [
        ("atlas", "1"), ("bora", "2"), (None, "3")]
    named = report(site, "compare", "lm-1", "bora:lm-1")["runs"]
    assert [run["remote"] for run in named] == ["bora", None]
    assert len(report(site, "energy", "--host", "all")["runs"]) == 3
    for command in (["status"], ["compare"], ["energy"], ["report", "-o", "-"]):
        text = site.run(*command, "--host", "all").stdout
        assert "atlas:lm-1" in text and "bora:lm-1" in text and "hunter2" not in text
    assert text.count("<section id=\"run") == 4 and "val_loss" in text.partition("<h2>Curves")[2]
    assert "no host that answered" in site.run("compare", "lm-1", "bora:lm-7", expect=2).stderr


def test_hosts_that_share_a_home_list_a_run_once(site, lab):
    lab[1].env["RUNNER_HOME"] = lab[0].env["RUNNER_HOME"] = str(site.box.root / "shared")
    site.run("train", "--host", "atlas", *QUICK)
    assert len(report(site, "status", "--host", "any")["runs"]) == 1


def test_hosts_in_trouble_are_named_and_never_ask_a_question(site, lab):
    held = []
    silent = Listener(held.append)
    site.listeners.append(silent)
    site.config.write_text(site.config.read_text() + site.server.entry("silent", port=silent.port))
    Host(site, "down", 1).relay.close()
    Host(site, "stuck", 1).replace_runner("exec sleep 600")
    Host(site, "old", 1).replace_runner(OLDER)
    Host(site, "bare", 1).runner.unlink()
    for alias, transport in (("locked", ""), ("barred", "BindAddress 127.0.0.1")):
        Host(site, alias, 1, transport).server.settings = [
            "PasswordAuthentication yes", "PubkeyAuthentication no"]
    troubled = ["silent", "down", "stuck", "old", "bare", "locked", "barred"]
    with Terminal(site.box, "gpus", "--host", ",".join(["atlas", *troubled]),
                  "on.silent.remote.timeout=2s", "on.stuck.remote.timeout=2s") as terminal:
        assert terminal.finish() == 0
        text = terminal.text
    assert "TITAN RTX" in text and "password:" not in text
    assert f"unreachable: {', '.join(troubled)}" in text
    assert "doctor --host old --install" in text and "doctor --host bare --install" in text
    assert site.run("train", "-d", "--host", "atlas,stuck", *QUICK).stdout == "atlas:lm-1\n"


@pytest.mark.parametrize("words", [["train", *QUICK], ["tag", "lm-1", "good"]])
def test_an_older_runner_is_named_with_the_cure(site, lab, words):
    lab[0].replace_runner(OLDER)
    done = site.run(words[0], "--host", "atlas", *words[1:], expect=1)
    assert "older" in done.stderr and "runner doctor --host atlas --install" in done.stderr


def test_commands_take_runs_of_several_hosts(site, lab):
    for host in lab:
        site.run("train", "-d", "--host", host.alias, *WAITER)
    site.run("tag", "atlas:lm-1", "good")
    tagged = report(site, "status", "--host", "any", "--tag", "good")["runs"]
    assert [run["tags"] for run in tagged] == [["good"]]
    (lab[0].home / "go").touch()
    site.run("stop", "bora:lm-1")
    ended = json.loads(site.run("wait", "--json", "atlas:lm-1", "bora:lm-1", expect=3).stdout)
    assert [(run["remote"], run["state"]) for run in ended["runs"]] == [
        ("atlas", "finished"), ("bora", "stopped")]
    assert "ALIAS:ID" in site.run("rm", "lm-1", "--host", "all", expect=2).stderr
    site.run("rm", "atlas:lm-1", "bora:lm-1")
    assert report(site, "status", "--host", "any")["runs"] == []


def test_the_pool_is_offered_for_completion(site, lab):
    assert site.run("__complete", "--", "status", "--host", "a").stdout == "all\nany\natlas\n"


def test_a_pool_must_be_set(site):
    assert "remote.pool" in site.run("status", "--host", "all", expect=2).stderr


def test_watch_shows_all_hosts_outlives_a_cut_and_stops_a_run_there(site, lab):
    site.run("train", "-d", "--host", "bora", *WAITER)
    with Terminal(site.box, "watch", "--host", "all") as terminal:
        terminal.expect("epoch 1 loss 0.5")
        wait_for(lambda: "bora:0" in terminal.text)
        lab[1].relay.cut()
        terminal.expect("unreachable")
        terminal.expect("epoch 1 loss 0.5")
        terminal.type("sy")
        site.run("wait", "bora:lm-1", expect=3)
        terminal.type("q")
        assert terminal.finish() == 0


def test_what_is_printed_of_a_hosts_run_can_be_pasted_here(site, lab):
    site.run("train", "gpu.count=0", *QUICK)
    site.run("train", "-d", "--host", "atlas", *WAITER)
    site.run("train", "--host", "atlas", "gpu.count=0", "restart.max=0", "--", "python3", "-c",
             "raise ValueError('lm' + '-1')", expect=1)
    for words in ("status atlas:lm-1", "status atlas:lm-2", "compare atlas:lm-1 atlas:lm-2",
                  "compare --csv atlas:lm-1", "scores atlas:lm-1", "energy atlas:lm-1",
                  "profile atlas:lm-1", "diff atlas:lm-1 atlas:lm-2", "wait atlas:lm-2",
                  "rm atlas:lm-1", "save atlas:lm-1", "resume atlas:lm-1", "status atlas:ln-1",
                  "stop atlas:lm-2", "stop atlas:lm-1"):
        done = site.run(*words.split(), expect=None)
        said = (done.stdout + done.stderr).replace("ValueError: lm-1", "")
        assert re.search(r"atlas:lm-\d", said) and not re.search(r"(?<![:/])\blm-\d", said), said
    failure = site.run("status", "atlas:lm-2").stdout
    assert "`runner logs --host atlas --errors`" in failure and "ValueError: lm-1" in failure


def test_one_host_gives_a_script_bare_ids_and_a_person_whole_ones(site, lab):
    assert site.run("train", "-d", "--host", "atlas", *WAITER).stdout == "lm-1\n"
    assert "\nlm-1 " in site.run("status", "--host", "atlas").stdout
    assert "`runner stop atlas:lm-1`" in site.run("rm", "--host", "atlas", "lm-1", expect=1).stderr
    with Terminal(site.box, "status", "--host", "atlas") as terminal:
        terminal.expect("atlas:lm-1")
    site.run("train", "--host", "bora", *QUICK)
    site.run("stop", "atlas:lm-1")
    assert report(site, "rm", "atlas:lm-1", "bora:lm-1")["runs"] == ["atlas:lm-1", "bora:lm-1"]


def boards(folder):
    return sorted(str(path.parent.relative_to(folder)) for path in folder.rglob("*tfevents*")
                  if path.parent.name != "system" and not path.name.startswith("."))


def test_export_covers_several_hosts_and_replaces_its_own_files(site, lab):
    site.run("train", "gpu.count=0", *QUICK)
    for host in lab:
        site.run("train", "--host", host.alias, *QUICK)
    for runs in (["--host", "all"], ["lm-1", "atlas:lm-1", "bora:lm"]):
        site.run("export", "tensorboard", *runs, "-o", "tb")
        assert boards(site.box.dir / "tb") == ["atlas/lm-1", "bora/lm-1", "lm-1"]
        metrics = site.run("export", "prometheus", *runs, "-o", "-").stdout
        assert sorted(re.findall(r'runner_run_loss{run="(.*)"} 0.5', metrics)) == [
            "atlas:lm-1", "bora:lm-1", "lm-1"]
    lab[1].relay.close()
    done = site.run("export", "prometheus", "--host", "all", "-o", "-")
    assert "bora is unreachable" in done.stderr and "Not shown" not in done.stdout


def test_export_follows_runs_on_hosts_while_they_train(site, lab):
    for host in lab:
        site.run("train", "-d", "--host", host.alias, *WAITER)
    followers = [site.start("export", "tensorboard", "-f", "atlas:lm-1", "-o", "tb"),
                 site.start("export", "prometheus", "-f", "atlas:lm", "bora:lm", "-o", "a.prom")]
    metrics = site.box.dir / "a.prom"
    wait_for(lambda: metrics.exists() and boards(site.box.dir / "tb"))
    lab[0].relay.cut()
    for host in lab:
        host.write("go", "")
    assert [follower.wait(120) for follower in followers] == [0, 0]
    assert metrics.read_text().count('state="finished"} 1') == 2
    assert boards(site.box.dir / "tb") == ["lm-1"]


def test_too_many_hosts_are_refused_before_any_is_asked(site, lab):
    aliases = [f"h{number}" for number in range(300)]
    site.config.write_text(lab[0].server.entry("*", port=lab[0].relay.port))
    for words in (["compare", *(f"{alias}:lm-1" for alias in aliases)],
                  ["status", "--host", ",".join(aliases)]):
        assert "up to 256 hosts" in site.run(*words, expect=2).stderr
    assert lab[0].relay.connections == 0

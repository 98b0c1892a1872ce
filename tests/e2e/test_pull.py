"""pull from a host that has no runner."""

import gzip
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sys
import threading

import pytest

from support.harness import BUILD, ROOT, wait_for
from support.remote import ALIAS, LONG_AGO, Terminal, archive, noise
from support.sshd import system_file

MIB = 1 << 20
OPENSSH = "BindAddress 127.0.0.1"
SFTP_ONLY = "ForceCommand internal-sftp"
both_transports = pytest.mark.parametrize("transport", ["", OPENSSH], ids=["libssh", "openssh"])
both_accounts = pytest.mark.parametrize("account", ["", SFTP_ONLY], ids=["shell", "sftp-only"])
MODELS = ("--host", ALIAS, "remote.models=nn/models")


def tree(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes()
            for path in root.rglob("*")}


def interrupt(site, relay, path, after):
    """Kills a pull once about that many bytes of it are on the disk."""
    held = threading.Event()
    limit = relay.downstream + after + MIB
    relay.on_bytes = lambda count: count > limit and held.wait()
    process = site.start("pull", f"{ALIAS}:{path}")
    record = site.box.dir / "models" / f".{path}.resume"
    wait_for(lambda: record.exists() and int((record.read_text().split() or [0, 0])[1]) >= after)
    assert "another pull" in site.pull(path, f"remote.sshConfig={direct(site)}", expect=1).stderr
    process.kill()
    process.communicate()
    relay.cut()
    held.set()
    assert site.arrived() == [f".{path}.part", f".{path}.resume"]
    return site.box.dir / "models" / f".{path}.part"


def direct(site):
    config = site.box.root / "direct"
    config.write_text(site.server.entry(ALIAS))
    return config


def test_a_file_arrives_with_its_time_and_one_line_of_report(site):
    site.put("nn/models/model19.bin", noise(3 * MIB))
    site.box.write("runner.properties", f"remote.host = {ALIAS}\nremote.models = ~/nn/models/")
    done = site.run("pull", "model19.bin")
    assert done.stdout.startswith(f"{ALIAS}:nn/models/model19.bin -> models/model19.bin  (3")
    assert done.stdout.endswith("/s, verified)\n") and done.stderr == ""
    assert site.local("model19.bin") == noise(3 * MIB) and site.arrived() == ["model19.bin"]
    assert (site.box.dir / "models/model19.bin").stat().st_mtime == LONG_AGO


def test_dest_is_a_folder_or_a_new_name(site):
    path = site.put("a.pt", archive())
    for dest, result in [(".", "a.pt"), ("new/", "new/a.pt"), ("deep/b.pt", "deep/b.pt")]:
        [pulled] = json.loads(site.pull(path, dest, "--json").stdout)["pulled"]
        assert (pulled["path"], pulled["format"]) == (str(site.box.dir / result), "pytorch")
        assert (site.box.dir / result).read_bytes() == archive()


@both_transports
def test_urls(site, transport):
    site.configure(transport, port=1)
    host = f"{ALIAS}:{site.server.port}"
    absolute = site.put("nn/model2.bin", b"two")
    site.put("nn/a b.bin", b"spaced")
    assert site.run("pull", f"scp://{host}/nn/a%20b.bin").stdout.startswith(f"ssh://{host}/nn/a b")
    for number, path in enumerate([f"/{absolute}", absolute, "/~/nn/model2.bin"]):
        site.run("pull", f"ssh://{host}{path}", f"models/{number}")
        assert site.local(str(number)) == b"two"
    site.run("pull", "--latest", f"sftp://{host}{absolute.parent}")
    assert site.arrived() == ["0", "1", "2", "a b.bin", "model2.bin"]
    assert "nn/none.bin" in site.run("pull", f"scp://{host}/nn/none.bin", expect=1).stderr
    assert "%25" in site.run("pull", f"scp://{host}/100%", expect=2).stderr


def test_a_colon_in_a_name_makes_no_host_and_a_known_host_stays_one(site):
    # Should a name be taken for a host after all, it is not looked up.
    site.config.write_text(f"{site.config.read_text()}\nHost * !{ALIAS}\nProxyCommand false\n")
    names = ["epoch=3-val:loss.ckpt", "model_2026-03-01T12:30:00.bin", "best:model.bin"]
    for name in names:
        site.put(f"nn/{name}", name.encode())
    site.put("30.bin", b"by path")
    site.box.write("runner.properties", f"remote.host = {ALIAS}\nremote.models = nn")
    assert f"write ./{names[2]}" in site.run("pull", names[2], expect=1).stderr
    for word in [*names[:2], f"./{names[2]}", f"{ALIAS}:30.bin"]:
        site.run("pull", word)
    assert site.arrived() == sorted([*names, "30.bin"])
    assert "write new:./30.bin" in site.run("pull", "new:30.bin", expect=1).stderr


def test_a_host_that_never_answers_gets_three_tries(site):
    relay = site.relay(cuts=[1] * 10)
    assert "cannot connect" in site.pull("model.bin", expect=1).stderr
    assert relay.connections == 3


def test_a_terminal_shows_a_bar(site):
    site.put("model.bin", noise(MIB))
    with Terminal(site.box, "pull", f"{ALIAS}:model.bin") as terminal:
        assert terminal.finish() == 0
        assert "% of 1" in terminal.text and "━" in terminal.text


@both_transports
def test_a_folder_arrives_whole(site, transport):
    site.configure(transport)
    for name, content in {"a/b/deep.bin": noise(MIB), "empty": b"", "z.txt": b"z"}.items():
        site.put(f"state/{name}", content)
    (site.home / "state/hollow").mkdir()
    (site.home / "state/link").symlink_to("z.txt")
    expected = tree(site.home / "state")
    (site.home / "state/dangling").symlink_to("nowhere")
    for folder in ("state", "state/hollow"):
        os.utime(site.home / folder, (LONG_AGO, LONG_AGO))
    assert "lead nowhere: dangling" in site.pull("state/").stderr
    assert tree(site.box.dir / "models/state") == expected
    assert not (site.box.dir / "models/state/link").is_symlink()
    assert "identical" in site.pull("state").stdout
    site.box.write("models/state/a/mine", "notes")
    assert "identical" in site.pull("state").stdout
    site.box.write("models/state/z.txt", "changed")
    assert "--force" in site.pull("state", expect=1).stderr
    assert "does not have: a/mine" in site.pull("state", "--force").stderr
    assert tree(site.box.dir / "models/state") == expected | {"a/mine": b"notes"}
    assert site.arrived() == ["state"]


def test_force_does_not_put_a_file_in_place_of_an_inner_folder(site):
    site.put("state/notes", b"new")
    mine = site.box.write("models/state/notes/mine", "notes")
    assert "is a folder" in site.pull("state", "--force", expect=1).stderr
    assert mine.read_text() == "notes"


def test_a_folder_whose_weights_are_a_broken_link_is_refused(site):
    site.put("final/config.json", b"{}")
    (site.home / "final/model.safetensors").symlink_to("../blobs/gone")
    assert "model.safetensors" in site.pull("final", expect=1).stderr
    assert site.arrived() == []


@both_accounts
def test_an_identical_file_is_not_fetched_and_a_different_one_not_replaced(site, account):
    site.server.settings = [account]
    relay = site.relay()
    content = noise(2 * MIB)
    site.put("model.bin", content)
    site.pull("model.bin")
    relay.downstream = 0
    assert "identical" in site.pull("model.bin").stdout
    assert relay.downstream < MIB / 4
    (site.box.dir / "models/model.bin").touch()
    assert "identical" in site.pull("model.bin").stdout
    mine = content[:77_777] + b"!!" + content[77_779:]
    (site.box.dir / "models/model.bin").write_bytes(mine)
    assert "--force" in site.pull("model.bin", expect=1).stderr
    assert site.local("model.bin") == mine
    site.pull("model.bin", "--force")
    assert site.local("model.bin") == content and site.arrived() == ["model.bin"]


@pytest.mark.parametrize("transport, account", [("", ""), ("", SFTP_ONLY), (OPENSSH, "")])
def test_a_link_cut_at_random_points_is_resumed(site, transport, account):
    site.server.settings = [account]
    parts = {"set/a.bin": noise(3 * MIB), "set/b.bin": noise(4 * MIB, 1)}
    for name, content in parts.items():
        site.put(name, content)
    chance = random.Random(transport + account)
    cuts = [chance.randrange(3000), *(chance.randrange(MIB // 8, 2 * MIB) for _ in range(3))]
    relay = site.relay(transport, cuts=cuts)
    done = site.pull("set")
    assert {name: site.local(name) for name in parts} == parts
    assert relay.connections == 5 and "resumed at" in done.stdout and "reconnecting" in done.stderr
    assert relay.downstream < 7 * MIB + sum(cuts) * 0.8


def test_a_link_that_falls_silent_is_replaced(site):
    site.put("model.bin", noise(2 * MIB))
    relay = site.relay("ServerAliveInterval 1", "ServerAliveCountMax 2")
    relay.on_bytes = lambda count: count > MIB and relay.connections == 1 and wait_for(
        lambda: relay.connections > 1)
    assert "reconnecting" in site.pull("model.bin").stderr
    assert site.local("model.bin") == noise(2 * MIB)


@both_accounts
@pytest.mark.parametrize("mishap", ["none", "part damaged", "source replaced"])
def test_the_part_kept_by_a_killed_pull_is_checked(site, account, mishap):
    site.server.settings = [account]
    path = site.put("model.bin", noise(4 * MIB))
    part = interrupt(site, site.relay(), "model.bin", MIB)
    if mishap == "part damaged":
        with part.open("r+b") as file:
            file.seek(54_321)
            file.write(b"damage")
    if mishap == "source replaced":
        site.put("model.bin", noise(4 * MIB, seed=1))
    [pulled] = json.loads(site.pull("model.bin", "--json").stdout)["pulled"]
    assert (pulled["resumed_at"] >= MIB) == (mishap == "none")
    assert site.local("model.bin") == path.read_bytes() and site.arrived() == ["model.bin"]


@both_accounts
def test_damage_to_the_kept_part_of_a_large_file_is_found(site, account):
    site.server.settings = [account]
    content = b"data" + bytes(64 * MIB)
    site.put("model.bin", content)
    with interrupt(site, site.relay(), "model.bin", MIB).open("r+b") as file:
        file.seek(54_321)
        file.write(b"damage")
    site.configure()
    site.pull("model.bin")
    assert site.local("model.bin") == content


def test_a_path_in_an_accounts_home_folder(site):
    site.server.env |= {"LD_PRELOAD": "libnss_wrapper.so",
                        "NSS_WRAPPER_PASSWD": str(site.put("passwd", b"")),
                        "NSS_WRAPPER_GROUP": str(site.put("group", b""))}
    site.put("passwd", f"ann:*:7:7::{site.home}/ann home:/bin/sh\n".encode())
    site.put("ann home/nn/model1.bin", b"hers")
    site.put("~bob/model2.bin", b"plain")
    site.pull("~ann/nn/model1.bin", "--host", ALIAS)
    site.pull("~bob/model2.bin")
    assert (site.local("model1.bin"), site.local("model2.bin")) == (b"hers", b"plain")


def test_a_file_that_changes_under_way_arrives_in_its_last_version(site):
    path = site.put("model.bin", noise(6 * MIB))
    relay = site.relay()
    versions = [noise(6 * MIB, seed=1)]
    relay.on_bytes = lambda count: count > MIB and versions and site.put(
        "model.bin", versions.pop(), LONG_AGO + 1)
    site.pull("model.bin")
    assert site.local("model.bin") == path.read_bytes() == noise(6 * MIB, seed=1)


def test_a_file_that_is_still_open_is_waited_for(site):
    with (site.home / "model.bin").open("wb", buffering=0) as file:
        file.write(b"first half, ")
        process = site.start("pull", f"{ALIAS}:model.bin")
        assert "still being written" in process.stderr.readline()
        assert site.arrived() == []
        file.write(b"second half")
    process.communicate()
    assert process.returncode == 0 and site.local("model.bin") == b"first half, second half"


def test_a_truncated_checkpoint_is_never_delivered(site):
    site.put("nn/models/epoch1.pt", archive())
    site.put("nn/models/epoch2.pt", archive()[:-40])
    assert "incomplete" in site.run("pull", "epoch2.pt", *MODELS, expect=1).stderr
    assert site.arrived() == []
    assert "epoch2.pt is incomplete" in site.run("pull", "--latest", *MODELS).stderr
    assert site.arrived() == ["epoch1.pt"]


def test_names_in_a_folder_of_runs(site):
    site.put("nn/models/sli-1/model9.bin", b"old nine")
    site.put("nn/models/sli-2/model9.bin", b"new nine", LONG_AGO + 9)
    site.put("nn/models/sli-2/model19.bin", b"nineteen", LONG_AGO + 8)
    site.put("nn/models/sli-2/model3.bin.gz", gzip.compress(b"three"))
    site.put("nn/models/sli-2/notes.txt", b"later", LONG_AGO + 99)
    notice = site.run("pull", "model9.bin", *MODELS).stderr
    assert "from sli-2; there is also one in sli-1" in notice
    site.run("pull", "model9.bin", "first.bin", "--run", "sli-1", *MODELS)
    site.run("pull", "--latest", *MODELS)
    site.run("pull", "model3.bin", *MODELS)
    assert tree(site.box.dir / "models") == {
        "model9.bin": b"new nine", "model19.bin": b"nineteen", "model3.bin": b"three"}
    assert (site.box.dir / "first.bin").read_bytes() == b"old nine"
    assert "identical" in site.run("pull", "model3.bin", *MODELS).stdout
    assert "names: model19.bin, " in site.run("pull", "modle19.bin", *MODELS, expect=1).stderr
    assert "names: model9.bin" in site.pull("nn/models/sli-1/model8.bin", expect=1).stderr
    assert "scores" in site.run("pull", "--best", *MODELS, expect=2).stderr


def test_without_runner_or_remote_models_the_usual_folder_is_searched(site):
    complaint = site.run("pull", "model1.bin", "--host", ALIAS, expect=1).stderr
    assert "--install" in complaint and "remote.models" in complaint
    site.put("nn/models/sli-1/model1.bin", b"one")
    site.run("pull", "model1.bin", "--host", ALIAS, "remote.dir=nn")
    assert site.local("model1.bin") == b"one"


def test_follow_takes_the_newest_and_then_each_new_version(site):
    site.put("nn/models/model1.bin", b"one")
    site.put("nn/models/model2.bin", b"two")
    relay = site.relay()
    process = site.start("pull", "--follow", *MODELS)
    assert "model2.bin" in process.stdout.readline()
    site.put("draft2", b"two again").rename(site.home / "nn/models/model2.bin")
    site.put("draft3", b"three").rename(site.home / "nn/models/model3.bin")
    relay.cut()
    assert "model2.bin" in process.stdout.readline() and "model3.bin" in process.stdout.readline()
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (site.local("model2.bin"), site.local("model3.bin")) == (b"two again", b"three")
    assert "model1.bin" not in site.arrived()


@pytest.mark.parametrize("shell", ["/bin/bash", "/bin/tcsh"])
def test_remote_names_stay_text(site, shell):
    site.server.shell = shell
    names = ["-rf", "a b 'c' \"d\" $(touch ran) `touch ran`;*!x\\n", "line\nbreak\x1b[2J",
             os.fsdecode(b"caf\xe9 %s"), "n" * 255]
    for name in names:
        site.put(name, name.encode(errors="replace"))
        site.pull(name)
        again = site.pull(name).stdout
        assert "identical" in again and "\x1b" not in again
    assert site.arrived() == sorted(names) and not (site.home / "ran").exists()


@both_transports
def test_a_login_that_prints_a_banner(site, transport):
    site.configure(transport)
    site.server.shell = "/bin/bash"
    server = system_file("lib*/*ssh/sftp-server")
    banner = site.put("banner", b"Authorised use only\n")
    site.server.settings = [f"Subsystem sftp {server}", f"Banner {banner}"]
    site.put(".bashrc", b"echo Welcome; echo Quota exceeded >&2; printf 'no newline'\n")
    site.put("model.bin", noise(MIB))
    site.pull("model.bin")
    assert site.local("model.bin") == noise(MIB) and "identical" in site.pull("model.bin").stdout


@both_transports
@pytest.mark.parametrize("setting", ["Subsystem other /bin/false", "MaxSessions 1"])
def test_a_host_without_the_subsystem_or_with_one_session(site, transport, setting):
    site.configure(transport)
    site.server.settings = [setting]
    site.put("model.bin", noise(MIB))
    site.pull("model.bin")
    assert site.local("model.bin") == noise(MIB) and "identical" in site.pull("model.bin").stdout


def odd_server(site, *args):
    command = " ".join([sys.executable, str(ROOT / "tests/doubles/sftp_server.py"), *args])
    site.server.settings = [f"Subsystem sftp {command}"]


def test_short_answers_out_of_order(site):
    odd_server(site)
    site.put("model.bin", noise(3 * MIB))
    site.pull("model.bin")
    assert site.local("model.bin") == noise(3 * MIB)


@pytest.mark.parametrize("name", ["../../outside", "{root}/outside"])
def test_a_listed_name_cannot_lead_out_of_dest(site, name):
    odd_server(site, name.format(root=site.box.dir))
    site.put("a/b/state/x", b"x")
    assert "unsafe" in site.pull("a/b/state", expect=1).stderr
    assert list(site.box.dir.iterdir()) == []


def test_a_long_link_is_filled_by_several_streams(site):
    site.server.settings = ["LogLevel VERBOSE"]
    site.relay(OPENSSH, delay=0.01)
    content = noise(26 * MIB)
    site.put("model.bin", content)
    site.pull("model.bin")
    assert site.local("model.bin") == content
    assert site.server.log().count("Starting session: subsystem") == 2


def test_what_cannot_be_pulled_is_named(site):
    os.mkfifo(site.home / "pipe")
    site.put("loop/x", b"x")
    (site.home / "loop/self").symlink_to(".")
    assert "neither a file nor a folder" in site.pull("pipe", expect=1).stderr
    assert "circle" in site.pull("loop", expect=1).stderr
    assert "no name" in site.pull("loop/..", expect=2).stderr
    for words in [[], ["--latest", "--best"], ["--latest", "a", "b"], [""]]:
        site.run("pull", *words, expect=2)
    assert site.arrived() == []


def test_a_disk_that_fills_up_keeps_the_old_file_and_the_part(site):
    site.put("model.bin", noise(4 * MIB))
    site.box.write("models/model.bin", "mine")
    site.box.program = BUILD / "runner-faults"
    faults = {"FAULT_COUNTER": str(site.box.root / "steps"), "FAULT_AT": "30", "FAULT_MODE": "full"}
    assert "No space left" in site.pull("model.bin", "--force", env=faults, expect=1).stderr
    assert site.local("model.bin") == b"mine"
    assert "resumed at" in site.pull("model.bin", "--force").stdout
    assert site.local("model.bin") == noise(4 * MIB)


def test_a_limit_on_file_sizes_is_an_error_like_any_other(site):
    site.put("model.bin", noise(2 * MIB))
    done = site.pull("model.bin", expect=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB)))
    assert "File too large" in done.stderr and "model.bin" not in site.arrived()


def test_a_failure_or_death_at_any_step_leaves_one_whole_version(site):
    site.put("set/a.bin", b"new a")
    site.put("set/b.bin", b"new b")
    versions = [{"a.bin": b"old"}, tree(site.home / "set")]
    target = site.box.dir / "models/set"
    site.box.program = BUILD / "runner-faults"
    for step in itertools.count(1):
        shutil.rmtree(target, ignore_errors=True)
        site.box.write("models/set/a.bin", "old")
        site.box.write("models/set/mine", "notes")
        log = site.box.root / f"fault-{step}"
        site.pull("set", "--force", expect=None, env={
            "FAULT_COUNTER": f"{log}.count", "FAULT_AT": str(step), "FAULT_LOG": str(log),
            "FAULT_MODE": "die" if step % 2 else "fail"})
        found = tree(target if target.exists() else target.with_name(".set.old"))
        if not found.pop("mine", None):
            site.pull("set", "--force")
            assert (target / "mine").read_text() == "notes"
        assert found in versions
        if not log.exists():
            break
    assert step > 10 and site.arrived() == ["set"]
    assert tree(target) == versions[1] | {"mine": b"notes"}


def test_a_file_larger_than_the_disk_is_refused_at_once(site):
    path = site.put("model.bin", b"")
    free = os.statvfs(site.box.dir)
    os.truncate(path, free.f_bavail * free.f_frsize + (64 << 30))
    os.utime(path, (LONG_AGO, LONG_AGO))
    assert "is free: No space left" in site.pull("model.bin", expect=1).stderr
    assert site.arrived() == []
    path.unlink()

"""--host runs any command on an SSH host."""

import json
import signal
import subprocess

import pytest

from support.harness import RUNNER, wait_for
from support.remote import ALIAS, Terminal

HOST = ("--host", ALIAS)
OPENSSH = "BindAddress 127.0.0.1"
both_transports = pytest.mark.parametrize("transport", ["", OPENSSH], ids=["libssh", "openssh"])
WAITER = ("run.name=job", "gpu.count=0", "--", "sh", "-c",
          "echo epoch 1 loss 0.5; until [ -e go ]; do sleep 0.05; done; echo the end")


@pytest.fixture
def host(site):
    site.install_runner()
    return site


def state(site):
    return json.loads(site.run("status", "--json", *HOST).stdout)["runs"][0]["state"]


def read_until(stream, text):
    assert any(text in line for line in iter(stream.readline, "")), f"no {text!r}"


def test_train_sends_the_config_with_what_it_extends(host):
    (host.home / "my project").mkdir()
    host.server.env["SITE"] = "there"
    host.box.write("runner.properties", "remote.dir = ~/my project\nlayers = 3")
    host.box.write("base.cfg", 'gpu: { count = 0; };\nrate = "it\'s $(slow)";')
    host.box.write("props/sli.conf", f"""
        run.extends = {host.box.dir}/base.cfg
        trainer.command = sh -c 'echo "$@" "$PWD"' - ${{rate}} ${{layers}} ${{seed}} ${{env.SITE}}
    """)
    assert host.run("train", "seed=7", "props/sli.conf", "--detach", *HOST).stdout == "sli-1\n"
    host.run(*HOST, "wait", "sli-1")
    assert host.run("logs", *HOST).stdout == f"it's $(slow) 3 7 there {host.home}/my project\n"
    assert host.box.json("status")["runs"] == []


def test_the_config_itself_can_say_where_and_how_to_run(site):
    (site.home / "nn/lm").mkdir(parents=True)
    site.config.rename(site.box.home / "other_config")
    site.box.write("runner.properties", "remote.dir = absent")
    site.box.write("lm.conf", f"""
        project = nn
        remote.dir = ~/${{project}}/${{run.name}}
        remote.runner = "{RUNNER}"
        remote.sshConfig = ~/other_config
        gpu.count = 0
        trainer.command = touch ran
    """)
    site.run("train", "lm.conf", *HOST)
    site.run("train", "lm.conf", "remote.dir=nn", *HOST)
    assert (site.home / "nn/lm/ran").exists() and (site.home / "nn/ran").exists()


def test_a_bad_config_is_refused_by_its_local_name_before_any_login(host):
    host.box.write("bad.conf", "training.sl1 = true")
    assert "bad.conf:1" in host.run("train", "bad.conf", *HOST, expect=2).stderr
    assert host.server.connections == 0


@both_transports
def test_streams_and_status_come_back_without_the_banner(host, transport):
    host.configure(transport)
    host.server.shell = "/bin/bash"
    host.put(".bashrc", b"echo Welcome; echo Quota exceeded >&2; printf 'no newline'\n")
    done = host.run("config", "--json", "absent.conf", *HOST, expect=2)
    assert done.stdout == "" and done.stderr.startswith("runner: ")
    assert json.loads(host.run("status", "--json", *HOST).stdout)["runs"] == []
    data = "0123456789abcde\n" * 400_000
    done = host.run("energy", *HOST, "--", "sh", "-c", "cat; exit 7", input=data, expect=7)
    assert done.stdout.startswith(data)


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/tcsh"])
def test_arguments_stay_text(host, shell):
    host.server.shell = shell
    words = ["", "-x", "a b", "'\"", "$(touch ran) `id` $HOME", "!! \\n %s", "one\ntwo\n", "~", "é"]
    done = host.run("energy", *HOST, "--", "printf", "[%s]", *words)
    assert done.stdout.startswith("".join(f"[{word}]" for word in words))


def test_ctrl_c_does_not_wait_for_a_dead_link(host):
    host.run("train", "--detach", *HOST, *WAITER)
    relay = host.relay("ServerAliveInterval 3600")
    process = host.start("logs", "-f", *HOST)
    read_until(process.stdout, "epoch 1")
    relay.on_bytes = lambda count: process.wait()
    process.send_signal(signal.SIGINT)
    assert "could not be told" in process.communicate(timeout=120)[1] and process.returncode == 1


@both_transports
@pytest.mark.parametrize("sessions", [10, 1])
def test_a_signal_stops_the_run_there(host, transport, sessions):
    host.server.settings = [f"MaxSessions {sessions}"]
    host.configure(transport)
    process = host.start("train", *HOST, *WAITER, stderr=subprocess.STDOUT)
    read_until(process.stdout, "loss 0.5")
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert (process.returncode, state(host)) == (3, "stopped")


@pytest.mark.parametrize("jump", ["none", "gate"])
def test_a_terminal_gets_the_live_line_and_its_ctrl_c_stops_the_run(host, jump):
    host.configure(f"ProxyJump {jump}")
    host.config.write_text(host.config.read_text() + host.add_server("gate").entry("gate"))
    with Terminal(host.box, "train", *HOST, *WAITER) as terminal:
        terminal.expect("loss 0.5")
        terminal.expect("\x1b[K")
        terminal.type("\x03")
        assert terminal.finish() == 3, terminal.text
    assert state(host) == "stopped"


def test_ctrl_c_ends_logs_and_not_the_run(host):
    host.run("train", "--detach", *HOST, *WAITER)
    process = host.start("logs", "-f", *HOST)
    read_until(process.stdout, "epoch 1")
    process.send_signal(signal.SIGINT)
    process.communicate()
    wait_for(lambda: not host.box.processes("runner logs"))
    assert state(host) == "running"


def test_watch_draws_on_this_terminal(host):
    host.run("train", "--detach", *HOST, *WAITER)
    with Terminal(host.box, "watch", *HOST) as terminal:
        terminal.expect("job-1")
        terminal.type("q")
        assert terminal.finish() == 0


def test_report_and_export_write_here(host):
    (host.home / "go").touch()
    host.server.env["TMPDIR"] = str(host.put("tmp/.keep", b"").parent)
    host.run("train", *HOST, *WAITER)
    host.run("report", "-o", "my report.html", *HOST)
    assert "job-1" in (host.box.dir / "my report.html").read_text()
    mine = host.box.write("boards/mine", "stays")
    host.run("export", "tensorboard", "-o", "boards", *HOST)
    assert mine.exists() and list(host.box.dir.glob("boards/**/*tfevents*"))
    assert [path.name for path in (host.home / "tmp").iterdir()] == [".keep"]


def test_what_is_missing_there_is_named(site):
    assert f"doctor --host {ALIAS} --install" in site.run("status", *HOST, expect=1).stderr
    site.run("status", "job-1", *HOST, f"remote.runner={RUNNER}", "remote.dir=absent", expect=2)
    site.run("status", *HOST, f"remote.runner={RUNNER}")
    site.server.settings = ["ForceCommand internal-sftp"]
    assert "does not run commands" in site.run("status", *HOST, expect=1).stderr


def test_install_puts_a_working_runner_in_the_home_folder(site):
    assert "~/.local/bin/runner" in site.run("doctor", *HOST, "--install").stdout
    assert (site.home / ".local/bin/runner").read_bytes() == RUNNER.read_bytes()
    assert sorted(path.name for path in (site.home / ".local").iterdir()) == ["bin", "lib"]
    site.run("train", *HOST, "gpu.count=0", "--", "sh", "-c", "command -v runner-classifier")
    assert ".local/bin/runner-classifier" in site.run("logs", *HOST).stdout


def test_install_brings_a_library_that_the_host_lacks(site):
    site.server.env["LD_LIBRARY_PATH"] = str(site.put("broken/libjansson.so.4", b"x").parent)
    assert "libraries/libjansson.so.4" in site.run("doctor", *HOST, "--install").stdout
    site.run("status", *HOST)


def test_install_refuses_another_kind_of_machine(site):
    site.put("bin/uname", b"#!/bin/sh\necho Linux vax\n").chmod(0o755)
    site.server.env["PATH"] = f"{site.home}/bin:/usr/bin:/bin"
    assert "Linux vax" in site.run("doctor", *HOST, "--install", expect=1).stderr
    assert not (site.home / ".local").exists()

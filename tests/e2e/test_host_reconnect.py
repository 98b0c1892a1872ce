"""Commands that follow a run outlive their link."""

import json
import re
import signal
import subprocess

import pytest

from support.harness import wait_for
from support.remote import Host, Terminal

HOST = ("--host", "atlas")
LINES = [f"line {'abcdefghij'[n % 10] * 40}{n}x" for n in range(3000)]
# It prints in bursts until it has seen that the test is over.
TALKER = ("gpu.count=0", "run.name=job", "--", "sh", "-c",
          "head -n 1 lines; for part in $(seq 2 100 3000); do tail -n +$part lines | head -n 100; "
          "sleep 0.05; done; until [ -e go ]; do sleep 0.05; done")
both_transports = pytest.mark.parametrize("transport", ["", "BindAddress 127.0.0.1"],
                                          ids=["libssh", "openssh"])


def talking_host(site, *settings):
    host = Host(site, "atlas", 0, *settings)
    host.write("lines", "\n".join(LINES) + "\n")
    return host


def read_until(stream, text):
    assert any(text in line for line in iter(stream.readline, "")), f"no {text!r}"


@both_transports
def test_train_shows_each_line_once(site, transport):
    host = talking_host(site, transport)
    host.write("go", "")
    host.relay.cuts = [20_000, 30_000, 45_000]
    done = site.run("train", *HOST, *TALKER)
    assert re.findall("^line .*", done.stderr, re.M) == LINES
    assert "trying again" in done.stderr and done.stdout.count("finished") == 1


@pytest.mark.parametrize("words, expected", [
    ([], LINES), (["--raw"], LINES), (["-n", "2000"], LINES[1000:]),
    (["--grep", "0x$", "-n", "290"], LINES[100::10])])
def test_logs_shows_each_line_once(site, words, expected):
    host = talking_host(site)
    host.write("go", "")
    site.run("train", *HOST, *TALKER)
    host.relay.cuts = [9_000, 12_000, 140_000]
    assert site.run("logs", "-f", *HOST, *words).stdout.splitlines() == expected
    assert len(host.relay.cuts) <= 1


def test_logs_goes_on_in_the_middle_of_a_line_and_keeps_to_its_run(site):
    host = Host(site, "atlas", 0)
    site.run("train", "-d", *HOST, "gpu.count=0", "--", "sh", "-c",
             "printf 'one\\nhalf'; until [ -e go ]; do sleep 0.05; done; echo ' a line'")
    process = site.start("logs", "-f", *HOST)
    assert process.stdout.read(8) == "one\nhalf"
    site.run("train", *HOST, "gpu.count=0", "--", "echo", "newer")
    host.relay.cut()
    host.write("go", "")
    assert process.stdout.read() == " a line\n" and process.wait() == 0


def test_a_cut_at_any_point_of_the_start_makes_one_run(site):
    host = Host(site, "atlas", 0)
    site.box.write("train.sh", "echo hello")
    start = ("train", "-d", *HOST, "gpu.count=0", "--", "sh", "train.sh")
    site.run(*start)
    host.relay.upstream = host.relay.downstream = 0
    site.run(*start)
    cuts = [("upward_cuts", host.relay.upstream - back) for back in (900, 600, 300)]
    cuts += [("cuts", host.relay.downstream - back) for back in (700, 550, 400, 250, 100)]
    for number, (direction, after) in enumerate(cuts, 3):
        setattr(host.relay, direction, [after])
        assert site.run(*start).stdout == f"train-{number}\n"
    runs = json.loads(site.run("status", "-a", "--json", *HOST).stdout)["runs"]
    assert len(runs) == len(cuts) + 2


def test_wait_outlives_a_link_that_falls_silent(site):
    host = talking_host(site, "ServerAliveInterval 1", "ServerAliveCountMax 4")
    site.run("train", "-d", *HOST, *TALKER)
    process = site.start("wait", "--json", "atlas:job-1")
    wait_for(lambda: site.box.processes("runner wait --json -- job-1"))
    logins = host.relay.connections
    host.relay.on_bytes = lambda count: wait_for(lambda: host.relay.connections > logins)
    host.write("go", "")
    output, errors = process.communicate()
    assert json.loads(output)["runs"][0]["state"] == "finished" and "trying again" in errors


def test_ctrl_c_still_stops_the_run_after_a_new_login(site):
    host = talking_host(site)
    process = site.start("train", *HOST, *TALKER, stderr=subprocess.STDOUT)
    read_until(process.stdout, LINES[0])
    host.relay.cut()
    read_until(process.stdout, "trying again")
    wait_for(lambda: site.box.processes("__follow"))
    site.run("status", *HOST)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 3


def test_watch_comes_back(site):
    host = talking_host(site)
    site.run("train", "-d", *HOST, *TALKER)
    with Terminal(site.box, "watch", *HOST) as terminal:
        terminal.expect("job-1")
        host.relay.cut()
        terminal.expect("trying again")
        terminal.expect("job-1")
        terminal.type("q")
        assert terminal.finish() == 0

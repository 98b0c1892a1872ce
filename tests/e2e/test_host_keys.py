"""on.ALIAS.KEY: one config for several hosts."""

import socket

import pytest

CONFIG = """
    gpu.count = 0
    data = here
    on.uni.data = /scratch/data
    on.lab.example.org.trainer.dir = elsewhere
    on.uni.when.single.rate = 2
    rate = 1
    trainer.command = echo ${data} ${rate}
"""


def output(box, *words):
    box.run("train", "lm.conf", *words)
    return box.run("logs").stdout


def test_a_key_applies_on_its_host_only_and_below_the_command_line(box):
    box.write("lm.conf", CONFIG)
    assert output(box) == "here 1\n"
    assert output(box, "remote.alias=uni") == "/scratch/data 2\n"
    assert output(box, "remote.alias=uni", "data=typed") == "typed 2\n"
    refused = box.run("train", "lm.conf", "remote.alias=lab.example.org", expect=2)
    assert "elsewhere" in refused.stderr


def test_a_host_knows_its_own_name(box):
    box.write("lm.conf", f"{CONFIG}    on.{socket.gethostname().split('.')[0]}.data = mine\n")
    assert output(box) == "mine 1\n"


@pytest.mark.parametrize("key, complaint", [
    ("on.uni.gpu.cuont", "gpu.count"),
    ("on.uni.remote.pool", "cannot differ by host"),
    ("when.sli.on.uni.rate", "comes first"),
])
def test_a_wrong_key_is_refused_whichever_host_it_is_for(box, key, complaint):
    assert complaint in box.run("config", f"{key}=1", expect=2).stderr

"""The limits on configs in docs/limits.md. tests/endurance has those that take long to reach."""

import pytest

from support.config_limits import lines, refusal

MIB = "x" * (1 << 20)
PAST = {
    "with b.cfg the config is over the limit of 16 MiB": lambda: {
        "a.cfg": "#" + MIB * 15 + '\n@include "b.cfg"\n', "b.cfg": "#" + MIB},
    "limit of 256 files": lambda: {"a.conf": "run.extends = " + "b.conf," * 256, "b.conf": ""},
    "or 256 files": lambda: {"a.cfg": '@include "b.cfg"\n' * 257, "b.cfg": ""},
    "limit of 64 deep": lambda: {"a.cfg": "a = {" * 65 + "}" * 65},
    "over 10 deep": lambda: {f"{n}.cfg": f'@include "{n + 1}.cfg"' * (n < 11) for n in range(12)},
    "64 MiB of settings": lambda: {"a.cfg": MIB + " = {" + lines("k{n} = 1;", 64) + "}"},
    "limit of 200 deep": lambda: {"a.conf": lines("k{n} = ${{k{next}}}", 200) + "k200 = x"},
    "expand to over the limit of 64 MiB": lambda: {"a.conf": f"a = {MIB}\nb = " + "${a}" * 65},
    "up to 1024 bytes": lambda: {"a.conf": "checkpoint.dir = ${" + "n" * 1025 + "}"},
    "adds over 16 MiB": lambda: {"a.conf": f"a = {MIB}\ntrainer.forward = " + "{value} " * 16},
    "1 to 1024 items": lambda: {"a.conf": "gpu.count = " + ",".join(map(str, range(1025)))},
    "GPUs up to 1024": lambda: {"a.conf": "gpu.count = 1025"},
    "below 8 PiB": lambda: {"a.conf": "cluster.memory = 8P"},
    "100 years at most": lambda: {"a.conf": "trainer.stopGrace = 36501d"},
}


@pytest.mark.parametrize("cause", PAST)
def test_past_a_limit_comes_a_refusal(box, cause):
    assert cause in refusal(box, PAST[cause]())


def test_a_file_of_any_size_is_set_aside_and_put_back(box):
    mine = box.write("fixed.properties", "mine = 1\n")
    with mine.open("a") as file:
        file.truncate(65 << 20)
    before = mine.stat()
    box.run("train", "gpu.count=0", "trainer.configFile=fixed.properties", "--",
            "grep", "-q", "^gpu.count=0", "fixed.properties")
    assert (mine.stat().st_ino, mine.stat().st_size) == (before.st_ino, before.st_size)

"""The limits on configs that take seconds to reach."""

import pytest

from support.config_limits import lines, refusal

PAST = {
    "limit of 1000000 keys or": lambda: {"a.conf": "k\n" * 1_000_001},
    "limit of 1000000 keys in all": lambda: {
        "a.conf": "run.extends = b.conf, b.conf", "b.conf": lines("k{n}", 500_000)},
    "256 files or 64 MiB": lambda: {
        "a.conf": "run.extends = " + "b.conf," * 5, "b.conf": "k = " + "x" * (13 << 20)},
    "limit of 2000000 values": lambda: {"a.cfg": "a = [" + "1," * 2_000_000 + "1]"},
}


@pytest.mark.parametrize("cause", PAST)
def test_past_a_limit_comes_a_refusal(box, cause):
    assert cause in refusal(box, PAST[cause]())

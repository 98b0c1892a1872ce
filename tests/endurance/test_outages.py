import pytest

from support.outages import FAULTS, Ordeal


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("seed", range(100, 108))
def test_an_eighth_of_a_thousand_faults(box, server, seed):
    tally = Ordeal(box, server, seed).survive(125)
    print(dict(tally))
    assert set(tally) == set(FAULTS)

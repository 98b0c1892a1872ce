"""`make test-endurance` has the long form of this."""

import pytest

from support.outages import Ordeal


@pytest.mark.parametrize("seed", range(2))
def test_a_few_faults_change_no_weight(box, server, seed):
    assert Ordeal(box, server, seed).survive(15).total() == 15

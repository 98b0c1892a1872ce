import itertools

import pytest

from support import moves


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("where, mode", moves.FAULTS)
def test_a_move_may_be_cut_short_at_every_step(where, mode):
    steps = next(step for step in itertools.count(1)
                 if not moves.survives(where, mode, step, resumes_first=step % 2 == 0))
    print(f"{where}, {mode}: {steps} steps")
    assert steps > 3

import pytest

from support import faults, moves


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("where, mode", moves.FAULTS)
def test_a_move_may_be_cut_short_at_every_step(where, mode):
    steps = faults.take_every_step(
        lambda step: moves.survives(where, mode, step, resumes_first=step % 2 == 0), at_once=4)
    print(f"{where}, {mode}: {steps} steps")
    assert steps > 3

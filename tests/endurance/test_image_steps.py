import itertools

import pytest

from support import image_faults


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("mode", ["die", "full"])
@pytest.mark.parametrize("verb", ["save", "stop", "resume"])
def test_an_image_may_be_cut_short_at_every_step(verb, mode):
    steps = next(step for step in itertools.count(1) if not image_faults.survives(verb, mode, step))
    print(f"{verb}, {mode}: {steps} steps")
    assert steps > 3

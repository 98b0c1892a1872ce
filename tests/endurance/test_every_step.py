import pytest

from support import faults


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("mode", faults.MODES)
@pytest.mark.parametrize("scenario", faults.SCENARIOS)
def test_every_write_may_fail(scenario, mode):
    steps = faults.take_every_step(lambda step: faults.survives(scenario, mode, step))
    print(f"{scenario}, {mode}: {steps} steps")
    assert steps > 3

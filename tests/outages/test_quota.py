"""A quota that the free space does not show."""

import pytest

from support.saver import Saver


@pytest.mark.parametrize("quota, copied", [(2_500_000, False), (9_000_000, True)])
def test_copies_leave_the_trainer_its_quota(box, server, quota, copied):
    """The trainer needs room for its checkpoint twice over."""
    server.set(quota=quota)
    run = Saver(box, f"""
        for e in 1, 2, 3:
            print(f"epoch {{e}} loss {{1 / e}}")
            save(OUT + "/ckpt.tmp", bytes(10**6)); os.rename(OUT + "/ckpt.tmp", OUT + "/ckpt.pt")
            await_listed(OUT + "/ckpt.pt", copied={copied})
            while not {copied} and "quota" not in os.popen(RUNNER + " status job").read(): pass
    """).train(f"checkpoint.dir={server.path}/out")
    assert ("would fill the quota" in run.told) != copied

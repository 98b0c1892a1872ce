import os

import pytest

from support.shared_host import SharedHost
from support.unsaving import equip


@pytest.fixture
def host():
    if os.geteuid():
        pytest.skip("becoming an ordinary user takes root")
    with SharedHost(2) as shared:
        yield shared


@pytest.fixture
def user(host):
    """An ordinary user's box."""
    return equip(host.users[0], host.root)

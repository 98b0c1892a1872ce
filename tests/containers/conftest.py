import os
import shutil

import pytest

from support.harness import BUILD
from support.shared_host import SharedHost


@pytest.fixture
def host():
    """Two GPUs, of which someone else has the first, and an installation that all may read."""
    if os.geteuid():
        pytest.skip("becoming an ordinary user takes root")
    with SharedHost(2) as shared:
        for library in BUILD.glob("librunner-*.so"):
            shutil.copy(library, shared.root)
        shared.gpus.occupy(0)
        yield shared

import os
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.file_server import FileServer  # noqa: E402
from support.harness import ROOT, Box  # noqa: E402
from support.remote import Site  # noqa: E402


def pytest_configure():
    """`nohup make test &` ignores these, and so would every program that a test starts. A handler
    that does nothing protects pytest as well, and is not inherited."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def box(tmp_path):
    sandbox = Box(tmp_path)
    yield sandbox
    sandbox.close()


@pytest.fixture
def site(box):
    """The box as a laptop, with an SSH server to reach."""
    place = Site(box)
    yield place
    place.close()


@pytest.fixture
def server(box):
    """A mount that misbehaves on request."""
    mount = FileServer(box)
    yield mount
    box.close()
    mount.close()


@pytest.fixture(scope="session")
def frameworks():
    """The bin folder of the environment that `make frameworks` creates."""
    folder = Path(os.environ.get("RUNNER_TEST_FRAMEWORKS", ROOT / "build" / "frameworks")) / "bin"
    if not (folder / "torchrun").exists():
        pytest.skip("the training frameworks are not installed: run `make frameworks`")
    return folder


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skipped test fails, unless it needs a GPU."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and item.path.parent.name != "gpu":
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"

"""A batch job's relay, while RUNNER_HOME is away."""

import re
from pathlib import Path

from support.batch import write_config
from support.harness import is_alive, wait_for
from support.pbs import Pbs


def test_the_relay_outlasts_an_unmounted_home(box, server):
    pbs = Pbs(box, executes=False)
    box.env["RUNNER_HOME"] = str(server.path / "state")
    box.detach(write_config(box, "openpbs"), "run.notify=tee told")
    relay, = box.processes("__relay")

    def naps():
        assert is_alive(relay)
        status = Path(f"/proc/{relay}/status").read_text()
        return int(re.findall(r"\nvoluntary\D+(\d+)", status)[0])
    wait_for(lambda: any(call.startswith("qstat -f") for call in pbs.calls()))
    with server.away("unmount"):
        before = naps()
        wait_for(lambda: naps() > before + 4)
    (pbs.dir / "1.json").unlink()
    wait_for((box.dir / "told").exists)

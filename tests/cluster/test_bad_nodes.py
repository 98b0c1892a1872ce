"""A node whose GPU has failed, on a real Slurm."""

import pytest

SCRIPT = ('hostname >>hosts; [ "$ATTEMPT" != 1 ] || '
          '{ echo "CUDA error: uncorrectable ECC error encountered"; exit 1; }')


@pytest.mark.parametrize("options, moves", [("", True), ("--exclude=n2", False)])
def test_the_next_job_avoids_the_node_unless_there_is_no_other(box, slurm, options, moves):
    run = box.detach("cluster.scheduler=slurm", "restart.max=2",
                     f"cluster.options={options}", "env.ATTEMPT=${run.attempt}", "--",
                     "sh", "-c", SCRIPT)
    box.run("wait", run)
    first, second = (box.dir / "hosts").read_text().split()
    assert (first != second) == moves
    assert ("cannot keep off n1" in box.run("status", run).stdout) != moves

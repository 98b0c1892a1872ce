"""Each family of MPI launchers gets only options that it takes, and none against the user's."""

import pytest

OPEN_MPI = "mpirun (Open MPI) 5.0.11"
PALS = "mpiexec version 1.3.4 revision 1a2b3c4 built Jan 12 2024"


@pytest.mark.parametrize("version, given, added", [
    (OPEN_MPI, "", "--map-by ppr:2:node --bind-to none --oversubscribe"),
    (OPEN_MPI, "--map-by slot:PE=1", "--oversubscribe"),
    (OPEN_MPI, "--map-by core", "--bind-to none --oversubscribe"),
    (OPEN_MPI, "--npersocket 2", "--oversubscribe"),
    (PALS, "", "--ppn 2 --cpu-bind none"),
    (PALS, "--ppn 4 --cpu-bind depth", ""),
    ("HYDRA build details:", "", "-ppn 2"),
    ("HYDRA build details:", "-ppn 1", ""),
])
def test_the_launcher_is_given_its_own_options(box, version, given, added):
    box.write("bin/mpirun", f"""
        #!/bin/sh
        [ "$1" != --version ] || exec echo '{version}'
        echo "" "$@" > {box.dir}/asked
        exit 1
        """, executable=True)
    box.run("train", "gpu.count=0", "trainer.launcher=mpi", "trainer.ranks=2",
            f"trainer.launcherArgs={given}", "--", "true", expect=1,
            env={"PATH": f"{box.dir}/bin:{box.env['PATH']}"})
    options = (box.dir / "asked").read_text().partition(" /")[0]
    assert options.split() == f"-n 2 {added} {given}".split()

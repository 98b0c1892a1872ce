"""`doctor` and `gpus --measure` give up on what never answers."""

import json
import os

from support.clock import Clock
from support.gpus import Gpus
from support.harness import wait_for
from support.install import install

HANGS = "#!/bin/sh\ntouch hanging\nexec sleep 3600\n"


def outwait(box, has_hung, seconds, *args):
    """Runs a command, and lets that long pass at a time once something of it hangs."""
    clock = Clock(box)
    command = box.start(*args)
    wait_for(has_hung)
    wait_for(lambda: clock.advance(seconds) or command.poll() is not None)
    return command.communicate()


def finding(output, name):
    return next(check for check in json.loads(output)["checks"] if check["name"] == name)


def test_a_program_that_doctor_asks(box):
    Gpus(box, 0)
    program = box.write("bin/mpirun", HANGS, executable=True)
    box.env["PATH"] = f"{program.parent}:{box.env['PATH']}"
    output, _ = outwait(box, (box.dir / "hanging").exists, 15, "doctor", "--json")
    assert "mpirun gave no answer in 15s" in finding(output, "mpi")["detail"]
    wait_for(lambda: not box.processes("sleep"))


def test_starting_cuda(box):
    library = box.dir / "libcuda.so.1"
    os.mkfifo(library)
    box.env["LD_LIBRARY_PATH"] = str(box.dir)
    Gpus(box, 1)
    silent_writers = []

    def is_being_loaded():
        try:
            silent_writers.append(os.open(library, os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    output, _ = outwait(box, is_being_loaded, 90, "doctor", "--json")
    os.close(*silent_writers)
    assert finding(output, "cuda")["detail"] == "CUDA hangs or crashes as it starts"


def test_the_probe(box):
    Gpus(box, 1)
    install(box, "bin")
    box.write("bin/runner-probe", HANGS, executable=True)
    _, errors = outwait(box, (box.dir / "hanging").exists, 140, "gpus", "--measure")
    assert "no answer in 2m20s" in errors
    assert box.json("gpus")["gpus"][0]["state"] == "free"

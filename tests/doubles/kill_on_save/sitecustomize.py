"""Kills an unmodified Python trainer's first attempt once it has begun a save.

That is the KILL_AT-th time that it opens a file for writing whose path ends in KILL_IN.
"""

import os
import signal
import sys

opened = []


def watch(event, arguments):
    if event != "open" or not str(arguments[0]).endswith(os.environ["KILL_IN"]):
        return
    if arguments[2] & os.O_TRUNC:
        opened.append(arguments[0])
        if len(opened) == int(os.environ["KILL_AT"]):
            with open(arguments[0], "wb", buffering=0) as torn:
                torn.write(b"PK\3\4")
            os.kill(os.getpid(), signal.SIGKILL)


if "RUNNER_RESUME_FROM" not in os.environ:
    sys.addaudithook(watch)

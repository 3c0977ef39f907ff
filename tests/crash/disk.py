"""Controls disk_faults.cpp, which kills a process or fills its disk at a chosen step."""

import itertools
import os
import signal

from harness import BINARY, run

FAULTS = ["KILL", "FULL"]
KILLED = -signal.SIGKILL
NO_ROOM = "No space left on device"


def faulty(path, fault, step, **variables):
    """The variables for a process that meets this fault in the files at `path`."""
    return variables | {
        "LD_PRELOAD": str(BINARY.parent / "libdisk_faults.so"),
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        "DISK_PATH": str(path),
        f"DISK_{fault}_AT": str(step),
    }


def at_each_step(path, fault, *command, **variables):
    """Runs a command with the fault at one step after another, and yields after each failure."""
    for step in itertools.count(1):
        status, _, log = run(*command, **faulty(path, fault, step, **variables))
        if status == 0:
            assert step > 1, "the fault never happened"
            return
        if fault == "KILL":
            assert status == KILLED, log
        else:
            assert (status, NO_ROOM in log, str(path) in log) == (1, True, True), log
        yield step

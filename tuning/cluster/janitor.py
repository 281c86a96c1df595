"""Waits for the driver to end, however it ends, then removes its Ray processes and its scratch folder.

It runs as a script of its own, with the folder as its argument and a pipe from the driver as its input.
"""

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path

MARK = "CARETUNE_SCRATCH"  # In the environment of every process that the driver's Ray starts.


def _kill_marked(scratch: str) -> bool:
    """Kill the processes that carry the mark, and say whether there were any. Without /proc, Ray's reaper does it."""
    found = False
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{MARK}={scratch}".encode() in (process / "environ").read_bytes().split(b"\0"):
                os.kill(int(process.name), signal.SIGKILL)
                found = True
    return found


def sweep(scratch: str) -> None:
    """A process may start another, or write a file, as it is killed. So this repeats, for two seconds at most."""
    for _ in range(100):
        busy = _kill_marked(scratch)
        shutil.rmtree(scratch, ignore_errors=True)
        if not busy and not Path(scratch).exists():
            return
        time.sleep(0.02)


if __name__ == "__main__":
    sys.stdin.read()
    sweep(sys.argv[1])

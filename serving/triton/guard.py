"""Runs a command, and ends it with all that it started when standard input closes.

That happens however the parent ends, even by SIGKILL. Usage: guard.py SCRATCH COMMAND...
The folder SCRATCH is removed last.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading

GRACE_SECONDS = 10


def main(scratch: str, *command: str) -> int:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)

    def stop_with_parent() -> None:
        os.read(0, 1)
        child.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
        child.kill()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    status = child.wait()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    shutil.rmtree(scratch, ignore_errors=True)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Runs a unitgloss command that sends itself a signal in the middle of a stage.

Usage: interrupt.py SIGNAL STAGE N COMMAND...
The signal comes at the stage's Nth commit: after its rows are inserted, before they are committed.
"""

import os
import signal
import sys

from unitgloss.analysis.database import Database
from unitgloss.cli.main import main

if __name__ == "__main__":
    name, stage, count, *command = sys.argv[1:]
    left, record = int(count), Database.record

    def record_or_signal(self, values):
        global left
        if values.get(f"stage.{stage}.state") in ("running", "done"):
            left -= 1
            if left == 0:
                os.kill(os.getpid(), signal.Signals[name])
        record(self, values)

    Database.record = record_or_signal
    sys.exit(main(command))

"""Runs a unitgloss command that sends itself a signal in the middle of a stage.

Usage: interrupt.py SIGNAL STAGE N COMMAND...
The signal comes at the stage's Nth commit: after its rows are inserted, before they are committed.
"""

import os
import signal
import sys

from unitgloss.analysis.database import Database
from unitgloss.cli.main import main


def signal_at(name, stage, count):
    left, record, update = count, Database.record, Database.update

    def count_down(committing):
        nonlocal left
        left -= committing
        if committing and left == 0:
            os.kill(os.getpid(), signal.Signals[name])

    def record_or_signal(self, values):
        count_down(values.get(f"stage.{stage}.state") == "done")
        record(self, values)

    def update_or_signal(self, key, value):
        count_down(key == f"stage.{stage}.seconds")
        update(self, key, value)

    Database.record, Database.update = record_or_signal, update_or_signal


if __name__ == "__main__":
    name, stage, count, *command = sys.argv[1:]
    signal_at(name, stage, int(count))
    sys.exit(main(command))

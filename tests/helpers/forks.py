"""Commands in processes of their own, forked from one that has already done the imports.

They stay in the network namespace in which the first was started, so they suit no server.
"""

import multiprocessing
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from unitgloss.cli.main import main

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["pytest", "pandas", "pyarrow.dataset", "unitgloss.cli.commands.runs"])


@contextmanager
def forked(*command, before=None):
    """Yields the process, and a function that waits for its status and its error output.

    `before` is called in the process first. It must be picklable.
    """
    with tempfile.NamedTemporaryFile() as log:
        process = FORKS.Process(target=_run, args=(list(map(str, command)), log.name, before))

        def finish():
            process.join(300)
            return process.exitcode, Path(log.name).read_text("utf-8")

        process.start()
        try:
            yield process, finish
        finally:
            process.kill()
            process.join()


def run_forked(*command, before=None):
    with forked(*command, before=before) as (_, finish):
        return finish()


def _run(command, log, before):
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(os.open(log, os.O_WRONLY), 2)
    if before:
        before()
    sys.exit(main(command))

"""Ctrl-C and SIGTERM, which end a command in the same way."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ENDINGS = (signal.SIGINT, signal.SIGTERM)


class Interruption:
    """A handler that lets the command tidy up. A second signal ends it at once."""

    number = 0

    def __call__(self, number: int, _: object) -> None:
        self.number = number
        for ending in ENDINGS:
            signal.signal(ending, signal.SIG_DFL)
        raise KeyboardInterrupt

    def end_process(self) -> int:
        """Die of the signal, so that a script stops too, and no busy thread is waited for."""
        if self.number:
            signal.signal(self.number, signal.SIG_DFL)
            signal.raise_signal(self.number)
        return 128 + (self.number or signal.SIGINT)  # a container's first process outlives it


@contextmanager
def handled_by(handler: Callable[[int, object], None] | signal.Handlers) -> Iterator[None]:
    """A signal that is being ignored, as in a job that a script runs with &, still is."""
    allowed = ENDINGS if threading.current_thread() is threading.main_thread() else ()
    heeded = [ending for ending in allowed if signal.getsignal(ending) != signal.SIG_IGN]
    before = {ending: signal.signal(ending, handler) for ending in heeded}
    try:
        yield
    finally:
        for ending, previous in before.items():
            signal.signal(ending, previous)

"""Standard output and error, whose reader may leave before the job ends, as `head` does."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast


class Stream:
    """Passes text on to `target`, and discards it from the first `ignored` error on."""

    def __init__(self, target: TextIO | None, ignored: type[OSError]) -> None:
        self.target = target or io.StringIO()  # None, if it was closed from the start
        self._ignored = ignored

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)

    def write(self, text: str) -> int:
        with self._guarded():
            self.target.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self.target.flush()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Python would try once more as it exits, and print that failure too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.target.fileno())
            if not isinstance(error, self._ignored):
                raise


@contextmanager
def lasting_streams() -> Iterator[None]:
    """A job goes on if nobody reads it. Results that a full disk refuses are still an error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    results, notes = Stream(sys.stdout, BrokenPipeError), Stream(sys.stderr, OSError)
    with redirect_stdout(cast(TextIO, results)), redirect_stderr(cast(TextIO, notes)):
        yield


@contextmanager
def while_read() -> Iterator[None]:
    """For a block that only prints: it ends as soon as its reader has left."""
    with suppress(BrokenPipeError), redirect_stdout(getattr(sys.stdout, "target", sys.stdout)):
        yield

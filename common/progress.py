"""Progress and notes on standard error: a live bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Self

from rich import progress as bars
from rich.console import Console

from .terminal import printable

SECONDS_BETWEEN_LINES = 10


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def note_left_out(things: str, reasons: Mapping[str, int]) -> None:
    if reasons:
        note(f"Left out {things}: {', '.join(f'{n:,} {why}' for why, n in reasons.items())}")


class Progress:
    """Counts work and shows its rate and the time left. `done` is what an earlier run finished."""

    def __init__(self, label: str, noun: str, total: int | None = None, done: int = 0) -> None:
        self._label, self._noun, self._total = label, noun, total
        self._done = self._resumed_at = done
        self._started = self._last_line = time.monotonic()
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(label, total=total, completed=done)
        self._live = sys.stderr.isatty()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._live:
            self._bar.stop()
        if error_type is None:
            note(f"{self._status()}, {time.monotonic() - self._started:.1f} s")

    def advance(self, amount: int) -> None:
        self._done += amount
        status = self._status()
        if self._total is not None and self._rate():
            status += (
                f", {timedelta(seconds=round((self._total - self._done) / self._rate()))} left"
            )
        if self._live:
            self._bar.update(self._task, completed=self._done, description=status)
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(status)

    def _rate(self) -> float:
        return (self._done - self._resumed_at) / max(time.monotonic() - self._started, 1e-9)

    def _status(self) -> str:
        count = f"{self._done:,}" + ("" if self._total is None else f"/{self._total:,}")
        return f"{self._label}: {count} {self._noun}, {self._rate():,.0f} a second"

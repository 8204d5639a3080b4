"""Progress and notes on standard error: a live bar on a terminal, plain lines in a log."""

import math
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
        self._label, self._noun = label, noun
        self._live = sys.stderr.isatty()
        self._last_line = time.monotonic()
        self._bar = bars.Progress(
            bars.BarColumn(bar_width=20),
            bars.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            get_time=time.monotonic,
            speed_estimate_period=math.inf,  # a shard can take longer than rich's 30 seconds
        )
        self._bar.add_task(label, total=total, completed=done)
        [self._task] = self._bar.tasks
        self._bar.advance(self._task.id, 0)  # the rate is measured from the first sample

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._live:
            self._bar.stop()
        if error_type is None:
            note(f"{self._status()}, {self._task.elapsed:.1f} s")

    def advance(self, amount: int) -> None:
        self._bar.advance(self._task.id, amount)
        status = self._status()
        if (left := self._task.time_remaining) is not None:
            status += f", {timedelta(seconds=left)} left"
        if self._live:
            self._bar.update(self._task.id, description=status)
        elif time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            note(status)

    def _status(self) -> str:
        task = self._task
        count = f"{task.completed:,}" + ("" if task.total is None else f"/{task.total:,}")
        return f"{self._label}: {count} {self._noun}, {task.speed or 0:,.0f} a second"

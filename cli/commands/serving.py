"""`unitgloss serve` and `trace`."""

import contextlib
from typing import Any

from rich.text import Text

from ... import serving
from ..flags import command
from ..terminal.output import Output
from ..terminal.tables import console, plain, table

BAR = 30  # characters, for the largest activation


@command(serving.serve)
def serve(**options: Any) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # how a server is meant to end
        serving.serve(**options)


@command(serving.trace, Output)
def trace(**options: Any) -> None:
    output = Output.take_from(options)
    result = serving.trace(**options)
    if output.csv or output.json:
        output.print(result.to_reader())
        return
    rows = result.to_pylist()
    largest = max(abs(row["activation"]) for row in rows)
    console().print(table([row | {"": _bar(row["activation"], largest)} for row in rows]))


def _bar(value: float, largest: float) -> Text:
    share = abs(value) / largest if 0 < abs(value) <= largest < float("inf") else 0
    return plain(("█" if value > 0 else "░") * round(BAR * share))

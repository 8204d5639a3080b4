"""`unitgloss trace`: a unit's activation along a text."""

from typing import Any

from rich.text import Text

from ... import serving
from ..terminal.output import Output
from ..terminal.tables import console, plain, table

BAR = 30  # characters, for the largest activation


def trace(csv: bool = False, json: bool = False, raw: bool = False, **options: Any) -> None:
    output = Output(csv, json, raw)
    result = serving.trace(**options)
    if csv or json:
        output.print(result.to_reader())
        return
    rows = result.to_pylist()
    largest = max(abs(row["activation"]) for row in rows)
    console().print(table([row | {"": _bar(row["activation"], largest)} for row in rows]))


def _bar(value: float, largest: float) -> Text:
    share = abs(value) / largest if 0 < abs(value) <= largest < float("inf") else 0
    return plain(("█" if value > 0 else "░") * round(BAR * share))

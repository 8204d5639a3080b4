"""Tables on a terminal. Users' text passes through `plain`, so it is never markup or a control."""

import json
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ...common.terminal import printable

WIDTH_IN_A_FILE = 160
THRESHOLDS = (0.4, 0.6, 0.7)  # of the verdicts
INTERVAL = "printf('%.3f–%.3f', low, high) AS \"95% interval\""  # a column, in SQL


def console() -> Console:
    found = Console(highlight=False)
    return found if found.is_terminal else Console(highlight=False, width=WIDTH_IN_A_FILE)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def cell(value: object, null: str = "–") -> Text:
    if isinstance(value, Text):
        return value
    if value is None:
        return plain(null, "dim")
    if isinstance(value, bool):
        return plain("yes" if value else "no")
    if isinstance(value, float):
        return plain(f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.1e}")
    return plain(str(value))


def score(value: float | None, digits: int = 3) -> float | None:
    """An AUC or r that will not round up to a threshold which it missed."""
    if value is None:
        return None
    return min([value, *(each - 10.0**-digits for each in THRESHOLDS if value < each)])


def table(rows: Sequence[Mapping[str, Any]]) -> Table:
    return grid(list(rows[0]) if rows else [], [list(row.values()) for row in rows])


def grid(names: Sequence[str], rows: Sequence[Sequence[Any]], null: str = "–") -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(names):
        numeric = any(type(row[index]) in (int, float, Decimal) for row in rows)
        result.add_column(plain(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        result.add_row(*(cell(value, null) for value in row))
    return result


def files_named(stored: str) -> str:
    """Of a JSON list of files, the first and how many more."""
    first, *others = json.loads(stored)
    return str(first) + (f" and {len(others)} more" if others else "")

"""A corpus's row, and the rows of a table."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ..common import UserError
from ..common.progress import note
from .files.cells import plain_label
from .files.columns import Layout
from .files.table import Table, filled
from .normalisation import normalise


class Row(NamedTuple):
    text: str  # empty if the row has none
    label: str | None
    key: str | None
    source: str
    line: int
    target: str | None = None
    split: str | None = None


@lru_cache(1024)
def class_of(cell: str) -> str | None:
    return plain_label(normalise(cell)) or None


def table_rows(table: Table, layout: Layout, source: str) -> Iterator[Row]:
    def cell(cells: list[Any], index: int, line: int) -> str:
        if isinstance(value := cells[index], str):
            return value
        if isinstance(value, list | dict):
            raise UserError(
                f"{source}, line {line}: expected text, not a list or an object. "
                "Name a part of it with a dot, such as --text-column text.en or text.0."
            )
        if isinstance(value, bytes):
            return value.decode("utf-8", "replace")
        return "" if value is None or value != value else str(value)  # NaN

    width, (first, *more), noted = layout.width, layout.text, False
    for line, cells in table.records:
        if len(cells) != width:
            uneven = (
                f"{source}, line {line}: {len(cells)} cells, where the file has {width} columns."
            )
            is_short = len(cells) < width and bool(filled(cells))
            if filled(cells[width:]) or (is_short and not table.names):
                raise UserError(
                    f"{uneven} Quote the text, or give --format text if each line is one text."
                )
            if not noted and (noted := is_short):
                note(f"Warning: {uneven} In such rows, the last columns are taken to be empty.")
            cells = cells + [""] * (width - len(cells))
        text = cell(cells, first, line).strip()
        if more:
            text = " ".join(filled([text, *(cell(cells, index, line) for index in more)]))
        label = None if layout.label is None else class_of(cell(cells, layout.label, line))
        key = None if layout.key is None else normalise(cell(cells, layout.key, line))
        if layout.split is not None:
            split = normalise(cell(cells, layout.split, line))
        else:
            split = normalise(table.splits[line - 1]) if table.splits else ""
        yield Row(text, label, key or None, source, line, None, split or None)

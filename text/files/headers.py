"""Where a sheet's table starts: below any title, and with or without a header."""

import re
from collections.abc import Iterable
from itertools import islice

from ...common.progress import note
from .cells import is_numeric, is_prose, plain_name, values_at
from .columns import LABEL_NAMES, TEXT_NAMES, Columns
from .table import Record, Table, filled, peek

_NAME = re.compile(r"(#|[^\W\d])[\w #.:/()-]{0,62}(?<!\.)")
_TEXT_OF_SOMETHING = re.compile(r"\w+(_text|Text)")


def find_table(kind: str, records: Iterable[Record], name: str, columns: Columns) -> Table:
    """The table in a sheet's rows: below any title, and with its header if it has one."""
    head, records = peek(records)
    rows = [cells for _, cells in head]
    header = _find_header(rows, columns)
    start = _find_first_class(rows) if header is None else header
    if any(map(filled, rows[:start])):
        note(f"{name}: the table starts on line {head[start][0]}. What is above it is left out.")
    if header is None:
        return Table(kind, None, islice(records, start, None))
    return Table(kind, rows[header], islice(records, header + 1, None))


def _find_header(rows: list[list[str]], columns: Columns) -> int | None:
    """The header's index. It is the first row, or the first wide one below a title."""
    counts = [len(filled(row)) for row in rows]
    for least in (2, 1):
        index = next((index for index, count in enumerate(counts) if count >= least), None)
        if index is not None and index < 10 and _is_header(rows[index], rows[index + 1 :], columns):
            upper, *below = rows[index:]  # it may only group the columns that the next row names
            grouping = below and not _names_text(upper) and _names_text(below[0])
            return index + bool(grouping and _is_header(below[0], below[1:], columns))
    return None


def _find_first_class(rows: list[list[str]]) -> int:
    """The index of the first data row of a headerless class,title,text file, below any title."""
    for index, row in enumerate(rows[:10]):
        if len(filled(row)) > 1 and is_numeric(row[:1]):
            below = is_numeric(filled(cell for other in rows[index:] for cell in other[:1]))
            above = [other for other in rows[:index] if filled(other)]
            titles = all(other[0].strip() and len(filled(other)) < len(row) for other in above)
            return index if below and above and titles else 0
    return 0


def _is_header(row: list[str], below: list[list[str]], columns: Columns) -> bool:
    """Whether `row` is a header: it has a known column name, or differs from the rows below."""
    cells = filled(row)
    plain = set(map(plain_name, cells))
    if plain & {plain_name(name) for name in map(str, columns.given) if not name.isdecimal()}:
        return True
    values = [values_at([other for other in below if other != row], i) for i in range(len(row))]
    recurs = any(cell.strip() in column for cell, column in zip(row, values, strict=True))
    short = not any(is_prose([cell]) for cell in cells)
    if len(row) > 1 and not row[0].strip() and is_numeric(values[0]) and short:
        return True  # pandas leaves the name of its index empty
    if is_numeric(row[:1]) or (recurs and not plain & set(LABEL_NAMES)):
        return False
    if plain & set(TEXT_NAMES) or (plain and plain <= set(LABEL_NAMES)):
        return True
    if any(_TEXT_OF_SOMETHING.fullmatch(cell) for cell in cells):
        return True
    return (
        len(cells) > 1
        and short
        and all(map(_NAME.fullmatch, cells))
        and any(is_numeric(column) or is_prose(column) for column in values)
    )


def _names_text(row: list[str]) -> bool:
    """Whether all of `row` could be names, and one is a usual name for the text."""
    cells = filled(row)
    names = all(_NAME.fullmatch(cell) and not is_prose([cell]) for cell in cells)
    return names and not set(TEXT_NAMES).isdisjoint(map(plain_name, cells))

"""Writing CSV so that a spreadsheet never runs a user's text as a formula."""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from .terminal import printable

# Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
_FORMULA = re.compile(r"^(?=\s*[-=+@＝＋－＠]|\t)|(?<=[;\t\n])(?=[-=+@])")


def rows_of(result: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in result:
        yield from zip(*map(_values, batch.columns), strict=True)


def write_csv(result: pa.RecordBatchReader, file: IO[str], raw: bool = False) -> None:
    """Unless `raw`, what a spreadsheet would run as a formula gets a ' before it, and control
    characters are replaced: a pipe may well end at a terminal."""
    as_stored = raw and not file.isatty()

    def safe(value: Any) -> Any:
        if as_stored or not isinstance(value, str):
            return value
        return printable(value if raw else _FORMULA.sub("'", value))

    rows = chain([result.schema.names], rows_of(result))
    csv.writer(file, lineterminator="\n").writerows(map(safe, row) for row in rows)


def save_csv(table: pa.Table, path: Path) -> None:
    """Overwrites `path`. To write into a user's folder, use it within `folders.publishing`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(table.to_reader(), file)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_float32(column.type):  # 0.1, and not 0.10000000149011612
        column = column.cast(pa.string()).cast(pa.float64())
    return list(column.to_pylist())

"""CSV in which users' text stays text."""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from .files import atomic
from .terminal import printable

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def rows_of(result: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in result:
        yield from zip(*map(_values, batch.columns), strict=True)


def write_csv(result: pa.RecordBatchReader, file: IO[str], raw: bool = False) -> None:
    """Unless `raw`, text that a spreadsheet would run as a formula gets a ' before it."""
    on_terminal = file.isatty()

    def safe(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = f"'{value}" if not raw and value.startswith(FORMULA_STARTS) else value
        return printable(text) if on_terminal else text

    rows = chain([result.schema.names], rows_of(result))
    csv.writer(file, lineterminator="\n").writerows(map(safe, row) for row in rows)


def save_csv(table: pa.Table, path: Path) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_csv(table.to_reader(), file)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_float32(column.type):  # 0.1, and not 0.10000000149011612
        column = column.cast(pa.string()).cast(pa.float64())
    return list(column.to_pylist())

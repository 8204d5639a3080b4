"""`unitgloss sql`: a query's result as a table, CSV or JSON."""

import csv as csv_format
import json as json_format
import math
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from decimal import Decimal
from itertools import islice
from typing import Any

import pyarrow as pa

from ..analysis import open_run
from ..common import UserError
from ..common.files import PathLike
from ..common.progress import note
from ..common.terminal import printable
from .tables import console, grid

TABLE_ROWS = 1000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def sql(
    file: PathLike, query: str, csv: bool = False, json: bool = False, raw: bool = False
) -> None:
    if (csv and json) or (raw and not csv):
        raise UserError("Give --csv, --csv --raw or --json.")
    with open_run(file) as run, ExitStack() as stack:
        # DuckDB can stay deaf to Python's handler for a whole query. Nothing here needs tidying up.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
        result = run.stream(query)
        names, rows = result.schema.names, _rows(result)
        if csv:
            _print_csv(names, rows, raw)
        elif json:
            _print_json(names, rows)
        else:
            console().print(grid(names, list(islice(rows, TABLE_ROWS)), null="NULL"))
            if next(rows, None) is not None:
                note(f"These are the first {TABLE_ROWS:,} rows. --csv and --json give them all.")


def _rows(result: pa.RecordBatchReader) -> Iterator[tuple[Any, ...]]:
    for batch in result:
        yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: pa.Array) -> list[Any]:
    if pa.types.is_float32(column.type):  # 0.1, and not 0.10000000149011612
        column = column.cast(pa.string()).cast(pa.float64())
    return list(column.to_pylist())


def _print_csv(names: list[str], rows: Iterator[tuple[Any, ...]], raw: bool) -> None:
    on_terminal = sys.stdout.isatty()

    def safe(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = f"'{value}" if not raw and value.startswith(FORMULA_STARTS) else value
        return printable(text) if on_terminal else text

    writer = csv_format.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(safe, names))
    writer.writerows(map(safe, row) for row in rows)


def _print_json(names: list[str], rows: Iterator[tuple[Any, ...]]) -> None:
    if len(set(names)) < len(names):
        raise UserError("--json needs a different name for each column. Rename one with AS.")
    print("[", end="")
    for index, row in enumerate(rows):
        record = _json_value(dict(zip(names, row, strict=True)))
        print(",\n " * bool(index) + json_format.dumps(record, default=str), end="")
    print("]")


def _json_value(value: Any) -> Any:
    """JSON has no NaN, infinity or decimal type."""
    if isinstance(value, dict):
        return {name: _json_value(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_json_value(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value

"""A result on standard output: as a table, CSV or JSON."""

import json as json_format
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, fields
from decimal import Decimal
from itertools import islice
from typing import Any, Self

import pyarrow as pa

from ...common import UserError
from ...common.progress import note
from ...common.spreadsheets import rows_of, write_csv
from ..streams import while_read
from .tables import console, grid

TABLE_ROWS = 1000


@dataclass(frozen=True, kw_only=True)
class Output:
    """How to print a table.

    Args:
        csv: Print CSV that is safe to open in a spreadsheet.
        raw: With `csv`, for programs: print text exactly as it is stored.
        json: Print a JSON array of objects.
    """

    csv: bool = False
    raw: bool = False
    json: bool = False

    def __post_init__(self) -> None:
        if (self.csv and self.json) or (self.raw and not self.csv):
            raise UserError("Give --csv, --csv --raw or --json.")

    @classmethod
    def take_from(cls, options: dict[str, Any]) -> Self:
        """Remove the options that are about printing."""
        return cls(**{each.name: options.pop(each.name, False) for each in fields(cls)})

    def print(self, result: pa.RecordBatchReader) -> None:
        names, rows = result.schema.names, rows_of(result)
        if self.csv:
            with while_read():
                write_csv(result, sys.stdout, self.raw)
        elif self.json:
            with while_read():
                _print_json(names, rows)
        else:
            console().print(grid(names, list(islice(rows, TABLE_ROWS)), null="NULL"))
            if next(rows, None) is not None:
                note(f"These are the first {TABLE_ROWS:,} rows. --csv and --json give them all.")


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

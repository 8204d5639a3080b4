"""Data for the pages, written as scripts: a page opened from disk cannot fetch JSON."""

import json

import numpy as np
import pyarrow as pa

DIGITS = 5  # significant ones


def to_json(data: object) -> str:
    """ASCII JSON that is safe inside HTML. An Arrow table becomes an object of columns."""
    return json.dumps(data, separators=(",", ":"), default=_columns).replace("<", "\\u003c")


def to_script(name: str, data: object) -> str:
    return f"provide({to_json(name)},{to_json(data)});\n"


def _columns(table: object) -> dict[str, list[object]]:
    if not isinstance(table, pa.Table):
        raise TypeError(f"{type(table).__name__} has no JSON form")
    return {name: _values(table[name]) for name in table.column_names}


def _values(column: pa.ChunkedArray) -> list[object]:
    if not pa.types.is_floating(column.type):
        return list(column.to_pylist())
    values = column.to_numpy().astype(np.float64)
    with np.errstate(all="ignore"):
        scale = 10 ** (DIGITS - np.ceil(np.log10(abs(values))))
        rounded = np.where(np.isfinite(scale), np.round(values * scale) / scale, values)
    return list(pa.array(rounded, mask=~np.isfinite(values)).to_pylist())

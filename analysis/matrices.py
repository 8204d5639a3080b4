"""The stored activations as matrices, a few units at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..common.arrays import Floats, Integers
from .database import Database

ACTIVATIONS_AT_ONCE = 2**25
ROWS_AT_ONCE = 2**17  # from DuckDB: few enough for the cache


def matrices(
    database: Database, units: pa.Table, positions: Integers, run: str = "main"
) -> Iterator[tuple[slice, Floats]]:
    """Some rows of `units`, all of one layer, and their activations [units, texts]. NULL is NaN.

    Args:
        units: `depth` and `unit`, in that order.
        positions: The `position` of each text that is wanted.
        run: The run that has those texts: this one, or an attached one.
    """
    depths, numbers = units["depth"].to_numpy(), units["unit"].to_numpy()
    width = len(positions) + 1  # the last column takes the texts that are not wanted
    last = database.value(f"SELECT max(position) FROM {run}._texts")
    columns = np.full(last + 1, width - 1, np.int32)
    columns[positions] = np.arange(len(positions))
    cells = f"""
        SELECT unit, cell - 512 * unit, activation FROM {run}._activations
        WHERE depth = ? AND unit BETWEEN ? AND ?
    """
    for rows in _cut(depths, max(ACTIVATIONS_AT_ONCE // width, 1)):
        some = numbers[rows]
        starts = np.zeros(some[-1] + 1, np.int64)
        starts[some] = width * np.arange(len(some))
        matrix = np.full(len(some) * width, np.nan, np.float32)
        bounds = depths[rows.start].item(), some[0].item(), some[-1].item()
        for batch in database.stream(cells, *bounds, rows=ROWS_AT_ONCE):
            unit, position, activation = (x.to_numpy(zero_copy_only=False) for x in batch.columns)
            matrix[starts.take(unit) + columns.take(position)] = activation
        yield rows, matrix.reshape(-1, width)[:, :-1]


def _cut(depths: Integers, most: int) -> Iterator[slice]:
    for depth in np.unique(depths):
        start, stop = np.searchsorted(depths, [depth, depth + 1]).tolist()
        for first in range(start, stop, most):
            yield slice(first, min(first + most, stop))

"""Types of NumPy arrays, and their conversion to Arrow."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Integers = NDArray[np.int64]


def finite_or_null(values: NDArray[Any]) -> pa.Array:
    """The values, with NULL for NaN and infinity. DuckDB would rank NaN above every number."""
    finite = np.isfinite(values)
    return pa.array(values, mask=None if finite.all() else ~finite)


def as_lists(matrix: NDArray[Any]) -> pa.Array:
    """A matrix [rows, n] as an Arrow array with one list for each row."""
    offsets = np.arange(len(matrix) + 1, dtype=np.int64) * matrix.shape[1]
    return pa.LargeListArray.from_arrays(offsets, finite_or_null(matrix.ravel()))

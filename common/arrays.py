"""Types of NumPy arrays, and their conversion to Arrow."""

import math
import mmap
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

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


def mapped_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros whose memory goes back to the system with the array.

    Allocators keep freed blocks of up to tens of megabytes for the thread that made them.
    """
    count = math.prod(shape)
    memory = mmap.mmap(-1, max(count * np.dtype(dtype).itemsize, 1))
    return np.frombuffer(memory, dtype, count).reshape(shape)


def sortable(values: Floats) -> NDArray[np.int32]:
    """Integers in the order of the values, to be sorted as part of a longer key."""
    bits = np.add(values, 0, dtype=np.float32).view(np.int32)  # the sum turns -0.0 into 0.0
    return bits ^ (bits >> 31 & 0x7FFFFFFF)

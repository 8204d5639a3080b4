"""Helpers for NumPy arrays."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unitgloss.common.arrays import sortable


@given(st.lists(st.floats(width=32, allow_nan=False), max_size=20))
def test_sortable_integers_compare_as_their_floats_do(numbers):
    values = np.array([*numbers, 0.0, -0.0], np.float32)
    keys = sortable(values)
    assert (np.less.outer(keys, keys) == np.less.outer(values, values)).all()

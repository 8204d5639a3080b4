"""XᵀX: at how many fitting sites each two terms hold together. All units share it."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Integers
from .sites import Sites
from .terms import Terms

BANDS = 6

Counts = NDArray[np.int32]


def count_pairs(terms: Terms, sites: Sites) -> tuple[Counts, Counts]:
    """The cells of a `Gram` of the usable terms to which these sites add, and how much."""
    matrix = terms.matrix(sites)[:, terms.usable].astype(np.int32)
    by_term, starts = matrix.T.tocsr(), _row_starts(len(terms.usable)).astype(np.int32)
    # In bands of rows, each of which stops at the diagonal. That saves nearly half of the work.
    ends = np.searchsorted(by_term.indptr, np.linspace(0, matrix.nnz, BANDS + 1)[1:-1])
    cells, counts = [], []
    for first, end in pairwise([0, *ends, len(starts)]):
        band = by_term[first:end] @ matrix[:, :end]
        rows = np.arange(first, end, dtype=np.int32).repeat(np.diff(band.indptr))
        lower = rows >= band.indices
        cells.append((starts.take(rows) + band.indices.astype(np.int32, copy=False))[lower])
        counts.append(band.data[lower])
    return np.concatenate(cells), np.concatenate(counts)


class Gram:
    """Only the lower triangle is kept, densely: its size is fixed, and any cell is one look-up."""

    def __init__(self, terms: int) -> None:
        self._starts = _row_starts(terms)
        self._cells = np.zeros(terms * (terms + 1) // 2, np.int32)

    def add(self, cells: Counts, counts: Counts) -> None:
        np.add.at(self._cells, cells, counts)

    def between(self, first: Integers, second: Integers) -> Counts:
        """The counts for two arrays of terms, which are broadcast against each other."""
        cells = self._starts.take(np.maximum(first, second)) + np.minimum(first, second)
        return self._cells.take(cells)


def _row_starts(terms: int) -> Integers:
    return np.cumsum(np.arange(terms))

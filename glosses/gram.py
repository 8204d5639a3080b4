"""XᵀX: at how many fitting sites each two terms hold together. All units share it."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Integers
from .sites import Sites
from .terms import Terms

DENSE_TERMS = 128
BANDS = 4

Counts = NDArray[np.int32]


def count_pairs(terms: Terms, sites: Sites) -> tuple[Counts, Counts]:
    """The cells of a `Gram` of the usable terms to which these sites add, and how much."""
    by_term = terms.matrix(sites).T.tocsr()[terms.usable]
    order = np.argsort(-np.diff(by_term.indptr), kind="stable").astype(np.int32)
    starts = _row_starts(len(order)).astype(np.int32)
    cells, counts = [], []

    # Most pairs have one of the few commonest terms, for which a dense product is much faster.
    common, rare = order[:DENSE_TERMS], np.sort(order[DENSE_TERMS:])
    products = by_term[order].tocsc() @ by_term[common].T.toarray(order="C")
    products[: len(common)] = np.tril(products[: len(common)])
    row, column = found = np.nonzero(products)
    first, second = order[row], common[column]
    cells.append(starts[np.maximum(first, second)] + np.minimum(first, second))
    counts.append(products[found])

    # The rest go in bands of rows, each of which stops at the diagonal.
    by_term = by_term[rare]
    ends = np.searchsorted(by_term.indptr, np.linspace(0, by_term.nnz, BANDS + 1)[1:-1])
    for begin, end in pairwise([0, *ends, len(rare)]):
        band = by_term[begin:end] @ by_term[:end].T.tocsr()
        first, second = rare[begin:end].repeat(np.diff(band.indptr)), rare.take(band.indices)
        lower = first >= second
        cells.append((starts.take(first) + second)[lower])
        counts.append(band.data[lower])
    return np.concatenate(cells), np.concatenate(counts).astype(np.int32)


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

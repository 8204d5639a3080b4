"""Choosing terms, and the table of tokens, from a sparse XᵀA."""

from typing import cast

import numpy as np
from scipy import sparse

from ...common.arrays import Doubles, Floats, Integers
from ..fitting_sums import Scales
from ..selection import LONGEST_LIST, RIDGE, Rules, Selector
from ..terms import FEWEST_SITES, NO_TERM, Terms
from .firings import best_of_each, ranks_within, rows_of

WIDTHS = (8, 32, 128)  # units with about as many candidates are taken together


class SparseSelector(Selector):
    """A term must explain more than any one firing could make it seem to.

    So a rare unit has few candidates and a short gloss, and its cost follows its firings. A unit
    with more candidates than the last of WIDTHS is searched as widely as a dense one.
    """

    def select_sparse(self, sums: sparse.csr_array, scales: Scales, ranks: int) -> Rules:
        """`sums` is XᵀA, as [units, terms]. The rules are many, and so in 32 bits."""
        members = np.full((sums.shape[0], ranks, LONGEST_LIST), NO_TERM, np.int32)
        weights = np.zeros((sums.shape[0], ranks, ranks), np.float32)
        least = scales.highest.astype(np.float64) ** 2 / (FEWEST_SITES + RIDGE)
        candidates = sums[:, self._usable]
        unit, term = rows_of(candidates), candidates.indices
        candidates.data = candidates.data - scales.mean[unit] * self._counts[term]
        gains = candidates.data**2 / (self._spreads[term] + RIDGE) * self._ease[term]
        candidates.data[gains <= least[unit]] = 0
        candidates.eliminate_zeros()
        candidates.sort_indices()

        sizes = np.diff(candidates.indptr)
        kinds = np.searchsorted(WIDTHS, sizes)
        for kind in np.unique(kinds[sizes > 0]):
            units = np.flatnonzero((kinds == kind) & (sizes > 0))
            rest = scales.variance[units], ranks, least[units]
            if kind == len(WIDTHS):
                found = self.select(sums[units].toarray().T, scales.mean[units], *rest)
            else:
                found = self._forward(*self._pool(candidates[units]), *rest)
            members[units], weights[units] = found
        return Rules(cast(Integers, members), cast(Doubles, weights))

    def _pool(self, candidates: sparse.csr_array) -> tuple[Integers, Doubles, Doubles]:
        """Terms, covariances and spreads. Short rows end in no spread, which is never chosen."""
        unit, term = rows_of(candidates), candidates.indices
        cells = unit, ranks_within(unit)
        pool = np.zeros((candidates.shape[0], cells[1].max() + 1), np.int64)
        covariances, spreads = np.zeros((2, *pool.shape))
        pool[cells], covariances[cells], spreads[cells] = term, candidates.data, self._spreads[term]
        return pool, covariances, spreads


def token_table(
    sums: sparse.csr_array, counts: Doubles, terms: Terms, sites: int, mean: Doubles
) -> sparse.csr_array:
    """[units, tokens + 1]: the mean at each token of `terms.table`, and then at all the others."""
    columns = np.fromiter(terms.table.values(), np.int64)
    sums, counts = sums[:, columns].astype(np.float64), counts[columns]
    others = sites - counts.sum()
    rest = (mean * sites - sums.sum(axis=1)) / others if others else mean
    sums.data /= counts[sums.indices]
    return sparse.hstack(
        [sums, sparse.csr_array(rest[:, None])], "csr", np.float32
    ).sorted_indices()


def top_tokens(
    table: sparse.csr_array, counts: Doubles, most: int
) -> tuple[Integers, Integers, Integers, Floats]:
    """The unit, rank from 0, token and mean of each unit's best tokens that have enough sites."""
    common = np.append(counts >= FEWEST_SITES, False)[table.indices]
    unit, token, mean = rows_of(table)[common], table.indices[common], table.data[common]
    best, rank = best_of_each(unit, most, -mean)
    return unit[best], rank, token[best], mean[best]

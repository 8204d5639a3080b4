"""What glosses predict at the sites of their examples. It needs no model.

A prediction is the gloss's intercept, plus the weight of each of its terms that holds.
"""

import numpy as np
from scipy import sparse

from ..common.arrays import Doubles, Integers
from .examples import Margins
from .fitting_sums import Scales
from .selection import Rules
from .sparse.firings import ranks_within, rows_of
from .terms import NO_TERM

LEAST_MISS = 0.125  # of a unit's range: a smaller error is no miss
RUNS_AT_ONCE = 2**16


def margins_of(rules: Rules, scales: Scales, shares: Doubles) -> Margins:
    """`shares` has each term's share of the fitting sites. A gloss without terms has no misses."""
    unit, rank, _ = used = np.nonzero(rules.members != NO_TERM)
    added = rules.weights[unit, -1, rank] * shares[rules.members[used]]
    intercepts = scales.mean - np.bincount(unit, added, len(scales.mean))
    least = np.full(len(intercepts), np.inf, np.float32)
    least[unit] = LEAST_MISS * (scales.highest - scales.lowest)[unit]
    return Margins(intercepts.astype(np.float32), least)


def term_bits(rules: Rules, terms: int) -> sparse.csr_array:
    """[units, terms]: 1 at the terms of a gloss's first rank, 2 at its second's, then 4, 8, …"""
    unit, rank, _ = used = np.nonzero(rules.members != NO_TERM)
    entries = np.left_shift(1, rank).astype(np.int32), (unit, rules.members[used])
    return sparse.csr_array(entries, shape=(len(rules.members), terms))


def patterns_along(
    bits: sparse.csr_array, matrix: sparse.csr_array, units: Integers, runs: Integers
) -> Integers:
    """For some runs of sites, end to end: the sum of the `bits` of the terms that hold at each.

    `matrix` is X. Run i is from site `runs[i, 0]` up to `runs[i, 1]`, and is for `units[i]`.
    """
    by_term, sites = matrix.T.tocsr().sorted_indices(), matrix.shape[0]
    cells = rows_of(by_term) * sites + by_term.indices
    edges = np.cumsum(np.append(0, runs[:, 1] - runs[:, 0]))
    patterns = np.zeros(edges[-1], np.int32)
    for first in range(0, len(units), RUNS_AT_ONCE):
        own = bits[units[first : first + RUNS_AT_ONCE]]
        run, row_starts = first + rows_of(own), own.indices.astype(np.int64) * sites
        low, high = np.searchsorted(cells, row_starts + runs[run].T)
        entry = np.arange(len(run)).repeat(high - low)
        site = by_term.indices[low[entry] + ranks_within(entry)]
        np.add.at(patterns, edges[run[entry]] + site - runs[run[entry], 0], own.data[entry])
    return patterns

"""The sums of `RuleSums` and `TableSums`, from the sites where a unit fires or a term holds.

At all other sites the value and the prediction are both 0. Neither is centred here, which does not
change a correlation.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ...common.arrays import Doubles, Floats, Integers
from ..examples import MISSES, WORST, Margins
from ..held_out_sums import RULE_SHIFT
from ..selection import Rules
from ..split import GROUPS
from ..statistics import Array, Statistic
from ..terms import NO_TERM
from .firings import Firings, entries_at, rows_of


def rule_sums(
    number: int,
    rules: Rules,
    firings: Firings,
    thresholds: Floats,
    by_term: sparse.csr_array,
    groups: Integers,
    margins: Margins | None = None,
) -> Iterator[Statistic]:
    """Rule i is for unit i. `by_term` is X as [terms, sites], and `groups` has each site's."""
    count, ranks, _ = rules.members.shape
    rule, rank, _ = entries = np.nonzero(rules.members != NO_TERM)
    cells = rule.astype(np.int32), rules.members[entries].astype(np.int32)
    shape = count, by_term.shape[0]
    codes = sparse.csr_array(((2 << rank).astype(np.int32), cells), shape=shape) @ by_term
    predicted = sparse.csr_array((rules.weights[rule, -1, rank], cells), shape=shape) @ by_term
    if margins is not None:
        yield from _misses(number, firings, predicted, margins)

    unit, site, value = firings.unit, firings.site, firings.value.astype(np.float64)
    code = entries_at(codes, unit, site)
    products, joint = np.zeros((count, ranks)), np.zeros(len(value))
    for index in range(ranks):
        held = value * (code >> index + 1 & 1)
        products[:, index] = firings.total(held)
        joint += held * rules.weights[unit, -1, index]
    yield Statistic(f"products.{number}", products)

    def by_group(cells: Integers, values: Array) -> Doubles:
        return np.bincount(cells, values, GROUPS * count).reshape(GROUPS, count).astype(np.float64)

    covered, fired = (
        groups[predicted.indices] * count + rows_of(predicted),
        groups[site] * count + unit,
    )
    moments = [
        np.bincount(groups, minlength=GROUPS)[:, None].repeat(count, axis=1),
        by_group(covered, predicted.data),
        by_group(fired, value),
        by_group(fired, joint),
        by_group(covered, predicted.data**2),
        by_group(fired, value**2),
    ]
    yield Statistic(f"groups.{number}", np.stack(moments, axis=1, dtype=np.float32))

    top = firings.matrix.copy()
    top.data = (firings.value >= thresholds[unit]).astype(np.int32)
    yield Statistic(f"patterns.{number}", _patterns(codes + top))


def _misses(
    number: int, firings: Firings, predicted: sparse.csr_array, margins: Margins
) -> Iterator[Statistic]:
    """Few errors are large enough to count, so these cost about as much as the peaks do."""
    errors = firings.matrix - predicted.astype(np.float32)
    unit = rows_of(errors)
    errors.data -= margins.intercepts[unit]
    for kind, sign in MISSES.items():
        large = np.flatnonzero(sign * errors.data > margins.least[unit])
        entries = sign * errors.data[large], (unit[large], errors.indices[large])
        misses = replace(firings, matrix=sparse.csr_array(entries, shape=errors.shape))
        yield Statistic(f"{kind}.{number}", misses.examples(WORST, shown=firings))


def _patterns(codes: sparse.csr_array) -> Integers:
    """[2, keys]: each key in increasing order, and its number of sites."""
    keys, counts = np.unique(rows_of(codes) << RULE_SHIFT | codes.data, return_counts=True)
    left = codes.shape[1] - np.diff(codes.indptr)  # where no term holds, and that are not top sites
    blank = np.flatnonzero(left) << RULE_SHIFT
    return np.insert([keys, counts], np.searchsorted(keys, blank), [blank, left[left > 0]], axis=1)


def table_sums(table: sparse.csr_array, firings: Firings, rows: Integers) -> Doubles:
    """`table` is [units, tokens + 1], and `rows` has the token of each site."""
    counts = np.bincount(rows, minlength=table.shape[1]).astype(np.float64)
    predicted = entries_at(table, firings.unit, rows[firings.site]).astype(np.float64)
    return np.stack([table @ counts, firings.total(predicted * firings.value), table**2 @ counts])

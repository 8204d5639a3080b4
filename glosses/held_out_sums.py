"""What the held-out half adds up to: all that the scores of some rules need, exactly.

A rule's prediction at a site depends only on its *pattern* there: which of its terms hold. So the
number of sites with each pattern, and of top sites among them, gives the average precision of the
rule and of each of its prefixes, however many sites there are.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..common.arrays import Floats, Integers
from .examples import Misses
from .fitting_sums import Scales
from .selection import Rules
from .split import GROUPS
from .statistics import Array, Chunk, Statistic
from .terms import NO_TERM, indicator

RULES_AT_ONCE = 32  # whose patterns at all the sites of a shard are sorted
RULE_SHIFT = 32  # a key has the rule above this bit, then a bit for each rank, then "is a top site"


class RuleSums:
    """The statistics of a block of rules.

    Rule i is for the unit in column `columns[i]`, which has `scales[i]`. `by_term` is the shard's
    X as [terms, sites], and `groups` has the group of each of its sites.
    """

    def __init__(
        self,
        number: int,
        rules: Rules,
        columns: slice | Integers,
        scales: Scales,
        by_term: sparse.csr_array,
        groups: Integers,
        misses: Misses | None = None,
    ) -> None:
        self._number, self._columns, self._scales = number, columns, scales
        self._by_term, self._groups, self._misses = by_term, groups, misses
        self._rule, self._rank, _ = entries = np.nonzero(rules.members != NO_TERM)
        self._term = rules.members[entries]
        self._weight = rules.weights[self._rule, -1, self._rank].astype(np.float32)
        self._products = np.zeros(rules.members.shape[:2])
        self._moments = np.zeros((GROUPS, 6, len(rules.members)))
        self._top_sites: list[Integers] = []

    def add(self, chunk: Chunk) -> None:
        own = chunk.values[:, self._columns]
        sites, rules = own.shape
        top = np.flatnonzero(own >= self._scales.threshold)
        self._top_sites.append((top + chunk.sites.start * rules).astype(np.int32))
        values = np.subtract(own, self._scales.mean.astype(np.float32), order="C")

        # A row for each term of each rule, with a 1 at the cells of `values` where it holds.
        present = np.flatnonzero(np.isin(self._term, chunk.terms, kind="table"))
        rule, rank = self._rule[present], self._rank[present]
        holds = chunk.matrix[np.searchsorted(chunk.terms, self._term[present])]
        cells = holds.indices * rules
        cells += rule.astype(cells.dtype).repeat(np.diff(holds.indptr))
        holds = sparse.csr_array((holds.data, cells, holds.indptr), shape=(len(rule), own.size))
        np.add.at(self._products, (rule, rank), holds @ values.ravel())
        predicted = (holds.T @ self._weight[present]).reshape(sites, rules)
        if self._misses is not None:
            self._misses.add(chunk, own, predicted)

        groups, group = np.unique(self._groups[chunk.sites], return_inverse=True)
        members = indicator(group, len(groups)).T
        self._moments[groups, 0] += np.bincount(group)[:, None]
        self._moments[groups, 1] += members @ predicted
        self._moments[groups, 2] += members @ values
        self._moments[groups, 3] += members @ (predicted * values)
        self._moments[groups, 4] += members @ np.square(predicted, out=predicted)
        self._moments[groups, 5] += members @ np.square(values, out=values)

    def finish(self) -> list[Statistic]:
        return [
            Statistic(f"products.{self._number}", self._products),
            Statistic(f"groups.{self._number}", self._moments),
            Statistic(f"patterns.{self._number}", self._patterns()),
            *(self._misses.finish() if self._misses is not None else ()),
        ]

    def _patterns(self) -> Integers:
        """[2, keys]: each key in increasing order, and its number of sites. It needs no model."""
        rules, (terms, sites) = len(self._products), self._by_term.shape
        entries = np.left_shift(2, self._rank).astype(np.int32), (self._rule, self._term)
        bits = sparse.csr_array(entries, shape=(rules, terms))
        top_site, top_rule = np.divmod(np.concatenate(self._top_sites), rules)
        found = []
        for first in range(0, rules, RULES_AT_ONCE):
            some = bits[first : first + RULES_AT_ONCE]
            codes = (some @ self._by_term).toarray()
            mine = (top_rule >= first) & (top_rule < first + RULES_AT_ONCE)
            codes[top_rule[mine] - first, top_site[mine]] += 1
            codes.sort(axis=1)
            new = np.ones(codes.shape, bool)
            np.not_equal(codes[:, 1:], codes[:, :-1], out=new[:, 1:])
            starts = np.flatnonzero(new)
            keys = (starts // sites + first) << RULE_SHIFT | codes.ravel()[starts]
            found.append(np.stack([keys, np.diff(starts, append=codes.size)]))
        return np.hstack(found)


def merge_patterns(first: Integers, second: Integers) -> Integers:
    keys, counts = np.hstack([first, second])
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return np.stack([keys[order[starts]], np.add.reduceat(counts[order], starts)])


class TableSums:
    """For a block of units, the sums behind r for the `table` of tokens' means.

    `rows` has the table's row for each site of the shard.
    """

    def __init__(
        self, number: int, block: slice, table: Floats, mean: Array, rows: Integers
    ) -> None:
        self._number, self._block, self._table, self._rows = number, block, table, rows
        self._mean, self._sums = mean.astype(np.float32), np.zeros((3, len(mean)))

    def add(self, chunk: Chunk) -> None:
        rows, row = np.unique(self._rows[chunk.sites], return_inverse=True)
        counts = np.bincount(row).astype(np.float32)
        predicted = self._table[rows] - self._mean
        values = indicator(row, len(rows)).T @ (chunk.values[:, self._block] - self._mean)
        self._sums[0] += np.einsum("t,tu->u", counts, predicted)
        self._sums[1] += np.einsum("tu,tu->u", predicted, values)
        self._sums[2] += np.einsum("t,tu->u", counts, np.square(predicted, out=predicted))

    def finish(self) -> list[Statistic]:
        return [Statistic(f"table.{self._number}", self._sums)]


class Firing:
    """For each unit, the sites above 0, and the texts in which it fires.

    A signed unit fires wherever it is not 0.
    """

    def __init__(self, signed: NDArray[np.bool_]) -> None:
        self._signed, self._counts = signed, np.zeros((2, len(signed)), np.int64)

    def add(self, chunk: Chunk) -> None:
        self._counts[0] += (chunk.values > 0).sum(axis=0, dtype=np.int32)
        fires = chunk.tops != 0
        if (self._signed & ~fires).any():  # a highest value of 0 may hide lower ones
            fires = np.logical_or.reduceat(chunk.values != 0, chunk.edges[:-1])
        self._counts[1] += fires.sum(axis=0)

    def finish(self) -> list[Statistic]:
        return [Statistic("firing", self._counts)]

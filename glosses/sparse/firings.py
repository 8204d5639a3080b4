"""Where a block of units is above 0 in a shard, and what follows from that alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from ...common.arrays import Doubles, Floats, Integers
from ..examples import AFTER, BEFORE, EXAMPLE, NO_TEXT
from ..sites import Sites
from ..statistics import Array


@dataclass(frozen=True)
class Firings:
    """`unit`, `site` and `value` have an entry for each firing, by unit and then by site."""

    matrix: sparse.csr_array  # [units, sites]
    sites: Sites
    text_ids: Integers

    def __len__(self) -> int:
        """The number of units."""
        return int(self.matrix.shape[0])

    @cached_property
    def unit(self) -> Integers:
        return rows_of(self.matrix)

    @property
    def site(self) -> Integers:
        return np.asarray(self.matrix.indices)

    @property
    def value(self) -> Floats:
        return np.asarray(self.matrix.data)

    def total(self, values: Array | None = None) -> Doubles:
        """Each unit's sum of an entry for each firing, or else its number of firings."""
        return np.bincount(self.unit, values, len(self)).astype(np.float64)

    @cached_property
    def peaks(self) -> Integers:
        """The highest firing of each unit in each text. Of equal ones, the first."""
        pairs = self.unit * len(self.text_ids) + self.sites.text[self.site]
        order = np.lexsort((-self.value, pairs))
        return order[ranks_within(pairs[order]) == 0]

    def top(self, sampled: Array, count: int) -> Floats:
        """[units, count]: the highest values at the `sampled` sites, in increasing order."""
        kept = np.flatnonzero(sampled[self.site])
        best, rank = best_of_each(self.unit[kept], count, -self.value[kept])
        top = np.full((len(self), count), -np.inf, np.float32)
        top[:, max(count - np.count_nonzero(sampled), 0) :] = 0
        top[self.unit[kept[best]], count - 1 - rank] = self.value[kept[best]]
        return top

    def examples(self, count: int, level: Floats | None = None, shown: Self | None = None) -> Array:
        """[units, count]: the texts that peak highest, or else nearest to each unit's `level`.

        The values around the peaks are those of `shown`, if it is given.
        """
        shown = self if shown is None else shown
        unit, site, value = self.unit[self.peaks], self.site[self.peaks], self.value[self.peaks]
        score = value if level is None else -np.abs(value - level[unit])
        text = self.sites.text[site]
        best, rank = best_of_each(unit, count, -score, self.text_ids[text])
        unit, site, text = unit[best], site[best], text[best]

        found = np.empty(len(best), EXAMPLE)
        found["score"], found["text_id"] = score[best], self.text_ids[text]
        found["place"] = self.sites.place[site]
        places = found["place"][:, None] + np.arange(-BEFORE, AFTER + 1)
        inside = (places >= 0) & (places < self.sites.counts[text, None])
        found["around"] = np.where(inside, 0, np.nan)
        # A unit's firings are in order, so those around a peak are a run.
        keys, key = shown.unit * len(self.sites) + shown.site, unit * len(self.sites) + site
        first, end = np.searchsorted(keys, [key - BEFORE, key + AFTER + 1])
        example = np.arange(len(best)).repeat(end - first)
        near = first[example] + ranks_within(example)
        found["around"][example, keys[near] - key[example] + BEFORE] += shown.value[near]

        examples = np.zeros((len(self), count), EXAMPLE)
        examples["score"], examples["text_id"] = -np.inf, NO_TEXT
        examples[unit, rank] = found
        return examples


def rows_of(matrix: sparse.csr_array) -> Integers:
    """The row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def entries_at(matrix: sparse.csr_array, rows: Integers, columns: Integers) -> Array:
    matrix.sum_duplicates()  # which sorts each row, so that it can be bisected
    return np.asarray(matrix[rows, columns]) if len(rows) else np.zeros(0, matrix.dtype)


def ranks_within(groups: Integers) -> Integers:
    """For sorted group numbers, how many of the same group come before each."""
    index = np.arange(len(groups))
    return index - np.maximum.accumulate(index * (np.diff(groups, prepend=-1) != 0))


def best_of_each(groups: Integers, count: int, *keys: Array) -> tuple[Integers, Integers]:
    """The indices of each group's first `count` entries by these keys, and their ranks from 0."""
    order = np.lexsort((*reversed(keys), groups))
    ranks = ranks_within(groups[order])
    return order[ranks < count], ranks[ranks < count]

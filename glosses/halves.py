"""The statistics that a shard of each half gives, and how those of two shards are merged."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..common.arrays import Floats, Integers
from .examples import LEVELS, MISSES, Examples, Margins, Misses, merge_examples
from .fitting_sums import Moments, Scales, TermSums, TopSample, merge_tops
from .held_out_sums import Firing, RuleSums, TableSums, merge_patterns
from .selection import Rules
from .sites import Sites
from .statistics import Array, Merge, Ranges, Reducer, Statistic, blocks_of, reduce_shard
from .terms import Terms

_MERGES: dict[str, Merge] = {
    "highest": np.maximum,
    "lowest": np.minimum,
    "top": merge_tops,
    **dict.fromkeys(("peaks", "lower", *MISSES), merge_examples),
    "patterns": merge_patterns,
}


def merge(name: str, first: Array, second: Array) -> Array:
    """A statistic of two shards. Most are sums."""
    return _MERGES.get(name.partition(".")[0], operator.add)(first, second)


@dataclass(frozen=True)
class Shard:
    """Some texts of one half, and a way to their values."""

    text_ids: Integers
    groups: Integers  # [texts]
    sites: Sites
    signed: NDArray[np.bool_]  # [units]
    values_of: Callable[[slice], Floats]  # a run of the texts, as [sites, units]
    threads: int = 1

    def fit(self, terms: Terms, total_sites: int, top_k: int) -> Iterator[Statistic]:
        """For a shard of the fitting half, which has `total_sites` in all."""
        matrix, expansion = terms.factors(self.sites)
        units = len(self.signed)
        yield Statistic("counts", matrix.sum(axis=0, dtype=np.float64) @ expansion)
        reducers: list[Reducer] = [
            self._examples("peaks", top_k),
            TopSample(self.sites, self.text_ids, total_sites, units),
            Moments(units),
            *(TermSums(number, block, expansion) for number, block in enumerate(blocks_of(units))),
        ]
        yield from self._reduce(matrix, reducers)

    def judge(
        self,
        terms: Terms,
        rules: Sequence[Rules],
        tables: Sequence[Floats],
        margins: Sequence[Margins],
        scales: Scales,
        top_k: int,
    ) -> Iterator[Statistic]:
        """For a shard of the held-out half. The sequences have an entry for each block."""
        matrix, blocks = terms.matrix(self.sites), blocks_of(len(self.signed))
        rows, span = self._table_rows(terms), scales.highest - scales.lowest
        misses = [Misses(number, self.text_ids, each) for number, each in enumerate(margins)]
        reducers = [
            self._examples("peaks", top_k),
            *(self._examples(f"lower.{x}", 1, scales.lowest + x * span) for x in LEVELS),
            *self._judges(matrix, rules, blocks, scales, misses),
            *(
                TableSums(number, block, tables[number], scales.mean[block], rows)
                for number, block in enumerate(blocks)
            ),
        ]
        return self._reduce(matrix, reducers)

    def judge_labels(
        self, matrix: sparse.csr_array, rules: Sequence[Rules], columns: Integers, scales: Scales
    ) -> Iterator[Statistic]:
        """For rules whose terms are the columns of `matrix`. Rule i is for unit `columns[i]`."""
        blocks = [columns[block] for block in blocks_of(len(columns))]
        return self._reduce(matrix, self._judges(matrix, rules, blocks, scales))

    def _table_rows(self, terms: Terms) -> Integers:
        """For each site, the row of its token in a table of tokens' means."""
        numbers = {spelling: row for row, spelling in enumerate(terms.table)}
        rows = np.array([numbers.get(x.spelling, len(numbers)) for x in self.sites.tokens])
        return rows[self.sites.token]

    def _judges(
        self,
        matrix: sparse.csr_array,
        rules: Sequence[Rules],
        blocks: Sequence[slice | Integers],
        scales: Scales,
        misses: Sequence[Misses] = (),
    ) -> list[Reducer]:
        by_term, groups = matrix.T.tocsr().astype(np.int32), self.groups[self.sites.text]
        judges = (
            RuleSums(number, rules[number], block, scales.take(block), by_term, groups, missed)
            for number, (block, missed) in enumerate(zip_longest(blocks, misses))
        )
        return [Firing(self.signed), *judges]

    def _examples(self, name: str, count: int, level: Floats | None = None) -> Examples:
        floor = np.where(self.signed, -np.inf, 0).astype(np.float32)
        return Examples(name, self.text_ids, count, floor, level)

    def _reduce(self, matrix: sparse.csr_array, reducers: Sequence[Reducer]) -> Iterator[Statistic]:
        units = len(self.signed)
        every = [*reducers, Ranges(units)]
        return reduce_shard(self.values_of, units, self.sites, matrix, every, self.threads)

"""A shard whose values come as sparse matrices. All of its firings fit in memory at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ...common.arrays import Floats, Integers, mapped_zeros
from ...common.threads import map_ahead
from ..examples import LEVELS, Margins
from ..fitting_sums import Scales, top_sample
from ..halves import Shard
from ..selection import Rules
from ..statistics import Array, Statistic, blocks_of, runs_of
from ..terms import Terms
from .firings import Firings
from .held_out_sums import rule_sums, table_sums

SITES_IN_A_CHUNK = 2048

BlockStatistics = Callable[[int, slice, Firings], Iterable[Statistic]]
UNITS_LAST = ("moments", "firing")  # the other statistics have a row for each unit


@dataclass(frozen=True)
class SparseShard(Shard):
    """`values_of` gives a `csr_array` of values above 0. One NaN marks a site that is broken."""

    def fit(self, terms: Terms, total_sites: int, top_k: int) -> Iterator[Statistic]:
        matrix = _narrow(terms.matrix(self.sites))
        sampled, count = top_sample(self.sites, self.text_ids, total_sites)

        def statistics(number: int, _: slice, firings: Firings) -> Iterator[Statistic]:
            value, sites = firings.value.astype(np.float64), np.full(len(firings), len(self.sites))
            yield Statistic("peaks", firings.examples(top_k))
            yield Statistic("top", firings.top(sampled, count))
            yield Statistic("moments", np.stack([sites, *map(firings.total, (value, value**2))]))
            yield Statistic(f"sums.{number}", firings.matrix @ matrix)

        yield Statistic("counts", matrix.sum(axis=0, dtype=np.float64))
        yield from self._by_block(statistics)

    def judge(
        self,
        terms: Terms,
        rules: Sequence[Rules],
        tables: Sequence[Floats],
        margins: Sequence[Margins],
        scales: Scales,
        top_k: int,
    ) -> Iterator[Statistic]:
        by_term, rows = _by_term(terms.matrix(self.sites)), self._table_rows(terms)
        groups = self.groups[self.sites.text]

        def statistics(number: int, block: slice, firings: Firings) -> Iterator[Statistic]:
            own = scales.take(block)
            yield Statistic("peaks", firings.examples(top_k))
            for share in LEVELS:
                level = own.lowest + share * (own.highest - own.lowest)
                yield Statistic(f"lower.{share}", firings.examples(1, level))
            texts = np.bincount(firings.unit[firings.peaks], minlength=len(firings))
            yield Statistic("firing", np.stack([np.diff(firings.matrix.indptr), texts]))
            yield from rule_sums(
                number, rules[number], firings, own.threshold, by_term, groups, margins[number]
            )
            yield Statistic(f"table.{number}", table_sums(tables[number], firings, rows))

        return self._by_block(statistics)

    def judge_labels(
        self, matrix: sparse.csr_array, rules: Sequence[Rules], columns: Integers, scales: Scales
    ) -> Iterator[Statistic]:
        by_term, groups = _by_term(matrix), self.groups[self.sites.text]
        for number, block in enumerate(blocks_of(len(columns))):
            firings, own = self._firings(columns[block]), scales.take(columns[block])
            yield from rule_sums(number, rules[number], firings, own.threshold, by_term, groups)

    def _by_block(self, statistics: BlockStatistics) -> Iterator[Statistic]:
        """Those whose name has no block's number are joined, and come last."""
        blocks = blocks_of(len(self.signed))
        yield Statistic("broken", np.array(self._values[1] * len(self.signed)))

        def of_block(number: int) -> list[Statistic]:
            firings = self._firings(blocks[number])
            return [
                *statistics(number, blocks[number], firings),
                Statistic("highest", firings.matrix.max(axis=1).toarray().ravel()),
                Statistic("lowest", firings.matrix.min(axis=1).toarray().ravel()),
            ]

        joined: dict[str, Array] = {}
        for number, found in enumerate(map_ahead(of_block, range(len(blocks)), self.threads)):
            for name, array in found:
                if name.partition(".")[2] == str(number):
                    yield Statistic(name, array)
                    continue
                array = array.T if name in UNITS_LAST else array
                if name not in joined:
                    joined[name] = mapped_zeros((len(self.signed), *array.shape[1:]), array.dtype)
                joined[name][blocks[number]] = array
        while joined:
            name, array = joined.popitem()
            yield Statistic(name, array.T if name in UNITS_LAST else array)

    def _firings(self, units: slice | Integers) -> Firings:
        return Firings(self._values[0][units], self.sites, self.text_ids)

    @cached_property
    def _values(self) -> tuple[sparse.csr_array, int]:
        """[units, sites], and the number of broken sites, at which every unit counts as 0."""
        chunks = map_ahead(self.values_of, runs_of(self.sites, SITES_IN_A_CHUNK), self.threads)
        values = sparse.vstack(list(chunks), "csr")
        broken = np.isnan(values.data)
        values.data[broken] = 0
        values.eliminate_zeros()
        return _narrow(values.T.tocsr()), int(broken.sum())


def _by_term(matrix: sparse.csr_array) -> sparse.csr_array:
    return _narrow(matrix.T.tocsr().astype(np.int32))


def _narrow(matrix: sparse.csr_array) -> sparse.csr_array:
    """With 32-bit indices, which its products then have too."""
    indices = (each.astype(np.int32) for each in (matrix.indices, matrix.indptr))
    return sparse.csr_array((matrix.data, *indices), shape=matrix.shape)

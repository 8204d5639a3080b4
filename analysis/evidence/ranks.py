"""Where the texts that have a label rank among those that lack it, for every test.

Sorting and searching do it, on keys with a group in their high bits and a value in the low ones.
The temporary tables are those of sql/evidence/tests.sql.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from ...common.arrays import Doubles, Floats, Integers, sortable
from ...common.threads import cores, map_ahead
from ..database import Database
from ..matrices import matrices
from .near_duplicates import LeftOut

STRATA = 50  # see `_stratum` in sql/evidence/schema.sql
CELLS_AT_ONCE = 2**20  # texts times tests
MOST_UNITS_AT_ONCE = 1024

_CONCEPT_COLUMNS = """
    FROM concept_columns
    WHERE concept_id IN (SELECT concept_id FROM test_concepts WHERE row >= ? AND row < ?)
"""


@dataclass(frozen=True)
class _Positives:
    """An entry for each test and each text that has its label."""

    test: Integers
    stratum: Integers
    value: Floats


@dataclass(frozen=True)
class _Piece:
    """A few units, and their tests. Both count from 0 here."""

    values: Floats  # [units, texts]; infinity for a text that is not held out
    strata: Integers  # [texts], in order
    bins: int
    lowest: Floats  # [units]
    range: Floats
    row: Integers  # [tests]: its unit
    reach: Doubles
    concepts: sparse.csr_array  # [tests, concepts]
    contains: sparse.csr_array  # [concepts, texts]
    beyond: _Positives  # with --keep: those that are not among the `values`

    def count(self) -> dict[str, np.ndarray]:
        labelled = (self.concepts @ self.contains).tocoo()
        test, column = labelled.row.astype(np.int64), labelled.col
        value = self.values[self.row[test], column]
        held_out = np.isfinite(value)
        own = _Positives(test[held_out], self.strata[column[held_out]], value[held_out])
        return {**self._wins(own), "precisions": self._precisions(own)}

    def _wins(self, own: _Positives) -> dict[str, np.ndarray]:
        """Of the pairs of a text with the label and one without it from the same stratum, those in
        which the first is higher. A tie counts half."""
        groups = np.arange(len(self.values) * STRATA).reshape(-1, STRATA)
        rising = self.values.copy()
        for first, stop in pairwise(np.searchsorted(self.strata, range(STRATA + 1))):
            rising[:, first:stop].sort(axis=1)
        everyone = _keys(groups[:, :1] + self.strata, rising).ravel()
        start, end = (
            np.searchsorted(everyone, _keys(groups, np.array([x], np.float32)))[self.row]
            for x in (-np.inf, np.inf)
        )
        size = end - start

        def sums(keys: Integers, weights: Doubles | None = None) -> np.ndarray:
            return np.bincount(keys >> 32, weights, size.size).reshape(size.shape)

        inner, outer = (_keys(x.test * STRATA + x.stratum, x.value) for x in (own, self.beyond))
        to_unit = (self.row - np.arange(len(self.row))).repeat(STRATA) * STRATA << 32
        inside, outside = sums(inner), sums(outer)
        ones, zeros = inside + outside, size - inside
        # Their wins over all the texts, less those over each other.
        wins = sum(sums(x, _below(everyone, x + to_unit[x >> 32])) for x in (inner, outer))
        wins = wins - ones * start - inside**2 / 2
        if len(outer):
            inner.sort()
            wins -= sums(outer, _below(inner, outer) - np.searchsorted(inner, outer >> 32 << 32))
        return {
            "support": ones.sum(axis=1),
            "others": zeros.sum(axis=1),
            "pairs": (ones * zeros).sum(axis=1),
            "wins": wins.sum(axis=1),
            # By chance, and as if no activations tied. Allowing for ties would let one firing of a
            # sparse unit look significant.
            "variance_of_wins": (ones * zeros * (ones + zeros + 1.0) / 12).sum(axis=1),
        }

    def _precisions(self, own: _Positives) -> Doubles:
        """The sum, over the texts with the label, of its share of the texts that are as high."""
        rows = np.arange(len(self.values), dtype=np.int32)[:, None]
        levels = np.sort(self._levels(rows, self.values), axis=1, kind="stable")  # a radix sort
        test = np.concatenate([own.test, self.beyond.test])
        level = self._levels(self.row[test], np.concatenate([own.value, self.beyond.value]))
        # Each test's texts at each level. The high half counts those that are among the `values`.
        both = np.repeat([2**32 + 1, 1], [len(own.test), len(self.beyond.test)])
        steps = sparse.csr_array((both, (level, test)), (self.bins + 1, len(self.row))).tocsc()
        test = np.arange(len(self.row)).repeat(np.diff(steps.indptr))
        totals = np.append(0, steps.data).cumsum()
        inside, found = np.divmod(totals[1:] - totals[steps.indptr[test]], 2**32)
        row = self.row[test].astype(np.int32)
        as_high = np.searchsorted(
            (rows << 16 | levels).ravel(), row << 16 | steps.indices.astype(np.int32), "right"
        )
        lacking = as_high - row * levels.shape[1] - inside
        precision = found / (found + self.reach[test] * lacking)
        return np.bincount(test, steps.data % 2**32 * precision, len(self.row)).astype(np.float64)

    def _levels(self, rows: np.ndarray, values: Floats) -> NDArray[np.uint16]:
        """Bins from the top, which are narrowest near the unit's lowest. Infinity comes last."""
        with np.errstate(all="ignore"):
            share = (values - self.lowest[rows]) / self.range[rows]
        heights = np.sqrt(np.fmin(np.fmax(share, 0, out=share), 1, out=share), dtype=np.float64)
        heights *= self.bins
        levels = self.bins - np.rint(heights, out=heights).astype(np.uint16)
        levels[np.isinf(values)] = 0xFFFF
        return levels


def _keys(groups: Integers, values: Floats) -> Integers:
    """Integers that sort by group, and then as the values do."""
    return (groups << 32 | 2**31) + sortable(values)


def _below(sorted_keys: Integers, keys: Integers) -> Doubles:
    """How many sort before each key. An equal one counts half."""
    if not len(sorted_keys):
        return np.zeros(len(keys))
    first = np.searchsorted(sorted_keys, keys)
    end = first + (sorted_keys.take(first, mode="clip") == keys)
    tied = np.flatnonzero(sorted_keys.take(first + 1, mode="clip") == keys)
    end[tied] = np.searchsorted(sorted_keys, keys[tied], "right")
    return (first + end) / 2


def count_ranks(database: Database, run: str, left_out: LeftOut | None) -> pa.Table:
    """For each `test`: support, others, pairs, wins, variance_of_wins and precisions."""
    counts = list(map_ahead(_Piece.count, _pieces(database, run, left_out), cores()))
    columns = {name: np.concatenate([each[name] for each in counts]) for name in counts[0]}
    return pa.table({"test": np.arange(len(columns["wins"])), **columns})


def _pieces(database: Database, run: str, left_out: LeftOut | None) -> Iterator[_Piece]:
    def read(sql: str, *parameters: object) -> list[np.ndarray]:
        return [column.to_numpy() for column in database.query(sql, *parameters).columns]

    units = database.query("FROM unit_rows ORDER BY row")
    lowest, range_ = units["lowest"].to_numpy(), units["range"].to_numpy()
    strata, kept, positions = read(
        "SELECT stratum::BIGINT, kept, position FROM text_columns ORDER BY col"
    )
    texts = int(kept.sum())
    # A small corpus gets more bins, as each of its texts counts for more.
    judged = database.value("SELECT count(*) FROM judged_texts")
    bins = round(np.clip(2**24 / max(judged, 1), 1024, 32768))

    row, reach = read("SELECT row, reach FROM tests ORDER BY test")
    test, concept_id = read("SELECT test, concept_id FROM test_concepts")
    concept_ids, concept = np.unique(concept_id, return_inverse=True)
    concepts = _matrix(test, concept, (len(row), len(concept_ids)))

    beyond = read("SELECT test, row, col, activation FROM beyond ORDER BY test")
    if left_out is not None and len(beyond[0]):
        held_out = ~left_out.holds(beyond[1], beyond[2])
        beyond = [each[held_out] for each in beyond]

    step = int(np.clip(CELLS_AT_ONCE * len(units) // (len(row) * texts + 1), 1, MOST_UNITS_AT_ONCE))
    for block, matrix in matrices(database, units, positions[:texts], run):
        concept_id, column = read(_CONCEPT_COLUMNS, block.start, block.stop)
        concept = np.searchsorted(concept_ids, concept_id)
        contains = _matrix(concept, column, (len(concept_ids), texts))
        for first in range(0, len(matrix), step):
            values = matrix[first : first + step]
            rows = slice(block.start + first, block.start + first + len(values))
            tests = _within(row, rows)
            omitted = np.isnan(values)
            if left_out is not None:
                omitted |= left_out.of_units(rows, texts)
            test, _, column, value = (each[_within(beyond[0], tests)] for each in beyond)
            yield _Piece(
                np.where(omitted, np.inf, values),
                strata[:texts],
                bins,
                lowest[rows],
                range_[rows],
                row[tests] - rows.start,
                reach[tests],
                concepts[tests],
                contains,
                _Positives(test - tests.start, strata[column], value),
            )


def _matrix(rows: Integers, columns: Integers, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _within(sorted_numbers: Integers, wanted: slice) -> slice:
    return slice(*np.searchsorted(sorted_numbers, [wanted.start, wanted.stop]).tolist())

"""What the fitting half adds up to: XᵀA, and each unit's mean, variance and highest values."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..common.arrays import Doubles, Floats, Integers, mapped_zeros
from .sites import Sites
from .statistics import Array, Chunk, Statistic
from .terms import FEWEST_SITES, Terms

TOP_SHARE = 0.01  # of sites, for average precision
SAMPLED_SITES = 16_384  # of the fitting half, from which that share's threshold is taken
SLACK = 1e-4  # below the threshold, so that values which differ only by rounding count alike


class TermSums:
    """XᵀA for a block of units. Chunks bring the first of `Terms.factors`; this has the second."""

    def __init__(self, number: int, block: slice, expansion: sparse.csr_array) -> None:
        self._number, self._block, self._expansion = number, block, expansion
        self._sums = mapped_zeros((expansion.shape[0], block.stop - block.start), np.float32)

    def add(self, chunk: Chunk) -> None:
        self._sums[chunk.terms] += chunk.matrix @ chunk.values[:, self._block]

    def finish(self) -> list[Statistic]:
        sums = self._expansion.T @ self._sums
        del self._sums  # a shard's sums are too large to keep twice
        return [Statistic(f"sums.{self._number}", sums)]


class Moments:
    """The number of sites, and the sums of each unit's values and of their squares."""

    def __init__(self, units: int) -> None:
        self._moments = np.zeros((3, units))

    def add(self, chunk: Chunk) -> None:
        # About the lowest value, or single precision would lose a small variance to a large mean.
        count, shift = len(chunk.values), chunk.bottom.astype(np.float64)
        values = chunk.values - chunk.bottom if shift.any() else chunk.values
        first, second = values.sum(axis=0), np.einsum("su,su->u", values, values)
        self._moments[0] += count
        self._moments[1] += first + count * shift
        self._moments[2] += second + 2 * shift * first + count * shift**2

    def finish(self) -> list[Statistic]:
        return [Statistic("moments", self._moments)]


class TopSample:
    """Each unit's highest values among an even sample of a half that has `total` sites."""

    def __init__(self, sites: Sites, text_ids: Integers, total: int, units: int) -> None:
        self._sampled, count = top_sample(sites, text_ids, total)
        self._top = np.full((units, count), -np.inf, np.float32)
        self._waiting: list[Floats] = []

    def add(self, chunk: Chunk) -> None:
        self._waiting.append(chunk.values[self._sampled[chunk.sites]].T)
        if sum(each.shape[1] for each in self._waiting) > 2 * self._top.shape[1]:
            self.finish()

    def finish(self) -> list[Statistic]:
        self._top, self._waiting = merge_tops(self._top, *self._waiting), []
        return [Statistic("top", self._top)]


def top_sample(sites: Sites, text_ids: Integers, total: int) -> tuple[NDArray[np.bool_], int]:
    """Which sites are in the sample, and how many values of the whole sample are its top."""
    step = -(-total // SAMPLED_SITES)
    return (text_ids[sites.text] + sites.place) % step == 0, int(np.ceil(total / step * TOP_SHARE))


def merge_tops(top: Floats, *others: Floats) -> Floats:
    """The highest of each row, as many as `top` has, in increasing order."""
    both = np.ascontiguousarray(np.hstack([top, *others]))
    both.sort(axis=1)
    return both[:, -top.shape[1] :].copy()


class Scales(NamedTuple):
    """What judging needs to know of each unit's values. All of it is from the fitting half."""

    mean: Doubles
    variance: Doubles
    lowest: Floats
    highest: Floats
    threshold: Floats  # a site at or above it is one of the unit's top sites

    @classmethod
    def of(cls, statistics: Mapping[str, Array], signed: NDArray[np.bool_]) -> Self:
        count, first, second = statistics["moments"]
        lowest, highest, top = statistics["lowest"], statistics["highest"], statistics["top"]
        variance = (second / count - (first / count) ** 2).clip(0) * (highest > lowest)
        threshold = top[:, 0].clip(lowest)
        threshold = threshold - SLACK * np.sqrt(variance, dtype=np.float32)
        threshold = np.where(signed, threshold, threshold.clip(np.finfo(np.float32).tiny))
        return cls(first / count, variance, lowest, highest, threshold)

    def take(self, units: slice | Integers) -> "Scales":
        return Scales._make(column[units] for column in self)


def token_table(sums: Floats, counts: Doubles, terms: Terms, sites: int, mean: Doubles) -> Floats:
    """[tokens + 1, units]: the mean at each token of `terms.table`, and then at all the others."""
    rows = list(terms.table.values())
    sums, counts = sums[rows], counts[rows]
    others = sites - counts.sum()
    rest = (mean * sites - sums.sum(axis=0, dtype=np.float64)) / others if others else mean
    return np.vstack([sums / counts[:, None].astype(np.float32), rest], dtype=np.float32)


def top_tokens(table: Floats, counts: Doubles, most: int) -> Integers:
    """[units, most]: the rows of `table` with the highest means, of those with enough sites."""
    common = np.flatnonzero(counts >= FEWEST_SITES)
    if not (most := min(most, len(common))):
        return np.empty((table.shape[1], 0), np.int64)
    means = np.ascontiguousarray(-table[common].T)
    best = np.sort(np.argpartition(means, most - 1, axis=1)[:, :most], axis=1)
    order = np.argsort(np.take_along_axis(means, best, axis=1), axis=1, kind="stable")
    return common[np.take_along_axis(best, order, axis=1)]

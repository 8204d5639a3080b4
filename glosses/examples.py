"""A unit's peaks, its lower examples and its gloss's worst misses, with the values around them."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats, Integers, sortable
from .statistics import Array, Chunk, Statistic, blocks_of

LEVELS = (0.75, 0.5, 0.25)  # of the way from a unit's lowest value to its highest
NEAR_A_LEVEL = 0.125  # of that way: a text that peaks further from a level is no example of it
MISSES = {"low": 1, "high": -1}  # a prediction is too low or too high: the sign of its error
WORST = 2  # misses of each kind
BEFORE, AFTER = 16, 8  # sites that are kept around a peak
NO_TEXT = -1

EXAMPLE = np.dtype(
    [
        ("score", np.float32),  # the best are kept, and of equal ones those with the lowest ids
        ("text_id", np.int32),
        ("place", np.int32),  # of the text's peak or miss, among its sites
        ("around", np.float32, BEFORE + 1 + AFTER),  # NaN beyond the text
    ]
)


class Margins(NamedTuple):
    """What tells a miss, for each unit of a block."""

    intercepts: Floats  # its gloss's prediction where no term holds
    least: Floats  # the error that a miss must exceed


class Examples:
    """For each unit, the `count` texts that peak highest, or else nearest to its `level`.

    A text whose peak is not above the unit's `floor` is none.
    """

    def __init__(
        self, name: str, text_ids: Integers, count: int, floor: Floats, level: Floats | None = None
    ) -> None:
        self._name, self._text_ids, self._floor, self._level = name, text_ids, floor, level
        self._kept = np.zeros((len(floor), count), EXAMPLE)
        self._kept["score"], self._kept["text_id"] = -np.inf, NO_TEXT

    def add(self, chunk: Chunk) -> None:
        scores = chunk.tops if self._level is None else -np.abs(chunk.tops - self._level)
        scores = np.where(chunk.tops > self._floor, scores, -np.inf)
        units = np.flatnonzero(scores.max(axis=0) >= self._kept["score"].min(axis=1))
        self._take(chunk, units, scores[:, units].T, chunk.values, chunk.values)

    def add_highest(self, chunk: Chunk, heights: Floats, values: Floats) -> None:
        """Go by `heights`, which stand beside the `values`. Both are [sites, units]."""
        top = heights.max(axis=0)
        units = np.flatnonzero((top > self._floor) & (top >= self._kept["score"].min(axis=1)))
        if len(units):
            tops = np.maximum.reduceat(heights.T[units], chunk.edges[:-1], axis=1)
            scores = np.where(tops > self._floor[units, None], tops, -np.inf)
            self._take(chunk, units, scores, heights, values)

    def _take(
        self, chunk: Chunk, units: Integers, scores: Floats, heights: Floats, values: Floats
    ) -> None:
        """`scores` is [those units, texts]. An example is centred where its `heights` peak."""
        count, text_ids = self._kept.shape[1], self._text_ids[chunk.texts]
        new_ids = np.broadcast_to(text_ids, (len(units), len(text_ids)))
        order = _best_first(
            np.hstack([self._kept["score"][units], scores]),
            np.hstack([self._kept["text_id"][units], new_ids]),
        )
        # A unit drops as many as it takes in, and each new one goes where a dropped one was.
        best, rest = order[:, :count], order[:, count:]
        row, text = np.nonzero(best >= count)[0], best[best >= count] - count
        unit, examples = units[row], np.empty(len(row), EXAMPLE)
        examples["score"], examples["text_id"] = scores[row, text], text_ids[text]
        for index in np.unique(text):
            mine, sites = np.flatnonzero(text == index), slice(*chunk.edges[index : index + 2])
            examples["place"][mine] = places = heights[sites, unit[mine]].argmax(axis=0)
            examples["around"][mine] = _around(values[sites], places, unit[mine])
        self._kept[unit, rest[rest < count]] = examples

    def finish(self) -> list[Statistic]:
        return [Statistic(self._name, merge_examples(self._kept, self._kept[:, :0]))]


class Misses:
    """For a block of units, the texts in which their glosses are furthest too low, and too high."""

    def __init__(self, number: int, text_ids: Integers, margins: Margins) -> None:
        self._intercepts = margins.intercepts
        self._low, self._high = (
            Examples(f"{kind}.{number}", text_ids, WORST, margins.least) for kind in MISSES
        )

    def add(self, chunk: Chunk, values: Floats, weights: Floats) -> None:
        """`weights` has the sum of those that hold at each site."""
        errors = np.subtract(values, weights, order="C")
        errors -= self._intercepts
        self._low.add_highest(chunk, errors, values)
        self._high.add_highest(chunk, np.negative(errors, out=errors), values)

    def finish(self) -> list[Statistic]:
        return self._low.finish() + self._high.finish()


def merge_examples(first: Array, second: Array) -> Array:
    """[units, count], best first."""
    merged = np.empty_like(first)
    for block in blocks_of(len(first)):  # a dictionary's take too much memory to sort at once
        both = np.hstack([first[block], second[block]])
        order = _best_first(both["score"], both["text_id"])
        merged[block] = np.take_along_axis(both, order[:, : first.shape[1]], axis=1)
    return merged


def _best_first(scores: Floats, text_ids: Integers) -> Integers:
    """The order of each row. It sorts one integer for the two, five times as fast as `lexsort`."""
    return np.argsort((sortable(0 - scores).astype(np.int64) << 32) + text_ids, axis=1)


def _around(values: Floats, places: Integers, columns: Integers) -> Floats:
    """Of one text's values, those around each of the `places`, in its column."""
    rows = places[:, None] + np.arange(-BEFORE, AFTER + 1)
    around = values[rows.clip(0, len(values) - 1), columns[:, None]]
    return np.where((rows >= 0) & (rows < len(values)), around, np.nan)

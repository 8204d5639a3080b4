"""Each unit's peaks, and examples from lower in its range, with the values around them."""

import numpy as np

from ..common.arrays import Floats, Integers
from .statistics import Array, Chunk, Statistic, blocks_of

LEVELS = (0.75, 0.5, 0.25)  # of the way from a unit's lowest value to its highest
NEAR_A_LEVEL = 0.125  # of that way: a text that peaks further from a level is no example of it
BEFORE, AFTER = 16, 8  # sites that are kept around a peak
NO_TEXT = -1

EXAMPLE = np.dtype(
    [
        ("score", np.float32),  # the best are kept, and of equal ones those with the lowest ids
        ("text_id", np.int32),
        ("place", np.int32),  # of the text's peak, among its sites
        ("around", np.float32, BEFORE + 1 + AFTER),  # NaN beyond the text
    ]
)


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
        scores = np.where(chunk.tops > self._floor, scores, -np.inf).T
        count, text_ids = self._kept.shape[1], self._text_ids[chunk.texts]
        units = np.flatnonzero(scores.max(axis=1) >= self._kept["score"].min(axis=1))
        new_ids = np.broadcast_to(text_ids, (len(units), len(text_ids)))
        order = _best_first(
            np.hstack([self._kept["score"][units], scores[units]]),
            np.hstack([self._kept["text_id"][units], new_ids]),
        )
        # A unit drops as many as it takes in, and each new one goes where a dropped one was.
        best, rest = order[:, :count], order[:, count:]
        unit, text = units[np.nonzero(best >= count)[0]], best[best >= count] - count
        examples = np.empty(len(unit), EXAMPLE)
        examples["score"], examples["text_id"] = scores[unit, text], text_ids[text]
        for index in np.unique(text):
            mine = np.flatnonzero(text == index)
            values = chunk.values[chunk.edges[index] : chunk.edges[index + 1], unit[mine]]
            examples["place"][mine], examples["around"][mine] = _peaks_of(values)
        self._kept[unit, rest[rest < count]] = examples

    def finish(self) -> list[Statistic]:
        return [Statistic(self._name, merge_examples(self._kept, self._kept[:, :0]))]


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
    bits = np.subtract(0, scores, dtype=np.float32).view(np.int32)
    bits = bits ^ (bits >> 31 & 0x7FFFFFFF)  # now in the order of the numbers
    return np.argsort((bits.astype(np.int64) << 32) + text_ids, axis=1)


def _peaks_of(values: Floats) -> tuple[Integers, Floats]:
    """For each column of one text's values, the row of the highest, and the values around it."""
    places = values.argmax(axis=0)
    rows = places[:, None] + np.arange(-BEFORE, AFTER + 1)
    around = values[rows.clip(0, len(values) - 1), np.arange(len(places))[:, None]]
    return places, np.where((rows >= 0) & (rows < len(values)), around, np.nan)

"""CKY: the best tree for a chart of span scores."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ...common.arrays import Floats, Integers
from ..words import Span


@cache
def all_spans(words: int) -> tuple[Integers, ...]:
    """The starts and the ends of a sentence's spans of two or more words."""
    return np.triu_indices(words + 1, 2)


def best_trees(lengths: Sequence[int], charts: Sequence[Floats]) -> list[set[Span]]:
    """For each sentence, the spans that do not cross and have the highest total score.

    A chart has the gain from making each of `all_spans` a constituent. The whole sentence always
    is one.
    """
    # The sentences lie in one line, longest first, so that each step serves all that are long
    # enough. Spans that cross from one to the next are computed too, but never read.
    order = np.argsort(lengths)[::-1]
    sizes = np.asarray(lengths)[order]
    firsts = np.empty_like(sizes)
    firsts[order] = np.cumsum(sizes) - sizes
    # By a span's length and its start. The best total inside it is also kept by its length and end:
    # then all ways to split all spans of one length are the sum of two slices.
    gains, by_start, by_end = np.zeros((3, sizes[0] + 1, sizes.sum() + 1), np.float32)
    splits = np.zeros(gains.shape, np.int64)
    for first, words, chart in zip(firsts, lengths, charts, strict=True):
        starts, ends = all_spans(words)
        gains[ends - starts, first + starts] = np.maximum(chart, 0)
    for length in range(2, sizes[0] + 1):
        count = sizes[sizes >= length].sum() - length + 1
        left, right = np.s_[:count], np.s_[length : length + count]
        totals = by_start[1:length, left] + by_end[length - 1 : 0 : -1, right]
        splits[length, left] = totals.argmax(axis=0) + 1
        by_start[length, left] = by_end[length, right] = totals.max(axis=0) + gains[length, left]
    return [
        _tree(words, gains[:, first:], splits[:, first:])
        for first, words in zip(firsts, lengths, strict=True)
    ]


def _tree(words: int, gains: Floats, splits: Integers) -> set[Span]:
    spans, open_spans = set(), [(0, words)]
    while open_spans:
        start, end = open_spans.pop()
        if (length := end - start) > 1:
            if length == words or gains.item(length, start) > 0:
                spans.add((start, end))
            middle = start + splits.item(length, start)
            open_spans += [(start, middle), (middle, end)]
    return spans

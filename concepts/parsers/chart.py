"""CKY: the best tree for a chart of span scores."""

import numpy as np
from numpy.typing import NDArray

from ..words import Span


def best_tree(scores: NDArray[np.float32]) -> set[Span]:
    """The spans of two or more words, none crossing, with the highest total score.

    `scores[i, j]` is the gain from making words i to j, inclusive, a constituent. The whole
    sentence always is one.
    """
    n = len(scores)
    gains = np.maximum(scores, 0)
    # The best total inside a span, by its length and its start, and again by its length and end.
    # Then all ways to split all spans of one length are the sum of two slices.
    by_start, by_end = np.zeros((2, n + 1, n + 1), scores.dtype)
    splits = {}
    for length in range(2, n + 1):
        count = n - length + 1
        totals = by_start[1:length, :count] + by_end[length - 1 : 0 : -1, length:]
        splits[length] = totals.argmax(axis=0)
        best = totals.max(axis=0) + gains.diagonal(length - 1)
        by_start[length, :count] = by_end[length, length:] = best

    spans, open_spans = set(), [(0, n)]
    while open_spans:
        start, end = open_spans.pop()
        if end - start > 1:
            if scores[start, end - 1] > 0 or end - start == n:
                spans.add((start, end))
            middle = start + 1 + int(splits[end - start][start])
            open_spans += [(start, middle), (middle, end)]
    return spans

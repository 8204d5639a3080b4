"""Batches of texts: of one length, or padded."""

from collections.abc import Iterator

import numpy as np

from ..common.arrays import Integers
from .tokenizers import Tokens


def equal_length_batches(
    tokens: Tokens, budget: int, min_length: int = 1, padding: int = 0
) -> Iterator[tuple[Integers, Integers]]:
    """Yield (indices of texts, their ids as [batch, length]), longest texts first.

    A batch holds texts of one length, so no text's result depends on its neighbours. It has at
    most `budget` tokens, or one text. Only a text shorter than `min_length` is padded.
    """
    starts = tokens.starts
    for length in np.unique(tokens.lengths)[::-1]:
        texts = np.flatnonzero(tokens.lengths == length)
        for batch in split_batches(texts, max(length, min_length), budget):
            ids = tokens.ids[starts[batch, None] + np.arange(length)]
            if length < min_length:
                ids = np.pad(ids, ((0, 0), (0, min_length - length)), constant_values=padding)
            yield batch, ids


def split_batches(texts: Integers, length: int, budget: int) -> list[Integers]:
    """Split texts of one length into as few even batches of `budget` tokens as possible."""
    return np.array_split(texts, -(-len(texts) // max(budget // int(length), 1)))


def periods_of(ids: Integers) -> Integers:
    """The length of each row's shortest repeating cycle.

    A row that does not repeat at least twice gets its own length.
    """
    count, length = ids.shape
    periods = np.full(count, length)
    for period in range(1, length // 2 + 1):
        rows = np.flatnonzero((periods == length) & (ids[:, period] == ids[:, 0]))
        periods[rows[(ids[rows, period:] == ids[rows, :-period]).all(axis=1)]] = period
    return periods


def padded_batches(
    tokens: Tokens, budget: int, min_length: int = 1, padding: int = 0
) -> Iterator[tuple[Integers, Integers, Integers]]:
    """Yield (indices of texts, their ids padded on the right, their lengths), longest texts first.

    A batch has at most `budget` tokens, or one text. It ends where its texts become an eighth
    shorter than its first, unless it is still too small to be worth a call of the model.
    """
    order = np.argsort(-tokens.lengths, kind="stable")
    lengths, starts = tokens.lengths[order].clip(min_length), tokens.starts
    first = 0
    while first < len(order):
        width = int(lengths[first])
        alike = int(np.searchsorted(-lengths, -(width - width // 8), "right")) - first
        count = max(min(max(alike, budget // 16 // width), budget // width), 1)
        rows = np.sort(order[first : (first := first + count)])
        own = np.arange(width) < tokens.lengths[rows, None]
        ids = np.full(own.shape, padding, np.int64)
        ids[own] = tokens.ids[(starts[rows, None] + np.arange(width))[own]]
        yield rows, ids, tokens.lengths[rows].clip(min_length)

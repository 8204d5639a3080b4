"""Batches that need no padding."""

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
    """Texts of one length, in as few and as even batches as the budget allows."""
    return np.array_split(texts, -(-len(texts) // max(budget // int(length), 1)))


def periods_of(ids: Integers) -> Integers:
    """For each row, the fewest tokens after which it repeats: at most half of it, or else all."""
    count, length = ids.shape
    periods = np.full(count, length)
    for period in range(1, length // 2 + 1):
        rows = np.flatnonzero((periods == length) & (ids[:, period] == ids[:, 0]))
        periods[rows[(ids[rows, period:] == ids[rows, :-period]).all(axis=1)]] = period
    return periods

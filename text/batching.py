"""Batches that need no padding."""

from collections.abc import Iterator

import numpy as np

from .tokenizers import Integers, Tokens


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
        size = max(budget // max(length, min_length), 1)
        for batch in np.array_split(texts, -(-len(texts) // size)):
            ids = tokens.ids[starts[batch, None] + np.arange(length)]
            if length < min_length:
                ids = np.pad(ids, ((0, 0), (0, min_length - length)), constant_values=padding)
            yield batch, ids

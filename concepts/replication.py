"""Replication: a candidate repeated until it is as long as the corpus's mean text."""

from collections.abc import Sequence

import numpy as np

from ..text.tokenizers import Tokenizer


def repeat(concepts: Sequence[str], tokenizer: Tokenizer, length: int, times: int = 0) -> list[str]:
    """Repeat each concept, with single spaces: `times` times, or else up to `length` tokens.

    The result may be longer than `length`, and is cut at inference. A concept that gives no token
    is left as it is.
    """
    if times:  # each copy gives a token or more, so further ones would be cut
        return [" ".join([concept] * min(times, length + 1)) for concept in concepts]
    texts = list(concepts)
    copies = np.ones(len(texts), np.int64)
    short = np.arange(len(texts))
    before = np.zeros(len(texts), np.int64)
    while len(short):
        lengths = tokenizer.encode([texts[index] for index in short], length).lengths
        growing = (before[short] < lengths) & (lengths < length)
        short, lengths = short[growing], lengths[growing]
        before[short] = lengths
        copies[short] = copies[short] * length // lengths + 1
        for index, count in zip(short.tolist(), copies[short].tolist(), strict=True):
            texts[index] = " ".join([concepts[index]] * count)
    return texts


def replicate(
    concepts: Sequence[str], tokenizer: Tokenizer, length: int, times: int = 0
) -> list[str]:
    """Each concept's replicated text, cut at `length` tokens. Empty if it gives no token."""
    texts = repeat(concepts, tokenizer, length, times)
    tokens = tokenizer.encode(texts, length)
    ends = np.where(tokens.lengths > 0, tokens.seen, 0).tolist()
    return [text[:end] for text, end in zip(texts, ends, strict=True)]

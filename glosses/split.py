"""The split of a corpus into the texts that fit glosses and those that judge them."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Integers

GRAM = 5  # words
GROUPS = 64  # of held-out texts, which the interval of r resamples


def split_keys(texts: Sequence[str], seed: int) -> Integers:
    """A random number for each text, which decides its half and its group.

    It is a MinHash of the text's word 5-grams. So it does not depend on the rest of the corpus,
    and two texts get the same number about as often as they share 5-grams.
    """
    salt = _mix(np.array([seed % 2**64], np.uint64))
    keys = np.empty(len(texts), np.uint64)
    for index, text in enumerate(texts):
        words = np.array([crc32(word) for word in text.lower().encode().split()], np.uint64)
        grams = np.convolve(words, _WEIGHTS[: len(words)], "valid")
        keys[index] = _mix(grams ^ salt).min()
    return (_mix(keys) >> 1).astype(np.int64)  # a minimum is small, so it is mixed once more


def is_held_out(keys: Integers) -> NDArray[np.bool_]:
    return keys % 2 == 1


def group_of(keys: Integers) -> Integers:
    return keys // 2 % GROUPS


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The output function of SplitMix64: each bit of a result depends on each bit of the value."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


_WEIGHTS = _mix(np.arange(GRAM, dtype=np.uint64))

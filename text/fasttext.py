"""fastText's .bin format, which gives any word a vector: the mean of its character n-grams'.

The libraries load all of a model, 7 GB for the published ones. This reads only the rows it needs.
"""

import io
import struct
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import UserError
from ..common.limits import LONGEST_LINE

MAGIC = struct.pack("<i", 793712314)
_SUPERVISED = 3


def read_model(
    stream: io.BufferedReader, path: Path, words: Set[str]
) -> dict[str, NDArray[np.float64]]:
    def read(layout: str) -> tuple[Any, ...]:
        try:
            return struct.unpack(layout, stream.read(struct.calcsize(layout)))
        except struct.error as error:
            raise UserError(f"{path} is a cut-off fastText model. Fetch it again.") from error

    # The layout is that of FastText::saveModel. "x" skips what only training needs.
    version, size, kind, buckets, shortest, longest = read("<4x i i24xi iii12x")
    if not 0 < size < 100_000 or not 0 <= longest < 100 or (longest and buckets < 1):
        raise UserError(f"{path} is a damaged fastText model. Fetch it again.")
    if version == 11 and kind == _SUPERVISED:  # these had no subwords, whatever they say
        longest = 0
    entries, vocabulary, pruned = read("<ii12xq")
    rows: dict[str, list[int]] = {word: [] for word in words}
    for row in range(entries):
        word = _word(stream)
        read("<9x")
        if row < vocabulary and word in rows:
            rows[word].append(row)
    if pruned >= 0 or read("<?16x")[0]:
        raise UserError(f"{path} is a quantized fastText model. Give its .bin or .vec file.")

    for word, own in rows.items():
        own += (vocabulary + _hash(ngram) % buckets for ngram in _ngrams(word, shortest, longest))
    at, matrix = 0, {}
    for row in sorted(set().union(*rows.values())):
        _skip(stream, 4 * size * (row - at))
        at, matrix[row] = row + 1, np.array(read(f"<{size}f"))
    return {word: np.mean([matrix[r] for r in own], axis=0) for word, own in rows.items() if own}


def _skip(stream: io.BufferedReader, count: int) -> None:
    if stream.seekable():
        stream.seek(count, io.SEEK_CUR)
        return
    while count and (passed := len(stream.read(min(count, 1 << 20)))):
        count -= passed


def _word(stream: io.BufferedReader) -> str:
    word = bytearray()
    while len(word) < LONGEST_LINE and (byte := stream.read(1)) not in (b"\0", b""):
        word += byte
    return word.decode(errors="replace")


def _ngrams(word: str, shortest: int, longest: int) -> Iterator[str]:
    framed = f"<{word}>"
    for length in range(max(shortest, 1), longest + 1):
        edge = int(length == 1)  # the word's < or > marker alone is not an n-gram
        for start in range(edge, len(framed) - length + 1 - edge):
            yield framed[start : start + length]


def _hash(ngram: str) -> int:
    """The FNV-1a hash as fastText computes it, with bytes taken as signed."""
    value = 2166136261
    for byte in memoryview(ngram.encode()).cast("b"):
        value = (value ^ byte) * 16777619 % 2**32
    return value

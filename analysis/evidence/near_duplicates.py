"""For each unit, the judged texts that are its top texts or near-duplicates of them.

Two texts are near-duplicates if they share half of all the pairs of neighbouring words that either
has (a Jaccard index of 0.5). The shared pairs of a block of texts with all the top texts are one
matrix product. So the time does not depend on how many are near-duplicates: with a template, all.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from ...common.arrays import Integers
from ...common.threads import cores, map_ahead
from ..database import Database

BITS = 64  # texts in a word
CHARACTERS_AT_ONCE = 300_000  # in a block of texts
MOST_WORDS_AT_ONCE = 32
TOP_TEXTS_AT_ONCE = 512

# A hash of each word. A text of fewer than two is near only to itself.
_WORDS = r"""
    SELECT CASE
        WHEN len(words) < 2 THEN [hash(text), 0] ELSE list_transform(words, lambda word: hash(word))
    END, number
    FROM (
        SELECT *, regexp_extract_all(
            lower(text), '[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\pL\pM\pN]+'
        ) AS words
        FROM (%s)
    )
    ORDER BY number
"""
_TOP = """
    SELECT text_id AS number, left(text, seen) AS text
    FROM _texts SEMI JOIN top_texts USING (text_id)
"""
_JUDGED = "SELECT col AS number, text FROM text_columns JOIN judged_texts USING (text_id)"
_TOP_OF_UNITS = """
    SELECT row, dense_rank() OVER (ORDER BY text_id) - 1
    FROM top_texts JOIN unit_rows USING (layer, unit) ORDER BY row
"""


@dataclass(frozen=True)
class LeftOut:
    """A set of the `text_columns` for each of the `unit_rows`: see sql/evidence/tests.sql."""

    words: sparse.csr_array  # [units, texts / 64], with a bit for each text

    def of_units(self, rows: slice, texts: int) -> NDArray[np.bool_]:
        """[units, the first so many texts]"""
        packed = self.words[rows].toarray().view(np.uint8)
        return np.unpackbits(packed, axis=1, count=texts, bitorder="little").view(bool)

    def holds(self, rows: Integers, columns: Integers) -> NDArray[np.bool_]:
        word, bit = np.divmod(columns, BITS)
        return np.asarray(self.words[rows, word] >> bit.astype(np.uint64) & 1, bool)


@dataclass(frozen=True)
class _Pairs:
    hashes: NDArray[np.uint64]  # in order
    of_texts: sparse.csc_array  # [texts, pairs], of booleans
    counts: Integers  # [texts]

    @classmethod
    def of(cls, words: pa.Array) -> Self:
        """From a list of hashes for each text."""
        word, text = pc.list_flatten(words).to_numpy(), pc.list_parent_indices(words).to_numpy()
        within = text[:-1] == text[1:]
        pairs = (word[:-1] * np.uint64(0x9E3779B97F4A7C15) + word[1:])[within]
        hashes, pair = np.unique(pairs, return_inverse=True)
        cells = np.ones(len(pair), bool), (text[1:][within], pair)
        of_texts = sparse.csc_array(cells, (len(words), len(hashes)))
        return cls(hashes, of_texts, np.bincount(of_texts.indices, minlength=len(words)))


def find_left_out(database: Database) -> LeftOut | None:
    """None if there is no top text, or no text to judge."""
    units = database.value("SELECT count(*) FROM unit_rows")
    row, top = (column.to_numpy() for column in database.query(_TOP_OF_UNITS).columns)
    length = database.value(f"SELECT avg(length(text)) FROM ({_JUDGED})")
    if not len(top) or length is None:
        return None
    tops = _Pairs.of(database.query(_WORDS % _TOP)[0].combine_chunks())
    width = BITS * int(np.clip(CHARACTERS_AT_ONCE // (BITS * length), 1, MOST_WORDS_AT_ONCE))

    def of_block(texts: pa.RecordBatch) -> sparse.csr_array:
        assert texts["number"][0].as_py() % width == 0
        near = _near(tops, _Pairs.of(texts[0]), width)
        words, some = (
            np.zeros((units, width // BITS), np.uint64),
            np.flatnonzero(np.count_nonzero(near, axis=1)[top]),
        )
        rows, starts = np.unique(row[some], return_index=True)
        words[rows] = np.bitwise_or.reduceat(near[top[some]], starts)
        return sparse.csr_array(words)

    blocks = database.stream(_WORDS % _JUDGED, rows=width)
    return LeftOut(sparse.hstack(list(map_ahead(of_block, blocks, cores())), "csr"))


def _near(tops: _Pairs, texts: _Pairs, width: int) -> NDArray[np.uint64]:
    """[top texts, width / 64], with a bit for each of the texts."""
    place = np.searchsorted(tops.hashes, texts.hashes).clip(max=len(tops.hashes) - 1)
    shared = np.flatnonzero(tops.hashes[place] == texts.hashes)
    small = np.min_scalar_type(3 * max(tops.counts.max(), texts.counts.max()))
    of_tops = tops.of_texts[:, place[shared]].tocsr().astype(small)
    of_texts = texts.of_texts[:, shared].T.astype(small).toarray()
    # Most top texts have under half of their pairs in the whole block.
    possible = np.flatnonzero(2 * np.diff(of_tops.indptr) >= tops.counts)
    near = np.zeros((len(tops.counts), width // 8), np.uint8)
    for first in range(0, len(possible), TOP_TEXTS_AT_ONCE):
        some = possible[first : first + TOP_TEXTS_AT_ONCE]
        both = np.add.outer(tops.counts[some].astype(small), texts.counts.astype(small))
        bits = np.packbits(3 * (of_tops[some] @ of_texts) >= both, axis=1, bitorder="little")
        near[some, : bits.shape[1]] = bits
    return near.view(np.uint64)

"""Which texts contain which concepts."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import regex
from ahocorasick_rs import AhoCorasick
from numpy.typing import NDArray
from scipy import sparse

from ..common.arrays import Integers
from ..text.tokenizers import SubwordTokenizer, Tokenizer, code_points
from .candidates import MORPHEME
from .words import WORD_CHARACTER

_WORD_CHARACTER = regex.compile(WORD_CHARACTER, regex.VERSION1)
ASCII = 128  # characters
_ASCII_IN_WORD = np.array([bool(_WORD_CHARACTER.match(chr(code))) for code in range(ASCII)])
TEXTS_AT_ONCE = 64  # bounds memory: each match is a Python tuple, and matches overlap


class Matcher:
    """A morpheme counts wherever it occurs. A word or phrase must not continue a run of letters or
    digits at either end: "art" is not in "party".

    With a subword `tokenizer`, a morpheme that is one of its tokens must not begin or end inside
    a token: a model that reads "the" as one token never sees its "e".
    """

    def __init__(
        self, concepts: Sequence[str], kinds: Sequence[str], tokenizer: Tokenizer | None = None
    ) -> None:
        self._anywhere = np.array([kind == MORPHEME for kind in kinds], bool)
        self._strings = _Strings(concepts, self._anywhere)
        self._tokenizer, self._is_token = splitting_words(tokenizer), np.zeros(len(kinds), bool)
        if self._tokenizer is not None:
            for index in np.flatnonzero(self._anywhere).tolist():
                self._is_token[index] = self._tokenizer.has_piece(concepts[index])

    def occurrences(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        """The index of the concept and of the text, once for each text that contains a concept."""
        found = [sparse.csr_array((len(self._anywhere), 0), dtype=bool)]
        for first in range(0, len(texts), TEXTS_AT_ONCE):
            some = texts[first : first + TEXTS_AT_ONCE]
            concept, start, _ = self._find("\n".join(some))  # no text or concept has a line break
            text = np.arange(len(some)).repeat([len(each) + 1 for each in some])
            cells = np.ones(len(start), bool), (concept, text[start])
            found.append(sparse.csr_array(cells, (len(self._anywhere), len(some))))
        pairs = sparse.hstack(found, "csr").tocoo()
        return pairs.row.astype(np.int64), pairs.col.astype(np.int64)

    def locate(self, text: str, fold: Callable[[str], str]) -> list[tuple[int, int, int]]:
        """(concept, start, end) for each match in `fold(text)`, as offsets into `text` itself."""
        folded, origin = fold(text), np.arange(len(text))
        if len(folded) != len(text):
            origin = origin.repeat([len(fold(character)) for character in text])
        concept, start, end = self._find(folded)
        spans = np.stack([concept, origin[start], origin[end - 1] + 1], axis=1)
        spans = spans[np.lexsort((concept, start, end))]
        return [(index, first, last) for index, first, last in spans.tolist()]

    def _find(self, text: str) -> tuple[Integers, Integers, Integers]:
        codes = code_points(text)
        concept, start, end = self._strings.find(text, codes)
        inside = _inside_a_word(codes)
        kept = self._anywhere[concept] | ~(inside[start] | inside[end])
        if self._tokenizer is not None and (whole := self._is_token[concept]).any():
            inside = self._tokenizer.inside_a_token(text)
            kept &= ~(whole & (inside[start] | inside[end]))
        return concept[kept], start[kept], end[kept]


class _Strings:
    """Finds every match of some strings. Nine in ten are of one or two ASCII characters, and an
    Aho-Corasick automaton makes a Python tuple of each. So those are looked up in tables."""

    def __init__(self, strings: Sequence[str], anywhere: NDArray[np.bool_]) -> None:
        self._tables: dict[tuple[int, bool], NDArray[np.int32]] = {}
        others = []
        for index, (string, kind) in enumerate(zip(strings, anywhere.tolist(), strict=True)):
            if 0 < len(string) <= 2 and string.isascii():  # it may be a morpheme and a word too
                if (key := (len(string), kind)) not in self._tables:
                    self._tables[key] = np.full((ASCII + 1,) * len(string), -1, np.int32)
                if self._tables[key][cell := tuple(string.encode())] < 0:
                    self._tables[key][cell] = index
                    continue
            others.append(index)
        self._others = np.array(others, np.int64)
        self._automaton = AhoCorasick([strings[index] for index in others])

    def find(self, text: str, codes: NDArray[np.uint32]) -> tuple[Integers, Integers, Integers]:
        """The index of the string, the start and the end. `codes` are the text's code points."""
        matches = self._automaton.find_matches_as_indexes(text, overlapping=True)
        flat = np.fromiter(chain.from_iterable(matches), np.int64, 3 * len(matches))
        found = [(self._others[flat[::3]], flat[1::3], flat[2::3])]
        letters = np.minimum(codes, ASCII).astype(np.int64)
        cells = {1: letters, 2: letters[:-1] * (ASCII + 1) + letters[1:]}
        for (length, _), table in self._tables.items():
            string = table.take(cells[length])
            start = np.flatnonzero(string >= 0)
            found.append((string[start].astype(np.int64), start, start + length))
        index, start, end = map(np.concatenate, zip(*found, strict=True))
        return index, start, end


def splitting_words(tokenizer: Tokenizer | None) -> SubwordTokenizer | None:
    """The tokenizer if it is a subword one: not of characters, bytes or whole words."""
    return tokenizer if isinstance(tokenizer, SubwordTokenizer) and tokenizer.splits_words else None


def _inside_a_word(codes: NDArray[np.uint32]) -> NDArray[np.bool_]:
    """For each offset from 0 to len(codes), whether word characters stand on both sides of it."""
    in_word = np.zeros(len(codes) + 2, bool)
    in_word[1:-1] = _ASCII_IN_WORD.take(codes, mode="clip")
    beyond = np.flatnonzero(codes >= ASCII)
    table = np.zeros(codes.max(initial=0) + 1, bool)
    for code in np.flatnonzero(np.bincount(codes[beyond])).tolist():
        table[code] = _WORD_CHARACTER.match(chr(code)) is not None
    in_word[beyond + 1] = table[codes[beyond]]
    return in_word[:-1] & in_word[1:]

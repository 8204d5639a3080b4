"""Which texts contain which concepts, in one Aho-Corasick pass."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import regex
from ahocorasick_rs import AhoCorasick
from numpy.typing import NDArray

from ..common.arrays import Integers
from ..text.tokenizers import SubwordTokenizer, Tokenizer, code_points
from .candidates import MORPHEME
from .words import WORD_CHARACTER

_WORD_CHARACTER = regex.compile(WORD_CHARACTER, regex.VERSION1)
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
        self._automaton = AhoCorasick(concepts)
        self._anywhere = np.array([kind == MORPHEME for kind in kinds], bool)
        self._tokenizer, self._is_token = splitting_words(tokenizer), np.zeros(len(kinds), bool)
        if self._tokenizer is not None:
            for index in np.flatnonzero(self._anywhere).tolist():
                self._is_token[index] = self._tokenizer.has_piece(concepts[index])

    def occurrences(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        """The index of the concept and of the text, once for each text that contains a concept."""
        found = [np.empty(0, np.int64)]
        for first in range(0, len(texts), TEXTS_AT_ONCE):
            some = texts[first : first + TEXTS_AT_ONCE]
            concept, start, _ = self._find("\n".join(some))  # no text or concept has a line break
            ends = np.cumsum([len(text) + 1 for text in some])
            found.append(concept * len(texts) + first + np.searchsorted(ends, start, side="right"))
        pairs = np.sort(np.concatenate(found))
        return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(texts))

    def locate(self, text: str, fold: Callable[[str], str]) -> list[tuple[int, int, int]]:
        """(concept, start, end) for each match in `fold(text)`, as offsets into `text` itself."""
        folded, origin = fold(text), np.arange(len(text))
        if len(folded) != len(text):
            origin = origin.repeat([len(fold(character)) for character in text])
        concept, start, end = self._find(folded)
        spans = np.stack([concept, origin[start], origin[end - 1] + 1], axis=1)
        return [(index, first, last) for index, first, last in spans.tolist()]

    def _find(self, text: str) -> tuple[Integers, Integers, Integers]:
        matches = self._automaton.find_matches_as_indexes(text, overlapping=True)
        found = np.fromiter(chain.from_iterable(matches), np.int64, 3 * len(matches))
        concept, start, end = found.reshape(-1, 3).T
        inside = _inside_a_word(text)
        kept = self._anywhere[concept] | ~(inside[start] | inside[end])
        if self._tokenizer is not None and (whole := self._is_token[concept]).any():
            inside = self._tokenizer.inside_a_token(text)
            kept &= ~(whole & (inside[start] | inside[end]))
        return concept[kept], start[kept], end[kept]


def splitting_words(tokenizer: Tokenizer | None) -> SubwordTokenizer | None:
    """The tokenizer if it is a subword one: not of characters, bytes or whole words."""
    return tokenizer if isinstance(tokenizer, SubwordTokenizer) and tokenizer.splits_words else None


def _inside_a_word(text: str) -> NDArray[np.bool_]:
    """For each offset from 0 to len(text), whether word characters stand on both sides of it."""
    codes = code_points(text)
    table = np.zeros(codes.max(initial=0) + 1, bool)
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        table[code] = _WORD_CHARACTER.match(chr(code)) is not None
    in_word = np.pad(table[codes], 1)
    return in_word[:-1] & in_word[1:]

"""Sites: the places in a text at which a gloss predicts a unit.

A site is a token of a word or subword model, or a word or punctuation mark of a model that reads
characters or bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import regex

from ..common.arrays import Integers
from ..text.tokenizers import SubwordTokenizer, Tokenizer
from ..text.tokenizers.tokens import lengths_of

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"[0-9A-Za-z]+(?!\w)|[^\W{_UNSPACED}]+|\S\p{{M}}*")


class Token(NamedTuple):
    """What stands at a site."""

    spelling: str  # with the space before it, if the tokenizer tells the two apart
    continues: bool = False  # it is a later piece of a word


@dataclass(frozen=True)
class Sites:
    """The sites of several texts, end to end."""

    tokens: list[Token]  # the distinct ones
    token: Integers  # [sites]: an index into `tokens`
    spans: Integers  # [sites, 2]: the characters of its text
    first_input: Integers  # [sites]: the first of the model's own tokens that belongs to it
    counts: Integers  # [texts]

    def __len__(self) -> int:
        return len(self.token)

    @cached_property
    def edges(self) -> Integers:
        """Text i has the sites from `edges[i]` up to `edges[i + 1]`."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @cached_property
    def text(self) -> Integers:
        """For each site, the index of its text."""
        return np.arange(len(self.counts)).repeat(self.counts)

    @cached_property
    def place(self) -> Integers:
        """For each site, how many come before it in its text."""
        return np.arange(len(self)) - self.edges[self.text]

    def neighbour(self, offset: int) -> Integers:
        """The token `offset` sites further on, or `len(tokens)` where the text has none."""
        place = self.place + offset
        inside = (place >= 0) & (place < self.counts[self.text])
        return np.where(inside, np.roll(self.token, -offset), len(self.tokens))


class SiteReader:
    """Finds the sites among the first `limit` tokens of texts."""

    def __init__(self, tokenizer: Tokenizer, limit: int) -> None:
        self.tokenizer, self.limit = tokenizer, limit
        self.spellings = tokenizer.spellings if isinstance(tokenizer, SubwordTokenizer) else None
        if self.spellings and _are_characters(self.spellings):
            self.spellings = None

    def read(self, texts: Sequence[str]) -> Sites:
        found = [self._subwords(text) if self.spellings else self._words(text) for text in texts]
        tokens, spans, inputs = zip(*found, strict=True)
        numbers: dict[tuple[str, bool], int] = {}
        token = [numbers.setdefault(each, len(numbers)) for each in chain.from_iterable(tokens)]
        return Sites(
            [Token(*each) for each in numbers],
            np.array(token, np.int64),
            np.concatenate(spans),
            np.concatenate(inputs),
            lengths_of(tokens),
        )

    def count(self, texts: Sequence[str]) -> Integers:
        """How many sites each text has."""
        if self.spellings:
            return self.tokenizer.encode(texts, self.limit).lengths
        return lengths_of([WORD.findall(text, 0, self._inputs(text)[-1] + 1) for text in texts])

    def _subwords(self, text: str) -> tuple[list[tuple[str, bool]], Integers, Integers]:
        assert self.spellings and isinstance(self.tokenizer, SubwordTokenizer)
        ids, spans = self.tokenizer.ids_and_spans(text, self.limit)
        tokens = []
        for token, span in zip(ids, spans, strict=True):
            start, stop = span
            if stop - start > 1 and text[start] == " ":
                span[0] = start + 1
            continues = start > 0 and text[start - 1 : start + 1].isalnum()
            tokens.append((self.spellings[token], continues))
        return tokens, spans, np.arange(len(ids))

    def _words(self, text: str) -> tuple[list[tuple[str, bool]], Integers, Integers]:
        starts = self._inputs(text)
        words = list(WORD.finditer(text, 0, starts[-1] + 1))
        spans = np.array([word.span() for word in words], np.int64).reshape(-1, 2)
        fold = self.tokenizer.fold
        tokens = [(fold(word.group()), False) for word in words]
        return tokens, spans, np.searchsorted(starts, spans[:, 0])

    def _inputs(self, text: str) -> Integers:
        """The character at which each of the model's own tokens starts."""
        if text.isascii() and not isinstance(self.tokenizer, SubwordTokenizer):
            return np.arange(min(len(text), self.limit))
        return self.tokenizer.spans(text, self.limit)[:, 0]


def _are_characters(spellings: Sequence[str]) -> bool:
    """Whether a vocabulary is an alphabet, with at most some special tokens such as <unk>."""
    longer = (each for each in map(str.strip, spellings) if len(each) > 1)
    return all(each[0] + each[-1] in ("<>", "[]") for each in longer)

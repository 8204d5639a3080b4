"""Sites: the places in a text at which a gloss predicts a unit.

A site is a token of a word or subword model, or a word or punctuation mark of a model that reads
characters or bytes.
"""

import re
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
_WORD = regex.compile(rf"\s*(?:[^\W{_UNSPACED}]+|\S\p{{M}}*)")
_ASCII_WORD = re.compile(r"\s*(?:\w+|\S)", re.ASCII)  # the same, several times as fast
_IN_NO_WORD = regex.compile(f"[{_UNSPACED}]")  # nothing shows where a word of these begins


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
        if self.spellings and _are_characters(
            self.spellings, (tokenizer.padding, tokenizer.unknown)
        ):
            self.spellings = None

    def read(self, texts: Sequence[str]) -> Sites:
        return self._subwords(texts, self.spellings) if self.spellings else self._words(texts)

    def count(self, texts: Sequence[str]) -> Integers:
        """How many sites each text has."""
        if self.spellings:
            return self.tokenizer.encode(texts, self.limit).lengths
        return lengths_of([_words_of(text[: self._inputs(text)[-1] + 1]) for text in texts])

    def _subwords(self, texts: Sequence[str], spellings: Sequence[str]) -> Sites:
        assert isinstance(self.tokenizer, SubwordTokenizer)
        ids, spans = zip(*(self.tokenizer.ids_and_spans(x, self.limit) for x in texts), strict=True)
        counts, (starts, stops) = lengths_of(ids), np.concatenate(spans).T
        joined = np.array([_IN_NO_WORD.sub(".", f" {' '.join(texts)} ")]).view("U1")
        at = starts + (np.cumsum(lengths_of(texts) + 1) - lengths_of(texts)).repeat(counts)
        continues = np.char.isalnum(joined[at - 1]) & np.char.isalnum(joined[at])
        # Some tokenizers count the space before a token as part of it.
        starts = starts + ((joined[at] == " ") & (stops - starts > 1))
        codes, token = np.unique(np.concatenate(ids) * 2 + continues, return_inverse=True)
        tokens = [Token(spellings[code // 2], bool(code % 2)) for code in codes.tolist()]
        inputs = np.concatenate([np.arange(count) for count in counts])
        return Sites(tokens, token, np.stack([starts, stops], axis=1), inputs, counts)

    def _words(self, texts: Sequence[str]) -> Sites:
        inputs = list(map(self._inputs, texts))
        found = [_words_of(text[: own[-1] + 1]) for text, own in zip(texts, inputs, strict=True)]
        counts, spaced = lengths_of(found), list(chain.from_iterable(found))
        written, index = _numbered(spaced)
        words = [word.lstrip() for word in written]
        stops = np.cumsum(lengths_of(written)[index])
        stops -= np.concatenate([[0], stops])[counts.cumsum() - counts].repeat(counts)
        starts = stops - lengths_of(words)[index]
        first = map(np.searchsorted, inputs, np.split(starts, counts.cumsum()[:-1]))
        spellings, token = _numbered(list(map(self.tokenizer.fold, words)))
        spans = np.stack([starts, stops], axis=1)
        return Sites([*map(Token, spellings)], token[index], spans, np.hstack([*first]), counts)

    def _inputs(self, text: str) -> Integers:
        """The character at which each of the model's own tokens starts."""
        if text.isascii() and not isinstance(self.tokenizer, SubwordTokenizer):
            return np.arange(min(len(text), self.limit))
        return self.tokenizer.spans(text, self.limit)[:, 0]


def _words_of(text: str) -> list[str]:
    """Its words and punctuation marks, each with the space before it."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def _numbered(strings: list[str]) -> tuple[list[str], Integers]:
    """The distinct strings, and each one's index among those."""
    numbers = {string: number for number, string in enumerate(dict.fromkeys(strings))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, strings), np.int64, len(strings))


def _are_characters(spellings: Sequence[str], special: Sequence[int | None]) -> bool:
    """Whether a vocabulary is an alphabet, with at most some special tokens such as <unk>."""
    ordinary = (each.strip() for token, each in enumerate(spellings) if token not in special)
    longer = (each for each in ordinary if len(each) > 1)
    return all(each[0] + each[-1] in ("<>", "[]") for each in longer)

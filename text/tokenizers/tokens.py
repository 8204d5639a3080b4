"""The interface of every tokenizer, and the tokens that it returns."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ...common.arrays import Integers


@dataclass(frozen=True)
class Tokens:
    """The tokens of several texts, end to end."""

    ids: Integers  # [sum of lengths]
    lengths: Integers  # [texts]; 0 for a text that gives no token of its own
    seen: Integers  # [texts]: how many of each text's characters its tokens cover

    @property
    def starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    def take(self, texts: Integers) -> "Tokens":
        """The tokens of some of the texts, given by increasing indices."""
        chosen = np.zeros(len(self.lengths), bool)
        chosen[texts] = True
        return Tokens(self.ids[chosen.repeat(self.lengths)], self.lengths[texts], self.seen[texts])

    def after(self, start: Sequence[int]) -> "Tokens":
        """With these tokens put before each text."""
        added = np.tile(np.array(start, np.int64), len(self.lengths))
        ids = np.insert(self.ids, self.starts.repeat(len(start)), added)
        return Tokens(ids, self.lengths + len(start), self.seen)


@runtime_checkable
class Tokenizer(Protocol):
    """Turns texts into ids without special tokens. The exported graph adds those."""

    size: int  # ids run from 0 to size - 1
    padding: int
    unknown: int | None
    prefix: tuple[int, ...] = ()  # such as [CLS]
    suffix: tuple[int, ...] = ()

    def fold(self, text: str) -> str:
        """The text as the model sees it: in lower case, if the model ignores case."""

    def encode(self, texts: Sequence[str], limit: int) -> Tokens:
        """Tokenize the texts, cutting each at `limit` tokens."""

    def spans(self, text: str, limit: int) -> Integers:
        """Where in `text` each token starts and ends, in characters: [tokens, 2].

        The tokens into which one character falls all have that character's span.
        """

    def to_json(self) -> dict[str, Any]: ...


def lengths_of(items: Sequence[Sized]) -> Integers:
    return np.fromiter(map(len, items), np.int64, len(items))

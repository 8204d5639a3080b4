"""One token a character, or one a byte."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common import UserError
from ...common.arrays import Integers
from .tokens import Tokenizer, Tokens, lengths_of

PADDING, UNKNOWN, FIRST_CHARACTER = 0, 1, 2


class CharacterTokenizer(Tokenizer):
    """Id 0 is padding, 1 is unknown and the alphabet follows from 2."""

    def __init__(self, alphabet: str, lowercase: bool = False) -> None:
        if not alphabet:
            raise UserError("The alphabet is empty. Give the model's characters, in order of id.")
        if lowercase and (unreachable := set(alphabet.lower()) - set(alphabet)):
            raise UserError(
                f'The model reads lower case, but its alphabet lacks "{min(unreachable)}".'
            )
        self.alphabet, self.lowercase = alphabet, lowercase
        self.size, self.padding, self.unknown = FIRST_CHARACTER + len(alphabet), PADDING, UNKNOWN
        # By code point; the last entry stands for every higher one. A character that is listed
        # twice, as "-" is in Zhang's alphabet, takes its later id, as in a dict comprehension.
        self._ids = np.full(max(map(ord, alphabet)) + 2, UNKNOWN)
        for token, character in enumerate(alphabet, FIRST_CHARACTER):
            self._ids[ord(character)] = token

    def fold(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def encode(self, texts: Sequence[str], limit: int) -> Tokens:
        cut = [self._cut(text, limit) for text in texts]
        folded = [self.fold(text) for text in cut]
        ids = self._ids.take(code_points("".join(folded)), mode="clip")
        return Tokens(ids, lengths_of(folded), lengths_of(cut))

    def spans(self, text: str, limit: int) -> Integers:
        return _spans([self.fold(character) for character in self._cut(text, limit)])

    def _cut(self, text: str, limit: int) -> str:
        text = text[:limit]
        while (excess := len(self.fold(text)) - limit) > 0:  # "İ" is two characters in lower case
            text = text[: -max(excess // 2, 1)]
        return text

    def to_json(self) -> dict[str, Any]:
        return {"kind": "characters", "alphabet": self.alphabet, "lowercase": self.lowercase}


class ByteTokenizer(Tokenizer):
    """UTF-8. A byte's id is its value plus `first`, and id 0 pads."""

    def __init__(self, first: int = 0, lowercase: bool = False) -> None:
        self.first, self.lowercase = first, lowercase
        self.size, self.padding, self.unknown = first + 256, PADDING, None

    def fold(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    def encode(self, texts: Sequence[str], limit: int) -> Tokens:
        encoded = [self.fold(text).encode() for text in texts]
        seen = [
            self.spans(text, limit)[-1, 1] if len(data) > limit else len(text)
            for text, data in zip(texts, encoded, strict=True)
        ]
        cut = [data[:limit] for data in encoded]
        ids = np.frombuffer(b"".join(cut), np.uint8).astype(np.int64) + self.first
        return Tokens(ids, lengths_of(cut), np.array(seen, np.int64))

    def spans(self, text: str, limit: int) -> Integers:
        return _spans([self.fold(character).encode() for character in text[:limit]])[:limit]

    def to_json(self) -> dict[str, Any]:
        return {"kind": "bytes", "first": self.first, "lowercase": self.lowercase}


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _spans(characters: Sequence[str | bytes]) -> Integers:
    """The character span of each token, from the tokens that each character turns into."""
    starts = np.arange(len(characters)).repeat(lengths_of(characters))
    return np.stack([starts, starts + 1], axis=1)

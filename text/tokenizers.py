"""Turning texts into the token ids that a model reads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import tokenizers
from numpy.typing import NDArray

from ..common import UserError
from ..common.errors import first_line
from ..common.files import PathLike

Integers = NDArray[np.int64]

PADDING, UNKNOWN, FIRST_CHARACTER = 0, 1, 2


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


class Tokenizer(Protocol):
    size: int  # ids run from 0 to size - 1
    padding: int
    unknown: int | None

    def fold(self, text: str) -> str:
        """The text as the model sees it: in lower case, if the model ignores case."""

    def encode(self, texts: Sequence[str], limit: int) -> Tokens:
        """Tokenize the texts, cutting each at `limit` tokens."""

    def to_json(self) -> dict[str, Any]: ...


class CharacterTokenizer:
    """One token a character. Id 0 is padding, 1 is unknown and the alphabet follows from 2."""

    padding: int = PADDING
    unknown: int | None = UNKNOWN

    def __init__(self, alphabet: str, lowercase: bool = False) -> None:
        if not alphabet:
            raise UserError("The alphabet is empty. Give the model's characters, in order of id.")
        if lowercase and (unreachable := set(alphabet.lower()) - set(alphabet)):
            raise UserError(
                f'The model reads lower case, but its alphabet lacks "{min(unreachable)}".'
            )
        self.alphabet, self.lowercase = alphabet, lowercase
        self.size = FIRST_CHARACTER + len(alphabet)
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
        return Tokens(ids, _lengths(folded), _lengths(cut))

    def _cut(self, text: str, limit: int) -> str:
        text = text[:limit]
        while (excess := len(self.fold(text)) - limit) > 0:  # "İ" is two characters in lower case
            text = text[: -max(excess // 2, 1)]
        return text

    def to_json(self) -> dict[str, Any]:
        return {"kind": "characters", "alphabet": self.alphabet, "lowercase": self.lowercase}


class SubwordTokenizer:
    """A Hugging Face `tokenizer.json`. The special tokens that it adds count like any other."""

    def __init__(self, definition: dict[str, Any]) -> None:
        self._definition = definition
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(definition))
        vocabulary = self._tokenizer.get_vocab()
        self.size = max(vocabulary.values()) + 1
        self.padding = (self._tokenizer.padding or {}).get(
            "pad_id", vocabulary.get("[PAD]", vocabulary.get("<pad>", PADDING))
        )
        model = definition["model"]
        self.unknown = model.get("unk_id", vocabulary.get(model.get("unk_token")))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        normalizer = self._tokenizer.normalizer
        self._lowercase = normalizer is not None and "a" in normalizer.normalize_str("A")

    @classmethod
    def from_file(cls, path: PathLike) -> "SubwordTokenizer":
        """Read a `tokenizer.json`, or the one in a folder."""
        file = Path(path, "tokenizer.json") if Path(path).is_dir() else Path(path)
        try:
            return cls(json.loads(file.read_bytes()))
        except Exception as error:  # the library raises no narrower type
            raise UserError(f"{file} is not a tokenizer.json: {first_line(error)}") from error

    def fold(self, text: str) -> str:
        return text.lower() if self._lowercase else text

    def encode(self, texts: Sequence[str], limit: int) -> Tokens:
        room = max(limit - self._tokenizer.num_special_tokens_to_add(False), 1)
        ids, seen = [], []
        encodings = self._tokenizer.encode_batch(list(texts), add_special_tokens=False)
        for text, encoding in zip(texts, encodings, strict=True):
            seen.append(encoding.offsets[room - 1][1] if len(encoding) > room else len(text))
            encoding.truncate(room)
            ids.append(self._tokenizer.post_process(encoding).ids if len(encoding) else [])
        flat = np.fromiter(chain.from_iterable(ids), np.int64)
        return Tokens(flat, _lengths(ids), np.array(seen, np.int64))

    def to_json(self) -> dict[str, Any]:
        return {"kind": "subwords", "definition": self._definition}


def tokenizer_from_json(description: dict[str, Any]) -> Tokenizer:
    if description["kind"] == "characters":
        return CharacterTokenizer(description["alphabet"], description["lowercase"])
    return SubwordTokenizer(description["definition"])


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _lengths(items: Sequence[Sequence[Any]]) -> Integers:
    return np.fromiter(map(len, items), np.int64, len(items))

"""Turning texts into the token ids that a model reads."""

from typing import Any

from .characters import PADDING, ByteTokenizer, CharacterTokenizer, code_points
from .subwords import SubwordTokenizer
from .tokens import Tokenizer, Tokens

__all__ = [
    "PADDING",
    "ByteTokenizer",
    "CharacterTokenizer",
    "SubwordTokenizer",
    "Tokenizer",
    "Tokens",
    "code_points",
    "tokenizer_from_json",
]

_KINDS: dict[str, Any] = {
    "characters": CharacterTokenizer,
    "bytes": ByteTokenizer,
    "tokenizer.json": SubwordTokenizer,
}


def tokenizer_from_json(description: dict[str, Any]) -> Tokenizer:
    arguments = dict(description)
    return _KINDS[arguments.pop("kind")](**arguments)

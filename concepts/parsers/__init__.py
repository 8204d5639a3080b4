"""Parsers, which find the spans of a sentence that are phrases."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from ...common import UserError
from ...common.errors import require_extra
from ..words import Sentence, Span
from .builtin import BuiltinParser
from .ngram import NgramParser

__all__ = ["Parser", "load_parser"]


class Parser(Protocol):
    hash: str  # of its weights, which may change under one name

    def fits(self, sentence: Sentence) -> bool:
        """Whether the sentence is short enough to parse."""

    def parse(self, sentences: Sequence[Sentence]) -> list[set[Span]]:
        """Each sentence's phrases of two or more words, as ranges of its words."""


@lru_cache(maxsize=1)
def load_parser(name: str) -> Parser:
    """`builtin`, `ngram` or `benepar:NAME_OR_PATH`."""
    if name == "builtin":
        return BuiltinParser()
    if name == "ngram":
        return NgramParser()
    if name.startswith("benepar:") and (model := name.removeprefix("benepar:")):
        require_extra("benepar", f"--parser {name}")
        from .library import BeneparParser

        return BeneparParser(model)
    raise UserError(f'No parser is called "{name}". Use builtin, ngram or benepar:NAME_OR_PATH.')

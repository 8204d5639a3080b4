"""Word n-grams in place of constituents: any language, and no model."""

from collections.abc import Sequence

from ...common.hashes import fingerprint
from ..words import Sentence, Span

LONGEST = 5  # words


class NgramParser:
    hash = fingerprint(f"ngram {LONGEST}")

    def fits(self, sentence: Sentence) -> bool:
        return True

    def parse(self, sentences: Sequence[Sentence]) -> list[set[Span]]:
        return [
            {(start, start + n) for n in range(2, LONGEST + 1) for start in range(length - n + 1)}
            for length in map(len, sentences)
        ]

"""A behavioural test item, in the form into which every file format is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

SINGULAR, PLURAL = "singular", "plural"
LETTERS = {SINGULAR: "S", PLURAL: "P"}
GOOD, BAD = "good", "bad"
PAIR = "(2;%good%) < (2;%bad%)"
CLOSING = tuple(",.;:?!")


@dataclass(frozen=True)
class Item:
    """Variants of a sentence, cut into regions, and what must hold of the regions' surprisals.

    A minimal pair has the variants `good` and `bad`, each a shared prefix and its own ending.
    """

    family: str  # the collection of suites, such as BLiMP
    suite: str
    condition: str
    variants: dict[str, tuple[str, ...]]
    formula: str = PAIR
    attractors: int | None = None
    number: str | None = None  # the subject's
    subject: int | None = None  # its index among the prefix's words
    rest: str = ""  # the sentence after the verb, which is not scored
    tags: tuple[str, ...] = ()  # Penn tags of the prefix, the verb and the rest
    source: str = ""
    line: int | None = None

    @classmethod
    def pair(
        cls, family: str, suite: str, condition: str, prefix: str, good: str, bad: str, **more: Any
    ) -> Self:
        prefix, good, bad = (" ".join(text.split()) for text in (prefix, good, bad))
        return cls(family, suite, condition, {GOOD: (prefix, good), BAD: (prefix, bad)}, **more)

    @property
    def prefix(self) -> str:
        return self.variants[GOOD][0]

    @property
    def good(self) -> str:
        return self.variants[GOOD][1]

    @property
    def bad(self) -> str:
        return self.variants[BAD][1]


def split_pair(good: str, bad: str) -> tuple[str, str, str]:
    """Split two sentences into the words that both begin with, and the ending of each."""
    words = [good.split(), bad.split()]
    alike = (one == other for one, other in zip(words[0][:-1], words[1][:-1], strict=False))
    shared = sum(takewhile(bool, alike))
    return " ".join(words[0][:shared]), " ".join(words[0][shared:]), " ".join(words[1][shared:])


def join_regions(regions: Sequence[str]) -> tuple[str, list[int]]:
    """The sentence, and where in it each region ends. No space goes before punctuation."""
    text, ends = "", []
    for region in regions:
        text += " " * bool(text and region and not region.startswith(CLOSING)) + region
        ends.append(len(text))
    return text, ends


def attractors_of(condition: str) -> int:
    """The number of attractors in a condition such as SP.

    An attractor is a noun after the subject that differs from it in number.
    """
    return sum(letter != condition[0] for letter in condition)

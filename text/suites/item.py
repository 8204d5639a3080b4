"""A behavioural test item, in the form into which every file format is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Self

import regex

SINGULAR, PLURAL = "singular", "plural"
LETTERS = {SINGULAR: "S", PLURAL: "P"}
GOOD, BAD = "good", "bad"
PAIR = "(2;%good%) < (2;%bad%)"
CLOSING = tuple(",.;:?!")
# Clitics, closing brackets and quotes, and the punctuation of Chinese, Arabic and Devanagari.
ATTACHED = regex.compile(r"(?i)(['’](s|re|ve|ll|d|m|t)|n['’]t)\b|[)\]}”%…。、，！？；：،؛؟।]")
OPENING = tuple("([{“¿¡")
_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
)
UNSPACED = regex.compile(rf"[{_UNSPACED}]")  # scripts with no spaces between words
SEGMENTED = regex.compile(rf"[{_UNSPACED}] | [{_UNSPACED}]")  # but in which someone has put them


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
        cls,
        family: str,
        suite: str,
        condition: str,
        prefix: str,
        good: str,
        bad: str,
        spaced: bool = True,
        **more: Any,
    ) -> Self:
        """`spaced` says that a space follows the prefix. Otherwise `join_regions` decides."""
        prefix, good, bad = (" ".join(text.split()) for text in (prefix, good, bad))
        good, bad = (" " * (spaced and _attaches(prefix, text)) + text for text in (good, bad))
        return cls(family, suite, condition, {GOOD: (prefix, good), BAD: (prefix, bad)}, **more)

    @property
    def prefix(self) -> str:
        return self.variants[GOOD][0]

    @property
    def good(self) -> str:
        return self.variants[GOOD][1].lstrip()

    @property
    def bad(self) -> str:
        return self.variants[BAD][1].lstrip()


def split_pair(good: str, bad: str) -> tuple[str, str, str]:
    """Split two sentences into the words that both begin with, and the ending of each."""
    words = [good.split(), bad.split()]
    alike = (one == other for one, other in zip(words[0][:-1], words[1][:-1], strict=False))
    shared = sum(takewhile(bool, alike))
    return " ".join(words[0][:shared]), " ".join(words[0][shared:]), " ".join(words[1][shared:])


def join_regions(regions: Sequence[str], spaced: bool = False) -> tuple[str, list[int]]:
    """The sentence, and where in it each region ends.

    A space goes between two regions where the language would have one, or if `spaced`, everywhere
    but before a comma or a sentence's end. A region that starts with a space keeps it.
    """
    text, ends = "", []
    for region in regions:
        tight = region.startswith((" ", *CLOSING)) or (not spaced and _attaches(text, region))
        text += " " * bool(text and region and not tight) + region
        ends.append(len(text))
    return text, ends


def _attaches(before: str, after: str) -> bool:
    """Whether `after` would be written with no space before it."""
    if not (before and after):
        return False
    if ATTACHED.match(after) or before.endswith(OPENING):
        return True
    unsegmented = UNSPACED.search(before) and not SEGMENTED.search(before)
    return bool(unsegmented and UNSPACED.search(before[-1] + after[0]))


def attractors_of(condition: str) -> int:
    """The number of attractors in a condition such as SP.

    An attractor is a noun after the subject that differs from it in number.
    """
    return sum(letter != condition[0] for letter in condition)

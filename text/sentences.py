"""Splitting running text into sentences and words for a word-level language model."""

from collections.abc import Iterable, Iterator

import regex

END = "<eos>"
UNKNOWN = "<unk>"

_WIKIEXTRACTOR = regex.compile(r"<doc .*>|</doc>")
_BOUNDARY = regex.compile(
    rf"""
    \s* {END} \s*
    | [ ] (?<= [.!?] ["'”’)]? [ ] )
      (?<! \b (?: \p{{L}} | Mr | Mrs | Ms | Dr | St | Mt | Jr | No | Prof | vs ) \. [ ] )
      (?= ["'“‘(]? \p{{Lu}} )
    """,
    regex.VERBOSE,
)


def split_sentences(texts: Iterable[str]) -> Iterator[str]:
    """Cut at "<eos>", and where a capital follows a full stop that ends no common abbreviation.

    The lines that WikiExtractor puts around an article are dropped.
    """
    for text in texts:
        if not _WIKIEXTRACTOR.fullmatch(text):
            yield from filter(None, _BOUNDARY.split(text))

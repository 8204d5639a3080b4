"""The options with which `explain` and `gloss` read a run's corpus."""

from collections.abc import Mapping
from typing import Any

from ...common.option_types import File, Names
from ...common.user_code import Preprocess
from ...text.corpus import Corpus, corpus_rows
from ...text.flags import OneColumn
from ..flags import CorpusJobFlags
from .texts import CorpusStream


class NewRunFlags(CorpusJobFlags, total=False):
    """Reading the corpus."""

    id_column: OneColumn | None
    """The column to store as texts.key."""
    split_column: OneColumn | None
    """The column to store as texts.split."""
    splits: Names | None
    """Or else the split of each path of `corpus`, such as train,test."""
    preprocess: Preprocess | None
    """Your own cleaning, from text to text."""
    targets: File | None
    """For a translator: a file with the translation of each line."""


def stream_corpus(corpus: Corpus, options: Mapping[str, Any]) -> CorpusStream:
    """`options` are those of `NewRunFlags`."""
    return CorpusStream(corpus_rows(corpus, options))

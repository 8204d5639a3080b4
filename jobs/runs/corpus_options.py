"""The options with which `explain` and `gloss` read a run's corpus."""

from collections.abc import Mapping
from typing import Any

from ...common import UserError
from ...common.option_types import File, Names
from ...common.user_code import Preprocess
from ...text.corpus import Corpus, first_rows, read_corpus, rows_with_targets
from ...text.files.columns import Columns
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
    limit, preprocess, splits = options["limit"], options["preprocess"], options["splits"]
    names = ("text_column", "label_column", "id_column", "split_column")
    columns = Columns.from_options(*(options[name] for name in names))
    if options["targets"] is None:
        rows = read_corpus(corpus, columns, options["format"], limit, preprocess, splits)
    elif splits is not None:
        raise UserError("With --targets, the corpus is one file. Leave out --splits.")
    else:
        rows = first_rows(rows_with_targets(corpus, options["targets"]), limit, preprocess)
    return CorpusStream(rows)

"""The options of every function that reads a corpus or test items."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ..common.option_types import Cap, File, Spelling
from ..common.options import EncodingFlags
from .files.columns import Column
from .files.formats import TableFormat

Format = Annotated[TableFormat | Literal["documents"], Spelling("FORMAT")]
OneColumn = Annotated[Column, Spelling("COLUMN")]
SomeColumns = Annotated[Column | Sequence[Column], Spelling("COLUMN", "repeated")]


class CorpusFlags(EncodingFlags, total=False):
    """Reading the corpus."""

    text_column: SomeColumns | None
    """A name, or a number from 1. Several are joined. By default, it is recognised."""
    label_column: OneColumn | None
    """The column with each text's class. By default, it is recognised."""
    label_file: File | None
    """Or else a file with each text's class, one a line."""
    format: Format | None
    """One of text, csv, tsv, unquoted-tsv, jsonl, parquet, fasttext, conllu, class-first and
    documents. By default, it follows from each file's name, or else from its content."""
    limit: Cap | None
    """Take only this many distinct texts, from the start."""


class PairFlags(EncodingFlags, total=False):
    """Reading text files."""

    good_column: OneColumn | None
    """In a table of minimal pairs, the column of the right sentence. By default, it is
    recognised."""
    bad_column: OneColumn | None
    """And that of the wrong one."""

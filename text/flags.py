"""The options of every function that reads a corpus."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ..common.option_types import Cap, Spelling
from ..common.options import Flags
from .files.columns import Column

Format = Literal["text", "csv", "tsv", "jsonl", "parquet"]
OneColumn = Annotated[Column, Spelling("COLUMN")]
SomeColumns = Annotated[Column | Sequence[Column], Spelling("COLUMN", "repeated")]


class CorpusFlags(Flags, total=False):
    """Reading the corpus."""

    text_column: SomeColumns | None
    """A name, or a number from 1. Several are joined. By default, it is recognised."""
    label_column: OneColumn | None
    """The column with each text's class. By default, it is recognised."""
    format: Format | None
    """By default, it follows from each file's name, or else from its content."""
    limit: Cap | None
    """Take only this many distinct texts, from the start."""

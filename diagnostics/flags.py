"""The options that several diagnostics share."""

from collections.abc import Sequence
from typing import Annotated, Literal

from ..common.option_types import Count, Default, Integer, Names, Range, Seed, Spelling, Switch
from ..common.options import Flags
from ..jobs.flags import JobFlags
from ..text.annotations import Annotations
from ..text.files.columns import Column
from ..text.files.formats import TableFormat
from ..text.flags import OneColumn, PairFlags

Targets = Annotated[Column | Sequence[Column], Spelling("COLUMN,...")]
AnnotatedFiles = Annotated[Annotations, Spelling("FILE", "several")]


class DiagnosisFlags(PairFlags, JobFlags, total=False):
    """Storing the results."""

    name: str | None
    """The name of these results within the run. By default, that of the data."""
    overwrite: Switch
    """Start these results afresh. The run's others are kept."""


class SuiteFlags(DiagnosisFlags, total=False):
    """Reading the test items."""

    limit: Count | None
    """Take only this many items of each condition of each file."""
    nonce: Annotated[int, Range(0, 1_000_000), Default(0)]
    """Add this many nonce sentences to each tagged one."""
    seed: Annotated[Seed, Default(0)]
    """For all that is drawn at random."""


class SequenceFlags(DiagnosisFlags, total=False):
    """Reading the texts and their states."""

    layers: Names | None
    """The layers to read, or "all". By default, those that the model names, and any gates."""
    pool: Literal["last", "mean"] | None
    """How the positions of a word or a text become one state. By default, the last one is taken if
    the model is recurrent or causal."""
    steps: Annotated[Sequence[Integer] | None, Spelling("FIRST LAST", "two")]
    """The first and last word to read, counted from step 0. By default, all are read."""
    agreement: Switch
    """The data is agreement items, and step 0 is the subject."""
    text_column: OneColumn | None
    """A name, or a number from 1. By default, it is recognised."""
    group_column: OneColumn | None
    """Give results for each value of this column. By default, of the one called "group"."""
    align_column: OneColumn | None
    """The column that says which word, from 0, is step 0. By default, the first word is."""
    format: Annotated[TableFormat | None, Spelling("FORMAT")]
    """One of text, csv, tsv, unquoted-tsv, jsonl, parquet, fasttext, conllu and class-first. By
    default, it follows from each file's name, or else from its content."""
    limit: Count | None
    """Take only this many texts, or this many of each agreement condition."""


class FittingFlags(Flags, total=False):
    """Fitting the probes."""

    penalty: Annotated[float, Range(0), Default(1.0), Spelling("L2")]
    """The L2 penalty on the probes' weights."""
    seed: Annotated[Seed, Default(0)]
    """For the split of the data, and for the controls."""

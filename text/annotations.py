"""Texts with values for the whole text or for each word, from which probes learn."""

import ast
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from ..common import UserError
from ..common.files import PathLike
from ..common.options import listed
from .corpus import IN_PYTHON
from .files.cells import plain_label
from .files.columns import TEXT_NAMES, Column, Columns, choose_layout
from .files.formats import open_table
from .files.paths import find_files
from .files.table import Table, filled, peek
from .normalisation import normalise

Annotations: TypeAlias = PathLike | Sequence[PathLike] | pa.Table
"""Files, or anything that `pyarrow.table` takes, such as a DataFrame or a dict of columns."""

Value = str | list[str]  # "" where there is none

WORD_LISTS = ("tokens", "words")


class Annotated(NamedTuple):
    text: str  # as it is written
    words: list[str]  # as the model reads them: in NFC
    values: dict[str, Value]  # by column
    group: str | None
    anchor: int  # the word that is step 0
    source: str
    line: int
    telling: int | None = None  # if set, texts that share this many first words count as copies


@dataclass(frozen=True)
class Wanted:
    """The columns to read. If `targets` is None, the label column is the target."""

    text: Column | None = None
    targets: tuple[Column, ...] | None = ()
    group: Column | None = None
    anchor: Column | None = None


def paths_of(data: Annotations) -> list[PathLike] | None:
    return listed(data) if isinstance(data, str | os.PathLike | list | tuple) else None


def read_annotated(
    data: Annotations, wanted: Wanted, format: str | None, encoding: str | None = None
) -> Iterator[Annotated]:
    """Read every row that has at least one word, including duplicates."""
    if (paths := paths_of(data)) is None:
        rows = pa.table(data)
        records = enumerate((list(row.values()) for row in rows.to_pylist()), 1)
        yield from _rows(Table("Arrow", rows.column_names, records), IN_PYTHON, wanted)
        return
    named = (wanted.text, *(wanted.targets or ()), wanted.group, wanted.anchor)
    columns = Columns(tuple(column for column in named if column is not None), lists=True)
    for path in find_files(paths):
        with open_table(path, columns, format, encoding) as table:
            yield from _rows(table, str(path), wanted)


def _rows(table: Table, source: str, wanted: Wanted) -> Iterator[Annotated]:
    head, records = peek(table.records)
    if not head:
        return
    rows, names = [cells for _, cells in head], [name.strip() for name in table.names or ()]
    plain = [name.lower() for name in names]
    text = wanted.text or next((name for name in WORD_LISTS if name in plain), None)
    if text is None:  # a column of tags looks like prose too, so a known name comes first
        text = next((name for name in TEXT_NAMES if name in plain), None)
    label = wanted.targets[0] if wanted.targets else None
    layout = choose_layout(source, table.names, rows, Columns.from_options(text, label))
    if wanted.targets is None and layout.label is None:
        listing = ", ".join(names) or f"1 to {layout.width}"
        raise UserError(f"Give --targets: columns of {source} to predict. It has {listing}.")

    def find(column: Column | None) -> int | None:
        asked = replace(Columns(tuple(index + 1 for index in layout.text)), key=column)
        return choose_layout(source, table.names, rows, asked).key

    found = [layout.label] if wanted.targets is None else map(find, wanted.targets)
    targets = {names[i] if names else f"column {i + 1}": i for i in found if i is not None}
    group, anchor = (
        find(wanted.group or ("group" if "group" in plain else None)),
        find(wanted.anchor),
    )
    has_lists = bool(plain) and plain[layout.text[0]] in WORD_LISTS

    for line, cells in records:
        where = f"{source}, line {line}"
        if filled(cells[layout.width :]):
            raise UserError(f"{where}: more cells than the file has columns. Quote the text.")
        cells = [*cells, *[None] * (layout.width - len(cells))]
        written = cells[layout.text[0]]
        given = _value(written, where) if has_lists or isinstance(written, list) else None
        if isinstance(given, list):
            sentence, words = " ".join(given), list(map(normalise, given))
        else:
            sentence = " ".join(filled(_scalar(cells[index], where) for index in layout.text))
            words = normalise(sentence).split()
        if any(words):
            yield Annotated(
                sentence,
                words,
                {name: _value(cells[index], where) for name, index in targets.items()},
                None
                if group is None
                else plain_label(normalise(_scalar(cells[group], where))) or None,
                0 if anchor is None else _index(cells[anchor], len(words), where, wanted.anchor),
                source,
                line,
            )


def _value(cell: Any, where: str) -> Value:
    if isinstance(cell, str) and cell.strip()[:1] + cell.strip()[-1:] == "[]":
        try:  # as pandas writes a list into a CSV file
            cell = list(ast.literal_eval(cell.strip()))
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return _scalar(cell, where)
    return (
        [_scalar(each, where) for each in cell] if isinstance(cell, list) else _scalar(cell, where)
    )


def _scalar(cell: Any, where: str) -> str:
    if isinstance(cell, list | tuple | dict):
        raise UserError(f"{where}: expected text or a number, not a list or an object.")
    if cell is None or cell != cell:  # NaN
        return ""
    text = cell.decode("utf-8", "replace") if isinstance(cell, bytes) else str(cell)
    text = text.encode("utf-8", "replace").decode()  # JSON can hold half a surrogate pair
    return unicodedata.normalize("NFC", text.strip())


def _index(cell: Any, words: int, where: str, column: Column | None) -> int:
    digits = plain_label(cell := _scalar(cell, where))
    if not (digits.isdecimal() and len(digits) < 10 and int(digits) < words):
        raise UserError(
            f'{where}: the column "{column}" needs a word from 0 to {words - 1}, not "{cell}".'
        )
    return int(digits)

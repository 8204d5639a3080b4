"""Which columns of a table hold the text, the label, the id and the split."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import median
from typing import Any

from ...common import UserError
from .table import filled

Column = str | int  # a name, or a number from 1

TEXT_NAMES = (
    *("text", "sentence", "content", "body", "review", "description"),
    *("abstract", "comment", "message", "document", "tweet"),
)
LABEL_NAMES = ("label", "class", "class index", "category", "sentiment")
WORDS_IN_PROSE = 3

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_WITH_POINT_OR_EXPONENT = re.compile(r"-?(0|[1-9]\d{0,15})(\.0+|(\.\d+)?[eE]\+?\d\d?)")
_NAME = re.compile(r"[^\W\d][\w .:/()-]{0,62}(?<!\.)")
_TEXT_OF_SOMETHING = re.compile(r"\w+(_text|Text)")


@dataclass(frozen=True)
class Columns:
    """The columns that the user asked for."""

    text: tuple[Column, ...] = ()
    label: Column | None = None
    key: Column | None = None
    split: Column | None = None

    @classmethod
    def from_options(
        cls,
        text: Column | Sequence[Column] | None,
        label: Column | None,
        key: Column | None = None,
        split: Column | None = None,
    ) -> "Columns":
        return cls((text,) if isinstance(text, str | int) else tuple(text or ()), label, key, split)

    @property
    def given(self) -> list[Column]:
        return [each for each in (*self.text, self.label, self.key, self.split) if each is not None]


@dataclass(frozen=True)
class Layout:
    """The columns taken from one file, counted from 0."""

    width: int
    text: list[int]
    label: int | None
    key: int | None
    split: int | None

    def describe(self, names: list[str] | None) -> str:
        def column(index: int) -> str:
            return f'"{names[index].strip()}"' if names else f"column {index + 1}"

        parts = ["text from " + " + ".join(map(column, self.text))]
        parts += ["no label" if self.label is None else f"label from {column(self.label)}"]
        parts += [] if self.key is None else [f"id from {column(self.key)}"]
        parts += [] if self.split is None else [f"split from {column(self.split)}"]
        return ", ".join(parts)


def is_header(row: list[str], below: list[list[str]], columns: Columns) -> bool:
    """Whether `row` names the columns: it has a name that we know, or is unlike what is below."""
    cells = filled(row)
    plain = set(map(_plain, cells))
    if plain & {_plain(name) for name in map(str, columns.given) if not name.isdecimal()}:
        return True
    values = [_values([other for other in below if other != row], i) for i in range(len(row))]
    recurs = any(cell.strip() in column for cell, column in zip(row, values, strict=True))
    short = not any(_is_prose([cell]) for cell in cells)
    if len(row) > 1 and not row[0].strip() and is_numeric(values[0]) and short:
        return True  # pandas leaves the name of its index empty
    if is_numeric(row[:1]) or (recurs and not plain & set(LABEL_NAMES)):
        return False
    if plain & set(TEXT_NAMES) or (plain and plain <= set(LABEL_NAMES)):
        return True
    if any(_TEXT_OF_SOMETHING.fullmatch(cell) for cell in cells):
        return True
    return (
        len(cells) > 1
        and short
        and all(map(_NAME.fullmatch, cells))
        and any(is_numeric(column) or _is_prose(column) for column in values)
    )


def names_text(row: list[str]) -> bool:
    """Whether all of `row` could be names, and one is a usual name for the text."""
    cells = filled(row)
    names = all(_NAME.fullmatch(cell) and not _is_prose([cell]) for cell in cells)
    return names and not set(TEXT_NAMES).isdisjoint(map(_plain, cells))


def choose_layout(
    source: str, names: list[str] | None, rows: list[list[Any]], columns: Columns
) -> Layout:
    """Find the columns asked for, and recognise the others from `names` and the first `rows`."""
    widths = [len(row) for row in rows if filled(row)] or [1]
    width = len(names) if names else max(widths, key=widths.count)
    values = [_values(rows, index) for index in range(width)]
    plain = [_plain(name) for name in names or []]
    listing = ", ".join(f'"{name}"' for name in names) if names else f"1 to {width}, with no header"

    def find(column: Column) -> int:
        if isinstance(column, str) and _plain(column) in plain:
            return names.index(column) if names and column in names else plain.index(_plain(column))
        if str(column).isdecimal() and 1 <= int(column) <= width:
            return int(column) - 1
        raise UserError(f'{source} has no column "{column}". Its columns are {listing}.')

    text = [find(column) for column in columns.text]
    others = columns.label, columns.key, columns.split
    label, key, split = (None if asked is None else find(asked) for asked in others)
    free = [index for index in range(width) if index not in (*text, label, key, split)]
    numbered = not names and width > 1 and is_numeric(values[0])
    class_first = numbered and not _is_row_number(values[0])

    if label is None and names:
        named = (index for name in LABEL_NAMES for index in free if plain[index] == name)
        label = next(named, None)
    elif label is None and class_first and 0 in free:
        label = 0
    free = [index for index in free if index != label and not (numbered and index == 0)]

    if not text and class_first and not any(values[3:]):  # class,text or class,title,text
        text = [index for index in free if index < 3]
    if not text:
        named_text = [index for index in free if plain and plain[index] in TEXT_NAMES]
        text = (
            [index for index in named_text if plain[index] == "text"]
            or named_text
            or [index for index in free if _is_prose(values[index])]
            or [i for i in free if len(free) == 1 and (width == 1 or not is_numeric(values[i]))]
        )
        if len(text) != 1:
            raise UserError(
                f"Cannot tell which column of {source} holds the text. Its columns are {listing}. "
                "Choose with --text-column, or give --format text if each line is one text."
            )
    return Layout(width, text, label, key, split)


def plain_label(label: str) -> str:
    """Spreadsheets, and pandas where a label is missing, write the class 1 as 1.0 or 1e+00."""
    if _WITH_POINT_OR_EXPONENT.fullmatch(label) and (value := Decimal(label)) == int(value):
        return str(int(value))
    return label


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _values(rows: list[list[Any]], index: int) -> list[str]:
    return filled(row[index] for row in rows if index < len(row))


def is_numeric(values: list[str]) -> bool:
    """Most of them are numbers: an "n/a" here and there does not change what a column is."""
    others = [value for value in values if not _NUMBER.fullmatch(value.strip())]
    if others and not _is_prose(others):
        return len(others) <= len(values) / 2
    return len(others) < len(values) / 10


def _is_prose(values: list[str]) -> bool:
    return bool(values) and median(len(value.split()) for value in values) >= WORDS_IN_PROSE


def _is_row_number(values: list[str]) -> bool:
    return len(values) > 20 and len(set(values)) == len(values)

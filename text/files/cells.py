"""What cells hold: numbers, prose, labels or names."""

import re
from decimal import Decimal
from statistics import median
from typing import Any

from .table import filled

WORDS_IN_PROSE = 3
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_WITH_POINT_OR_EXPONENT = re.compile(r"-?(0|[1-9]\d{0,15})(\.0+|(\.\d+)?[eE]\+?\d\d?)")


def plain_label(label: str) -> str:
    """A label with 1.0 or 1e+00 turned back into 1. Spreadsheets and pandas write classes so."""
    if _WITH_POINT_OR_EXPONENT.fullmatch(label) and (value := Decimal(label)) == int(value):
        return str(int(value))
    return label


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def values_at(rows: list[list[Any]], index: int) -> list[str]:
    """A column's filled cells. An object is left out, since its fields are columns too."""
    cells = (row[index] for row in rows if index < len(row))
    return filled(cell for cell in cells if not isinstance(cell, dict))


def is_numeric(values: list[str]) -> bool:
    """Whether most of the cells are numbers. An occasional "n/a" is allowed."""
    others = [value for value in values if not _NUMBER.fullmatch(value.strip())]
    if others and not is_prose(others):
        return len(others) <= len(values) / 2
    return len(others) < len(values) / 10


def is_prose(values: list[str]) -> bool:
    return bool(values) and median(len(value.split()) for value in values) >= WORDS_IN_PROSE


def repeats(values: list[str]) -> bool:
    """Whether the values recur, as classes do and texts and ids do not."""
    return bool(values) and len(set(values)) <= 0.8 * len(values)


def is_class(values: list[str]) -> bool:
    return bool(values) and not is_prose(values) and (repeats(values) or len(values) <= 3)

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
    """Spreadsheets, and pandas where a label is missing, write the class 1 as 1.0 or 1e+00."""
    if _WITH_POINT_OR_EXPONENT.fullmatch(label) and (value := Decimal(label)) == int(value):
        return str(int(value))
    return label


def plain_name(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def values_at(rows: list[list[Any]], index: int) -> list[str]:
    return filled(row[index] for row in rows if index < len(row))


def is_numeric(values: list[str]) -> bool:
    """Most of them are numbers: an "n/a" here and there does not change what a column is."""
    others = [value for value in values if not _NUMBER.fullmatch(value.strip())]
    if others and not is_prose(others):
        return len(others) <= len(values) / 2
    return len(others) < len(values) / 10


def is_prose(values: list[str]) -> bool:
    return bool(values) and median(len(value.split()) for value in values) >= WORDS_IN_PROSE

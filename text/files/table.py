"""What every file format is read into."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

HEAD = 200  # how many lines or records are looked at to recognise a file

Record = tuple[int, list[Any]]  # the line on which it starts, and its cells
T = TypeVar("T")


@dataclass
class Table:
    kind: str  # the format, in words
    names: list[str] | None  # the columns', if the file gives them
    records: Iterator[Record]
    splits: Sequence[str] = ()  # of each line, if the file is divided into splits


def peek(items: Iterable[T], count: int = HEAD) -> tuple[list[T], Iterator[T]]:
    """Return the first items, and an iterator over all the items, those included."""
    head = list(islice(rest := iter(items), count))
    return head, chain(head, rest)


def filled(cells: Iterable[Any]) -> list[str]:
    """The cells that are not empty, as stripped strings."""
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]

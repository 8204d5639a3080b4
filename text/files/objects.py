"""Objects, from JSON or Arrow, as the rows of a table."""

from collections.abc import Iterable, Iterator
from typing import Any

from ...common import UserError
from .cells import plain_name
from .columns import TEXT_NAMES, Columns
from .headers import find_table
from .table import Table, peek

Keys = tuple[str, ...]  # that lead to a field

_SPEAKER_AND_WORDS = ({"role", "content"}, {"from", "value"}, {"role", "text"})


def object_table(
    kind: str, values: Iterable[tuple[int, Any]], name: str, columns: Columns
) -> Table:
    """The columns are the keys of the first objects, and then their nested fields, such as a.b.

    There may be thousands of those, so beside a text they are columns only on request.
    A string or a conversation goes into the column "text". Lists are rows with no header.
    """

    def fields(line: int, value: Any) -> dict[str, Any]:
        if isinstance(value, dict) or value is None:
            return value or {}
        if isinstance(value, str) or is_chat(value):
            return {"text": value}
        raise UserError(f"{name}, line {line}: expected an object or a string.")

    def cells(line: int, value: Any) -> list[str]:
        row = value or []
        if not isinstance(row, list) or any(isinstance(cell, list | dict) for cell in row):
            raise UserError(f"{name}, line {line}: expected a list of texts and numbers.")
        return ["" if cell is None else str(cell) for cell in row]

    head, values = peek(values)
    first = next((value for _, value in head if value), None)
    if isinstance(first, list) and not is_chat(first):
        return find_table(kind, ((line, cells(line, row)) for line, row in values), name, columns)
    objects = [fields(*each) for each in head]
    keys = list(dict.fromkeys(key for found in objects for key in found)) or ["text"]
    asked = (tuple(each.split(".")) for each in map(str, columns.given) if "." in each)
    nested = [path for found in objects for path in _paths(found) if len(path) > 1]
    outer = (item for found in objects for item in found.items())
    if any(plain_name(k) in TEXT_NAMES and isinstance(x, str) for k, x in outer):
        nested = [path for path in nested if columns.asks_for(".".join(path))]
    nested += [path for path in asked if any(_at(found, path) is not None for found in objects)]
    nested = list(dict.fromkeys(nested))

    def row_of(found: dict[str, Any]) -> list[Any]:
        return [*map(found.get, keys), *[_at(found, path) for path in nested]]

    records = ((line, row_of(fields(line, value))) for line, value in values)
    if any(is_chat(cell) for found in objects for cell in row_of(found)):
        records = ((line, list(map(_spoken, row))) for line, row in records)
    return Table(kind, [*keys, *map(".".join, nested)], records)


def is_chat(value: Any) -> bool:
    """Whether `value` is a list of messages. Some may lack words, as a call of a tool does."""
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        return False
    return any(keys <= message.keys() for message in value for keys in _SPEAKER_AND_WORDS)


def _spoken(cell: Any) -> Any:
    """A conversation's contents, a line each. One may be a list of parts, such as images."""
    if cell != [] and not is_chat(cell):
        return cell
    contents = (each.get("content", each.get("value", each.get("text"))) for each in cell)
    parts = (part for each in contents for part in (each if isinstance(each, list) else [each]))
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(str(text) for text in texts if text is not None)


def _paths(found: dict[str, Any], above: Keys = ()) -> Iterator[Keys]:
    for key, value in found.items():
        yield from _paths(value, (*above, key)) if isinstance(value, dict) else [(*above, key)]


def _at(value: Any, path: Keys) -> Any:
    for key in path:
        if isinstance(value, list):
            value = {str(index): each for index, each in enumerate(value)}
        value = value.get(key) if isinstance(value, dict) else None
    return value

"""JSON Lines, and the shapes in which one JSON value holds a table."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...common import UserError
from ...common.progress import note
from .cells import is_prose, plain_name
from .columns import LABEL_NAMES, TEXT_NAMES, Columns
from .documents import parse_document, parse_json
from .lines import split_lines
from .objects import is_chat, object_table
from .table import Table, peek

_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)(?![a-z])", re.I)
_USUAL_LISTS = {"data", "rows", "records", "examples", "instances", "samples", "train", "test"}


def read_json_table(blocks: Iterable[str], name: str, columns: Columns, by_line: bool) -> Table:
    """With `by_line`, an object that starts on the first line is a row, whatever it holds."""
    start, blocks = peek(blocks, 2)
    first, _, rest = "".join(start).replace("\r", "\n").lstrip().partition("\n")
    # The first of several values, unless nothing follows or what does carries on with it.
    is_whole = first.rstrip().endswith(("}", "]")) and rest.lstrip()[:1] not in ",]}"
    if is_whole or not first.startswith(("{", "[")) or (by_line and re.match(r'\{\s*"', first)):
        lines = enumerate(split_lines(blocks, name), 1)
        values = ((line, parse_json(text, name, line)) for line, text in lines)
        return object_table("JSON Lines", values, name, columns)
    value = parse_document(blocks, name)
    known = {*TEXT_NAMES, *LABEL_NAMES, *(plain_name(str(each)) for each in columns.given)}
    value = [value] if _is_row(value, known) else value
    parts = {key: _rows(part, name, known) for key, part in _splits(value, known).items()}
    if others := [x for x in (value if parts else ()) if x not in parts]:
        note(f"{name}: only its splits are read, and not {_listing(others)}.")
    rows = [row for part in parts.values() for row in part] if parts else _rows(value, name, known)
    table = object_table("JSON", enumerate(rows, 1), name, columns)
    return replace(table, splits=[key for key, part in parts.items() for _ in part])


def _is_row(value: Any, known: set[str]) -> bool:
    """Whether an object is itself a row, and not a table with some words about it."""
    if not isinstance(value, dict):
        return False
    strings = {plain_name(key): each for key, each in value.items() if isinstance(each, str)}
    if "text" in strings or any(map(is_chat, value.values())):
        return True
    has_text = any(key in known or is_prose([each]) for key, each in strings.items())
    return has_text and not any(isinstance(value.get(key), list) for key in _USUAL_LISTS)


def _splits(value: Any, known: set[str]) -> dict[str, Any]:
    """The parts of an object such as {"train": ..., "test": ...}, if all its lists are splits."""
    items = value.items() if isinstance(value, dict) else ()
    named = {key: x for key, x in items if isinstance(x, list | dict) and _SPLIT.search(key)}
    others = {key: x for key, x in items if isinstance(x, list | dict) and key not in named}
    return {} if any(_has_rows(x) or plain_name(k) in known for k, x in others.items()) else named


def _rows(value: Any, name: str, known: set[str]) -> list[Any]:
    """The rows that a list or an object holds. `known` are names that a column may have."""
    if isinstance(value, list):
        return value
    lists = {key: each for key, each in value.items() if isinstance(each, list)}
    if lists.keys() >= {"columns", "data"} and all(isinstance(x, list) for x in lists["data"]):
        return [dict(zip(map(str, lists["columns"]), x, strict=False)) for x in lists["data"]]
    if len(lists) == len(value) > 1 and len({len(each) for each in lists.values()}) == 1:
        named = not known.isdisjoint(map(plain_name, lists))
        if named or not any(map(_has_rows, lists.values())):
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if tables := [key for key, each in lists.items() if _has_rows(each)]:
        if len(tables) > 1:
            raise UserError(f"{name} has several tables: {_listing(tables)}. Save one on its own.")
        return lists[tables[0]]
    if value and all(isinstance(each, dict) for each in value.values()):
        inner = list(dict.fromkeys(key for each in value.values() for key in each))
        if known.isdisjoint(map(plain_name, value)) and not all(map(str.isdecimal, inner)):
            return list(value.values())  # rows, by their ids
        return [{column: cells.get(row) for column, cells in value.items()} for row in inner]
    return next(iter(lists.values())) if len(lists) == 1 else [value]


def _has_rows(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, list | dict) for each in value[:1])


def _listing(keys: list[str]) -> str:
    return ", ".join(f'"{key}"' for key in keys)[:200]

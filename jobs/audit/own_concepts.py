"""Reading the user's own concepts: named strings and regular expressions."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import re2

from ...common import UserError
from ...common.files import PathLike
from ...text.files.columns import Columns
from ...text.files.formats import PLAIN_TEXT, format_by_name, open_table
from ...text.files.paths import as_path
from ...text.files.table import filled
from ...text.normalisation import normalise
from .cues import compile_regex

COLUMNS = ("name", "string", "regex")
MOST_CONCEPTS = 1000


def read_concepts(file: PathLike, encoding: str | None = None) -> pa.Table:
    """Rows of `_cues`. A concept is all the rows of one name, and occurs where any of them does."""
    concepts: dict[str, dict[str, list[str]]] = {}
    format = "text" if format_by_name(Path(file)) == "text" else None
    rows = named_rows(as_path(file), COLUMNS, _require_header, encoding, format)
    for where, name, string, regex in rows:
        if not (string or regex):
            raise UserError(f'{where}: "{name}" has neither a string nor a regex.')
        concept = concepts.setdefault(name or string or regex, {"strings": [], "regexes": []})
        concept["strings"] += [string] if string else []
        concept["regexes"] += [checked_regex(regex, where)] if regex else []
    if not 0 < len(concepts) <= MOST_CONCEPTS:
        raise UserError(f"{file} holds {len(concepts):,} concepts. Give 1 to {MOST_CONCEPTS:,}.")
    return pa.Table.from_pylist(
        [
            {"cue_id": -number, "name": name, **concept}
            for number, (name, concept) in enumerate(concepts.items(), 1)
        ]
    )


def _require_header(path: Path, names: set[str]) -> None:
    if not {"string", "regex"} & names:
        raise UserError(
            f'{path} needs a header with "name", and "string" or "regex". '
            "Or give a .txt file with a string on each line."
        )


def named_rows(
    path: Path,
    columns: tuple[str, ...],
    require_header: Callable[[Path, set[str]], None],
    encoding: str | None,
    format: str | None = None,
) -> Iterator[tuple[str, ...]]:
    """Where each row is, and its cells in the order of `columns`. Plain text has a "string"."""
    with open_table(path, Columns(columns), format, encoding) as table:
        names = ["string"] if table.kind == PLAIN_TEXT else table.names or []
        names = [name.strip().casefold() for name in names]
        require_header(path, set(names))
        for line, cells in table.records:
            where = f"{path}, line {line}"
            if filled(cells[len(names) :]):
                raise UserError(f"{where}: more cells than columns. Quote a cell that has a comma.")
            wanted = list(map(dict(zip(names, cells, strict=False)).get, columns))
            if any(isinstance(cell, list | dict) for cell in wanted):
                raise UserError(f"{where}: expected text. Give each string a row of its own.")
            if filled(wanted):
                yield where, *(normalise("".join(filled([cell]))) for cell in wanted)


def checked_regex(regex: str, where: str) -> str:
    try:
        compiled = compile_regex(regex)
    except re2.error as error:
        raise UserError(
            f"{where}: not a regular expression of RE2 ({error.args[0].decode(errors='replace')}), "
            "which has no look-around or back-references."
        ) from error
    if compiled.fullmatch(""):
        raise UserError(f"{where}: the regex matches the empty string. Make it need a character.")
    return regex

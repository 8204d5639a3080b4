"""Reading files of test items, whose format is recognised from their content."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ...common import UserError
from ...common.files import PathLike
from ...common.options import listed
from ...common.progress import note
from ..files.columns import Columns, choose_layout
from ..files.compression import SUFFIX
from ..files.documents import read_json
from ..files.formats import format_by_name, is_binary_table, open_table
from ..files.lines import read_blocks, read_lines
from ..files.paths import STANDARD_INPUT, as_path, find_files
from ..files.table import Record, Table, filled, peek
from ..flags import PairFlags
from ..normalisation import normalise
from ..preview import quoted
from . import agreement
from .item import Item, join_regions
from .nonce import with_nonce_items
from .syntaxgym import syntaxgym_items
from .tables import BY_FIRST_ROW, BY_HEADER, Reader, Row, own_pairs, usual_names
from .treebank import treebank_items

Suites = PathLike | Sequence[PathLike]
"""Files, folders, or "agreement" for the generated tasks."""

MOST_TITLES = 10  # rows above a table

_ENDING = re.compile(
    rf"(\.(txt|[ct]sv|tab|gold|jsonl?|ndjson|parquet|arrow|xlsx|ptb|mrg))?({SUFFIX})?$", re.I
)
_ALIGNED = re.compile(rf"\.(text|eval|gold)(?=({SUFFIX})?$)")


class Unrecognised(UserError):
    """The file is of no known kind."""


def read_suites(
    suites: Suites,
    limit: int | None = None,
    nonce: int = 0,
    seed: int = 0,
    options: PairFlags | None = None,
) -> Iterator[Item]:
    """Read up to `limit` items for each condition of each file.

    Each tagged item is followed by `nonce` copies that have random content words.
    """
    tagged, options = False, options or {}
    if (options.get("good_column") is None) != (options.get("bad_column") is None):
        raise UserError("Give both --good-column and --bad-column, or neither.")
    for index, items in enumerate(_files(listed(suites), seed, options)):
        kept = list(_first(items, limit))
        if index == 0:
            variants = islice(kept[0].variants.items(), 2)
            shown = (f"{name} {quoted(join_regions(regions)[0])}" for name, regions in variants)
            note(f"First item: {', '.join(shown)}")
        tagged |= (tags := bool(kept[0].tags))
        yield from with_nonce_items(kept, nonce, seed) if nonce and tags else kept
    if nonce and not tagged:
        raise UserError("--nonce needs tagged sentences: Penn-style trees, or Giulianelli's files.")


def _files(suites: Sequence[PathLike], seed: int, options: PairFlags) -> Iterator[list[Item]]:
    seen = set[Path]()
    for given in map(as_path, suites):
        if given == STANDARD_INPUT:
            raise UserError("Test items cannot come from standard input. Give a file.")
        if str(given) == agreement.NAME and not given.exists():
            yield list(agreement.agreement_items(seed))
            continue
        for path in map(_main_file, find_files([given])):
            if path.resolve() in seen:
                continue
            try:
                items = list(_read(path, options))
            except Unrecognised:
                if not given.is_dir():
                    raise
                note(f"{path}: left out, as it holds no test items of a known kind.")
                continue
            if not items:
                raise UserError(f"{path} holds no test items.")
            seen.add(path.resolve())
            yield items
        if given.is_dir() and not any(path.is_relative_to(given.resolve()) for path in seen):
            raise UserError(f"The folder {given} holds no test items.")


def _main_file(path: Path) -> Path:
    """The file to read for `path`.

    Gulordava's and Linzen's sets are several line-aligned files, read through the .tab or .gold.
    """
    others = (path.with_name(_ALIGNED.sub(ending, path.name)) for ending in (".tab", ".gold"))
    return next((other for other in others if other.is_file()), path)


def _read(path: Path, options: PairFlags) -> Iterator[Item]:
    suite, encoding = _ENDING.sub("", path.name, count=1), options.get("encoding")
    binary = is_binary_table(path)
    start = "" if binary else next(read_blocks(path, encoding), "").lstrip()
    if re.match(r"\(\s*[\w-]*\s*\(", start):
        return treebank_items(read_lines(path, encoding), suite, str(path))
    if start.startswith("{") and re.search(r'"(region_meta|predictions|conditions)"\s*:', start):
        return syntaxgym_items(read_json(path, encoding), suite, str(path))
    if binary or re.match(r"(\[\s*)?\{", start):
        return _table(path, suite, None if binary else "json", options)
    return _table(path, suite, "csv" if format_by_name(path) == "csv" else "tsv", options)


def _table(path: Path, suite: str, format: str | None, options: PairFlags) -> Iterator[Item]:
    columns = Columns.from_options(options.get("good_column"), options.get("bad_column"))
    encoding = options.get("encoding")
    with open_table(path, columns, format, encoding) as table:
        records: Iterator[Record] = (each for each in table.records if filled(each[1]))
        head, records = peek(records)
        if columns.given:
            names = _chosen_names(table, head, columns, path)
            yield from own_pairs((_row(path, names, encoding, *each) for each in records), suite)
            return
        if table.names is not None:  # a guess: a headerless file's first item may look like one
            records = chain([(head[0][0] - 1 if head else 1, table.names)], records)
        for line, cells in islice(records, MOST_TITLES):
            if found := _recognise(_texts(cells)):
                read, names, is_header = found
                rest = records if is_header else chain([(line, cells)], records)
                yield from read((_row(path, names, encoding, *each) for each in rest), suite)
                return
    raise Unrecognised(
        f"{path} holds no test items of a known kind. Give a table with the columns good and bad, "
        "or name its columns with --good-column and --bad-column. Or give Penn-style trees, or a "
        "BLiMP, SyntaxGym, Lakretz, Gulordava, Linzen or Giulianelli file."
    )


def _chosen_names(table: Table, head: list[Record], columns: Columns, path: Path) -> list[str]:
    """The table's column names, with those that the user chose as good and bad."""
    layout = choose_layout(str(path), table.names, [cells for _, cells in head], columns)
    if layout.text[0] == layout.label:
        raise UserError("--good-column and --bad-column must be different columns.")
    chosen = {layout.text[0]: "good", layout.label: "bad"}
    names = enumerate(usual_names(_texts(table.names or [""] * layout.width)))
    return [chosen.get(i, "" if name in chosen.values() else name) for i, name in names]


def _recognise(cells: list[str]) -> tuple[Reader, list[str], bool] | None:
    """From a first row: the reader to use, the column names, and whether the row is a header."""
    names = usual_names(cells)
    for needed, read in BY_HEADER:
        if needed <= set(names):
            return read, names, True
    for pattern, columns, read in BY_FIRST_ROW:
        if re.fullmatch(pattern, "\t".join(cells).rstrip()):
            return read, columns.split(), False
    return None


def _row(path: Path, names: list[str], encoding: str | None, line: int, cells: list[Any]) -> Row:
    row = Row(path, line, dict(zip(names, _texts(cells), strict=False)), encoding)
    if filled(cells[len(names) :]):
        raise row.refusal(f"it has more than {len(names)} cells. Quote a text that holds a comma")
    return row


def _texts(cells: list[Any]) -> list[str]:
    return ["" if cell is None else normalise(str(cell)) for cell in cells]


def _first(items: Iterable[Item], limit: int | None) -> Iterator[Item]:
    counts = Counter[tuple[str, str]]()
    for item in items:
        counts[item.suite, item.condition] += 1
        if limit is None or counts[item.suite, item.condition] <= limit:
            yield item

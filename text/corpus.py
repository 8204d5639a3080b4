"""A corpus as a stream of normalised rows."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..common import UserError
from ..common.errors import first_line
from ..common.files import PathLike
from ..common.options import comma_listed, listed
from ..common.progress import note
from ..common.user_code import Preprocess, load_preprocess
from .files.cells import plain_label
from .files.columns import Columns, choose_layout
from .files.formats import PLAIN_TEXT, format_by_name, open_table
from .files.paths import STANDARD_INPUT, find_files
from .files.table import filled, peek
from .normalisation import normalise
from .parallel_corpus import read_parallel

Corpus = PathLike | Iterable[PathLike]
"""A file, a folder or "-" for standard input; a list of them; or an iterable of texts."""


IN_PYTHON = "<python>"  # the source of texts that come from no file


class Row(NamedTuple):
    text: str  # empty if the row has none
    label: str | None
    key: str | None
    source: str
    line: int
    target: str | None = None
    split: str | None = None


def read_corpus(
    corpus: Corpus,
    columns: Columns,
    format: str | None = None,
    limit: int | None = None,
    preprocess: Preprocess | None = None,
    splits: str | Sequence[str] | None = None,
) -> Iterator[Row]:
    """Read rows, including empty and duplicate ones, until `limit` distinct texts have been read.

    `splits` names the split of each of the corpus's paths, as a list or separated by commas.
    """
    if splits is None:
        return first_rows(_read_rows(corpus, columns, format), limit, preprocess)
    names = list(map(normalise, comma_listed(splits)))
    paths = listed(corpus)
    if columns.split is not None:
        raise UserError("Give --splits or --split-column, not both.")
    if len(names) != len(paths) or not all(names):
        raise UserError(f"--splits needs a name for each CORPUS, and there are {len(paths):,}.")
    rows = (
        row._replace(split=name)
        for path, name in zip(paths, names, strict=True)
        for row in _read_rows(path, columns, format)
    )
    return first_rows(rows, limit, preprocess)


def rows_with_targets(corpus: Corpus, targets: PathLike) -> Iterator[Row]:
    """A translator's corpus: source sentences, each with its reference translation."""
    files = listed(corpus)
    if len(files) != 1:
        raise UserError("With --targets, the corpus is one file with a sentence on each line.")
    for line, (text, target) in enumerate(read_parallel(files[0], targets), 1):
        yield Row(text, None, None, normalise(str(files[0])), line, target or None)


def first_rows(
    rows: Iterable[Row], limit: int | None, preprocess: Preprocess | None
) -> Iterator[Row]:
    """The rows with their texts cleaned and normalised, up to `limit` distinct texts."""
    clean = load_preprocess(preprocess)
    distinct: set[int] = set()
    for row in rows:
        cleaned = _clean(row, clean) if clean and row.text.strip() else row.text
        yield (row := row._replace(text=normalise(cleaned)))
        if limit is not None and row.text:
            distinct.add(hash(row.text))
            if len(distinct) == limit:
                return


def clean_text(text: str, preprocess: Preprocess | None) -> str:
    """Preprocess and normalise one text, as is done to the texts of a corpus."""
    [row] = first_rows([Row(text, None, None, "The text", 1)], None, preprocess)
    return row.text


def _clean(row: Row, clean: Callable[[str], str]) -> str:
    where = f"{row.source}, line {row.line}: --preprocess"
    try:
        text = clean(row.text)
    except Exception as error:  # the user's code may raise anything
        raise UserError(f"{where} raised {type(error).__name__}: {first_line(error)}") from error
    if not isinstance(text, str):
        raise UserError(
            f'{where} returned {type(text).__name__}. Return text, or "" to skip a row.'
        )
    return text


def _read_rows(corpus: Corpus, columns: Columns, format: str | None) -> Iterator[Row]:
    items = [Path(corpus)] if isinstance(corpus, str | os.PathLike) else corpus
    head, items = peek(items)
    if head and (all(map(_names_a_file, head)) or any(map(_is_corpus_file, head))):
        for path in find_files(items):
            yield from _read_file(path, columns, format)
        return
    for number, text in enumerate(items, 1):
        if not isinstance(text, str):
            raise UserError(f"Item {number} of the corpus is a {type(text).__name__}, not a text.")
        yield Row(text, None, None, IN_PYTHON, number)


def _names_a_file(item: object) -> bool:
    """Whether an item of a list could be a path, and not a text."""
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if " " not in item and format_by_name(Path(item)):
        return True
    return os.path.isfile(item) or ("/" in item and os.path.isdir(item))  # noqa: PTH112, PTH113


def _is_corpus_file(item: object) -> bool:
    """Whether `item` names an existing corpus file.

    If any item of a list does, all are taken as paths, so that a mistyped path is an error.
    """
    return isinstance(item, str) and bool(format_by_name(Path(item))) and os.path.isfile(item)  # noqa: PTH113


def _read_file(path: Path, columns: Columns, format: str | None) -> Iterator[Row]:
    source = "<stdin>" if path == STANDARD_INPUT else normalise(str(path))
    with open_table(path, columns, format) as table:
        head, records = peek(table.records)
        layout = choose_layout(source, table.names, [cells for _, cells in head], columns)
        taken = "one text a line" if table.kind == PLAIN_TEXT else layout.describe(table.names)
        note(f"{source}: {table.kind}, {taken}")

        def cell(cells: list[Any], index: int | None, line: int) -> str:
            value = cells[index] if index is not None and index < len(cells) else None
            if isinstance(value, list | dict):
                raise UserError(f"{source}, line {line}: expected text, not a list or an object.")
            if isinstance(value, bytes):
                value = value.decode("utf-8", "replace")
            return "" if value is None or value != value else str(value)  # NaN

        for line, cells in records:
            too_few = not table.names and len(cells) < layout.width and filled(cells)
            if too_few or filled(cells[layout.width :]):
                raise UserError(
                    f"{source}, line {line}: {len(cells)} cells, where the file has {layout.width} "
                    "columns. Quote the text, or give --format text if each line is one text."
                )
            text = " ".join(filled(cell(cells, index, line) for index in layout.text))
            others = layout.label, layout.key, layout.split
            label, key, split = (normalise(cell(cells, i, line)) or None for i in others)
            yield Row(text, label and plain_label(label), key, source, line, split=split)

"""A corpus as a stream of normalised rows."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ..common import UserError
from ..common.errors import first_line
from ..common.files import PathLike
from ..common.options import comma_listed, listed
from ..common.progress import note
from ..common.user_code import Preprocess, load_preprocess
from .class_files import may_be_plain, pair_class_files, read_documents, with_classes
from .files.columns import Columns, choose_layout
from .files.formats import PLAIN_TEXT, format_by_name, open_table
from .files.paths import STANDARD_INPUT, as_path, find_files, is_address
from .files.table import peek
from .normalisation import normalise
from .parallel_corpus import read_parallel
from .preview import previewed
from .rows import Row, table_rows

Corpus = PathLike | Iterable[PathLike]
"""A file, a folder or "-" for standard input; a list of them; or an iterable of texts."""

IN_PYTHON = "<python>"  # the source of texts that come from no file
MOST_DESCRIBED = 10  # files of one layout


def corpus_rows(corpus: Corpus, options: Mapping[str, Any]) -> Iterator[Row]:
    """Read a corpus as a command's options say. Any that it does not have count as None."""
    get = options.get
    columns = Columns.from_options(*(get(f"{x}_column") for x in ("text", "label", "id", "split")))
    if get("targets") is None:
        names = "format", "limit", "preprocess", "splits", "encoding", "label_file"
        return read_corpus(corpus, columns, **{name: get(name) for name in names})
    if get("splits") is not None:
        raise UserError("With --targets, the corpus is one file. Leave out --splits.")
    rows = _rows_with_targets(corpus, options["targets"], get("encoding"))
    if get("label_file") is not None:
        rows = with_classes(rows, as_path(options["label_file"]), get("encoding"))
    return previewed(_first_rows(rows, get("limit"), get("preprocess")), is_settled=True)


def read_corpus(
    corpus: Corpus,
    columns: Columns,
    format: str | None = None,
    limit: int | None = None,
    preprocess: Preprocess | None = None,
    splits: str | Sequence[str] | None = None,
    encoding: str | None = None,
    label_file: PathLike | None = None,
) -> Iterator[Row]:
    """Read rows, including empty and duplicate ones, until `limit` distinct texts have been read.

    `splits` names the split of each of the corpus's paths, as a list or separated by commas.
    """
    if splits is None:
        rows = _read_rows(corpus, columns, format, encoding)
    else:
        names, paths = list(map(normalise, comma_listed(splits))), listed(corpus)
        if columns.split is not None:
            raise UserError("Give --splits or --split-column, not both.")
        if len(names) != len(paths) or not all(names):
            raise UserError(f"--splits needs a name for each CORPUS, and there are {len(paths):,}.")
        rows = (
            row._replace(split=name)
            for path, name in zip(paths, names, strict=True)
            for row in _read_rows(path, columns, format, encoding)
        )
    if label_file is not None:
        if columns.label is not None:
            raise UserError("Give --label-file or --label-column, not both.")
        rows = with_classes(rows, as_path(label_file), encoding)
    return previewed(_first_rows(rows, limit, preprocess), is_settled=bool(format or columns.text))


def _rows_with_targets(corpus: Corpus, targets: PathLike, encoding: str | None) -> Iterator[Row]:
    """A translator's corpus: source sentences, each with its reference translation."""
    files = listed(corpus)
    if len(files) != 1:
        raise UserError("With --targets, the corpus is one file with a sentence on each line.")
    for line, (text, target) in enumerate(read_parallel(files[0], targets, encoding), 1):
        yield Row(text, None, None, normalise(str(files[0])), line, target or None)


def _first_rows(
    rows: Iterable[Row], limit: int | None, preprocess: Preprocess | None
) -> Iterator[Row]:
    """The rows with their texts cleaned and normalised, up to `limit` distinct texts."""
    clean = load_preprocess(preprocess)
    distinct: set[int] = set()
    for row in rows:
        text = normalise(_clean(row, clean) if clean and row.text.strip() else row.text)
        yield row if text == row.text else Row(text, *row[1:])
        if limit is not None and text:
            distinct.add(hash(text))
            if len(distinct) == limit:
                return


def clean_text(text: str, preprocess: Preprocess | None) -> str:
    """Preprocess and normalise one text, as is done to the texts of a corpus."""
    [row] = _first_rows([Row(text, None, None, "The text", 1)], None, preprocess)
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


def _read_rows(
    corpus: Corpus, columns: Columns, format: str | None, encoding: str | None
) -> Iterator[Row]:
    is_one = isinstance(corpus, str) or _is_path(corpus)
    items: Iterable[Any] = map(as_path, listed(corpus)) if is_one else cast(Any, corpus)
    head, items = peek(items)
    if head and (all(map(_names_a_file, head)) or any(map(_is_corpus_file, head))):
        yield from _read_files(list(items), columns, format, encoding)
        return
    for number, text in enumerate(items, 1):
        if not isinstance(text, str):
            raise UserError(f"Item {number} of the corpus is a {type(text).__name__}, not a text.")
        yield Row(text, None, None, IN_PYTHON, number)


def _is_path(item: object) -> bool:
    return isinstance(item, os.PathLike) or hasattr(item, "storage_options")  # an address has them


def _names_a_file(item: object) -> bool:
    """Whether an item of a list could be a path, and not a text. A web address may be a text."""
    if not isinstance(item, str):
        return _is_path(item)
    is_stored = is_address(item) and not item.lower().startswith(("http", "ftp"))
    if " " not in item and (is_stored or format_by_name(Path(item))):
        return True
    return os.path.isfile(item) or ("/" in item and os.path.isdir(item))  # noqa: PTH112, PTH113


def _is_corpus_file(item: object) -> bool:
    """Whether `item` names an existing corpus file.

    If any item of a list does, all are taken as paths, so that a mistyped path is an error.
    """
    return isinstance(item, str) and bool(format_by_name(Path(item))) and os.path.isfile(item)  # noqa: PTH113


def _read_files(
    paths: list[PathLike], columns: Columns, format: str | None, encoding: str | None
) -> Iterator[Row]:
    files = find_files(paths)
    if format == "documents":
        if columns.given:
            raise UserError("With --format documents there are no columns. Leave out their flags.")
        yield from read_documents(files, encoding)
        return
    pairs = [(path, None) for path in files] if format else pair_class_files(files)
    folders = Counter(path.parent for path, classes in pairs if may_be_plain(path) and not classes)
    if not format and len(folders) > 1 and len(files) > len(paths):
        note(
            "Each line is read as a text. If each file is one text, and its folder is its class, "
            "give --format documents."
        )
    described = Counter[str]()
    for path, classes in pairs:
        source = "<stdin>" if path == STANDARD_INPUT else normalise(str(path))
        with open_table(path, columns, "text" if classes else format, encoding) as table:
            head, records = peek(table.records)
            layout = choose_layout(source, table.names, [cells for _, cells in head], columns)
            taken = "one text a line" if table.kind == PLAIN_TEXT else layout.describe(table.names)
            taken += f", classes from {classes}" if classes else ""
            described[taken] += 1
            if described[taken] <= MOST_DESCRIBED:
                note(f"{source}: {table.kind}, {taken}")
            rows = table_rows(replace(table, records=records), layout, source)
            yield from with_classes(rows, classes, encoding) if classes else rows

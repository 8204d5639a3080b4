"""Recognising a file's format and reading it as a table."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Literal

from .arrow_tables import ARROW_FILE, ARROW_STREAM, PARQUET, arrow_rows
from .cells import plain_name
from .columns import LABEL_NAMES, TEXT_NAMES, Columns
from .compression import SUFFIX
from .conllu import WORD_LINE, read_conllu
from .delimited_tables import read_delimited, read_tab_separated
from .headers import find_table
from .json_tables import read_json_table
from .lines import ZIP, decode, open_bytes, seekable, split_lines
from .objects import object_table
from .table import HEAD, Table, peek
from .workbook import workbook_records

TableFormat = Literal[
    "text", "csv", "tsv", "jsonl", "parquet", "unquoted-tsv", "class-first", "fasttext", "conllu"
]
SUFFIXES = {
    ".txt": "text",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".conllu": "conllu",
    ".parquet": "parquet",
    **dict.fromkeys((".xlsx", ".arrow", ".feather"), "csv"),  # if the content is not what they say
}
PLAIN_TEXT = "plain text"

_BINARY = {PARQUET: "Parquet", ARROW_FILE: "Arrow", ARROW_STREAM: "Arrow", ZIP: "Excel"}
_JSON_DOCUMENT = re.compile(r'\s*(\[\s*([{"]|\[\s*"|\]\s*$)|\{\s*\n\s*")')
_TEXT_IN_HEADER = re.compile(r'([\w "]{0,30}[,;\t])* ?"?text"?([,;\t][\w "]{0,30})*\s*', re.I)
_CLASS_FIRST = re.compile(r'("\d+",|\d+,"|\d+,[^\s\d]|\d+\t)')
_FASTTEXT_CLASS = re.compile(r"(?<!\S)__label__([^\s,]+),?")


def is_binary_table(path: Path) -> bool:
    with open_bytes(path) as stream:
        return _binary_kind(stream) is not None


def _binary_kind(stream: io.BufferedReader) -> str | None:
    return next((kind for start, kind in _BINARY.items() if stream.peek(8).startswith(start)), None)


def format_by_name(path: Path) -> str | None:
    return SUFFIXES.get(Path(re.sub(f"{SUFFIX}$", "", path.name.lower())).suffix)


@contextmanager
def open_table(
    path: Path, columns: Columns, format: str | None, encoding: str | None = None
) -> Iterator[Table]:
    """Stream a file as a table. Without `format`, its suffix decides, or else its content."""
    name, named = str(path), format_by_name(path)
    with open_bytes(path) as stream:
        kind = _binary_kind(stream) or ("Parquet" if (format or named) == "parquet" else None)
        if kind is None:
            first, blocks = peek(decode(stream, name, encoding), 1)
            format = format or _recognise("".join(first), named, columns)
            yield _text_table(blocks, name, columns, format)
            return
        with seekable(stream) as file:
            if kind == "Excel":
                yield find_table(kind, workbook_records(file, name), name, columns)
            else:
                rows = enumerate(arrow_rows(kind, file, name, columns), 1)
                yield object_table(kind, rows, name, columns)


def _text_table(blocks: Iterable[str], name: str, columns: Columns, format: str) -> Table:
    lines = split_lines(blocks, name)
    match format:
        case "json" | "jsonl":
            return read_json_table(blocks, name, columns, format == "jsonl" or columns.lists)
        case "csv" | "tsv":
            return read_delimited(lines, name, columns, "\t" if format == "tsv" else ",")
        case "unquoted-tsv":
            return read_tab_separated(lines, name, columns)
        case "conllu":
            return read_conllu(lines, name, columns)
        case "fasttext":
            return Table("fastText", ["label", "text"], enumerate(map(_fasttext, lines), 1))
        case "class-first":
            cells = ([*line.split(maxsplit=1), "", ""][:2] for line in lines)
            return Table("a class and a text a line", ["label", "text"], enumerate(cells, 1))
    return Table(PLAIN_TEXT, None, enumerate(([line] for line in lines), 1))


def _fasttext(line: str) -> list[str]:
    parts = _FASTTEXT_CLASS.split(line)
    return [" ".join(parts[1::2]), "".join(parts[::2])]


def _recognise(start: str, named: str | None, columns: Columns) -> str:
    """The format of a file that starts so. A .txt file is plain text, unless it cannot be."""
    lines = [line for line in islice(io.StringIO(start, newline=""), HEAD) if line.strip()]
    if named not in (None, "text") or not lines:
        return named or "text"
    words = [line for line in lines if not line.startswith("#")]
    if words and all(map(WORD_LINE.match, words)) and re.search(r"(?m)^(#|\r?\n)|\t_\t", start):
        return "conllu"
    if all(re.match(r'\s*\{\s*"', line) for line in lines):
        return "json"
    if sum(bool(_FASTTEXT_CLASS.search(line)) for line in lines) > len(lines) / 2:
        return "fasttext"
    if (not named or columns.given) and _JSON_DOCUMENT.match(start):
        return "json"
    tabs = Counter(line.count("\t") for line in lines if "\t" in line.strip())
    if max(tabs.values(), default=0) > len(lines) / 2:
        return "tsv"
    header = {plain_name(cell.strip('"')) for cell in re.split("[,;|]", lines[0].strip())}
    if columns.given or (header & set(TEXT_NAMES) and header & set(LABEL_NAMES)):
        return "csv"
    if not named and (_TEXT_IN_HEADER.fullmatch(lines[0]) or all(map(_CLASS_FIRST.match, lines))):
        return "csv"
    return "text"

"""Recognising a file's format and reading it as a table."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...common import UserError
from ...common.errors import first_line
from .columns import Columns
from .compression import SUFFIX, check_expansion
from .delimited_tables import read_delimited
from .documents import parse_document, parse_json
from .headers import find_table
from .lines import ZIP, decode_pieces, is_too_long, open_bytes, seekable, whole_lines
from .table import Record, Table, peek
from .workbook import workbook_records

SUFFIXES = {
    ".txt": "text",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "csv",  # used only if the content turns out not to be a workbook
}
PLAIN_TEXT = "plain text"
PARQUET = b"PAR1"  # how such a file starts

_JSON_ARRAY = re.compile(r'\s*\[\s*([{"]|\]\s*$)')
_TEXT_IN_HEADER = re.compile(r'([\w "]{0,30}[,;\t])* ?"?text"?([,;\t][\w "]{0,30})*\s*', re.I)
_CLASS_FIRST = re.compile(r'("\d+",|\d+,"|\d+,[^\s\d]|\d+\t)')


def is_binary_table(path: Path) -> bool:
    with open_bytes(path) as stream:
        return stream.peek(4).startswith((PARQUET, ZIP))


def format_by_name(path: Path) -> str | None:
    return SUFFIXES.get(Path(re.sub(f"{SUFFIX}$", "", path.name.lower())).suffix)


@contextmanager
def open_table(
    path: Path, columns: Columns, format: str | None, lists: bool = False
) -> Iterator[Table]:
    """Stream a file as a table. Without `format`, its suffix decides, or else its content."""
    if format is not None and format not in SUFFIXES.values():
        raise UserError(f'No format is called "{format}". Use text, csv, tsv, jsonl or parquet.')
    name = str(path)
    if format is None and not (columns.given and format_by_name(path) == "text"):
        format = format_by_name(path)
    with open_bytes(path) as stream:
        if format == "parquet" or stream.peek(4).startswith(PARQUET):
            with seekable(stream) as file:
                yield Table("Parquet", *_named(_parquet_rows(file, name, lists), name))
        elif stream.peek(4).startswith(ZIP):
            with seekable(stream) as file:
                yield find_table("Excel", workbook_records(file, name), name, columns)
        else:
            yield _text_table(decode_pieces(stream, name), name, columns, format)


def _text_table(pieces: Iterable[str], name: str, columns: Columns, format: str | None) -> Table:
    sample, pieces = peek(pieces, last=is_too_long)
    format = format or _format_by_content(sample, columns)
    if format == "jsonl" and _JSON_ARRAY.match("".join(sample)):  # which may be all on one line
        return Table("JSON", *_named(enumerate(parse_document(pieces, name), 1), name))
    lines = whole_lines(pieces, name)
    if format == "text":
        return Table(PLAIN_TEXT, None, enumerate(([line] for line in lines), 1))
    if format == "jsonl":
        values = ((line, parse_json(text, name, line)) for line, text in enumerate(lines, 1))
        return Table("JSON Lines", *_named(values, name))
    return read_delimited(lines, name, columns, "\t" if format == "tsv" else ",")


def _format_by_content(sample: list[str], columns: Columns) -> str:
    lines = [line for line in sample if line.strip()]
    if not lines:
        return "text"
    if all(re.match(r'\s*\{\s*"', line) for line in lines) or _JSON_ARRAY.match("".join(lines)):
        return "jsonl"
    if columns.given or _TEXT_IN_HEADER.fullmatch(lines[0]) or all(map(_CLASS_FIRST.match, lines)):
        return "csv"
    return "text"


def _named(values: Iterable[tuple[int, Any]], name: str) -> tuple[list[str], Iterator[Record]]:
    """Turn JSON values into column names and records.

    The columns are the keys of the first objects. A plain string goes into the column "text".
    """

    def fields(line: int, value: Any) -> dict[str, Any]:
        if isinstance(value, str):
            return {"text": value}
        if value is None or isinstance(value, dict):
            return value or {}
        raise UserError(f"{name}, line {line}: expected an object or a string.")

    head, objects = peek((line, fields(line, value)) for line, value in values)
    names = list(dict.fromkeys(key for _, found in head for key in found)) or ["text"]
    return names, ((line, [found.get(key) for key in names]) for line, found in objects)


def _parquet_rows(
    source: IO[bytes], name: str, lists: bool
) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        file = pq.ParquetFile(source)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(source.seek(0, io.SEEK_END), sum(g.total_byte_size for g in groups), name)
        # A nested column, which may be large, is read only for `lists`. Else its cells are [].
        nested: dict[str, Any] = {
            each.name: []
            for each in file.schema_arrow
            if pa.types.is_nested(each.type) and not lists
        }
        names = file.schema_arrow.names
        batches = file.iter_batches(256, columns=[n for n in names if n not in nested])
        blank: dict[str, Any] = dict.fromkeys(names) | nested
        yield from enumerate((blank | row for batch in batches for row in batch.to_pylist()), 1)
    except pa.ArrowException as error:
        raise UserError(f"{name} is not a whole Parquet file: {first_line(error)}") from error

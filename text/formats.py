"""Recognising a file's format and reading it as a table."""

import io
import json
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..common import UserError
from ..common.errors import first_line
from .columns import Columns
from .delimited import read_delimited
from .sources import decode_lines, open_bytes
from .table import Record, Table, peek

SUFFIXES = {
    ".txt": "text",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
}
PLAIN_TEXT = "plain text"

_JSON_ARRAY = re.compile(r'\s*\[\s*([{"]|\]\s*$)')
_TEXT_IN_HEADER = re.compile(r'([\w "]{0,30}[,;\t])* ?"?text"?([,;\t][\w "]{0,30})*\s*', re.I)
_CLASS_FIRST = re.compile(r'("\d+",|\d+,"|\d+,[^\s\d]|\d+\t)')


def format_by_name(path: Path) -> str | None:
    return SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix)


@contextmanager
def open_table(path: Path, columns: Columns, format: str | None) -> Iterator[Table]:
    """Stream a file. Its format is the one given, else its name's, else what it looks like."""
    if format is not None and format not in SUFFIXES.values():
        raise UserError(f'No format is called "{format}". Use text, csv, tsv, jsonl or parquet.')
    name = str(path)
    if format is None and not (columns.given and format_by_name(path) == "text"):
        format = format_by_name(path)
    with open_bytes(path) as stream:
        if format == "parquet" or stream.peek(4).startswith(b"PAR1"):
            yield Table("Parquet", *_named(_parquet_rows(stream, name), name))
            return
        sample, lines = peek(decode_lines(stream, name))
        format = format or _format_by_content(sample, columns)
        if format == "text":
            yield Table(PLAIN_TEXT, None, enumerate(([line] for line in lines), 1))
        elif format != "jsonl":
            yield read_delimited(lines, name, columns, "\t" if format == "tsv" else ",")
        elif _JSON_ARRAY.match("".join(sample)):
            yield Table("JSON", *_named(enumerate(_parse("".join(lines), name, 1), 1), name))
        else:
            values = ((line, _parse(text, name, line)) for line, text in enumerate(lines, 1))
            yield Table("JSON Lines", *_named(values, name))


def _format_by_content(sample: list[str], columns: Columns) -> str:
    lines = [line for line in sample if line.strip()]
    if not lines:
        return "text"
    if all(re.match(r'\s*\{\s*"', line) for line in lines) or _JSON_ARRAY.match("".join(lines)):
        return "jsonl"
    if columns.given or _TEXT_IN_HEADER.fullmatch(lines[0]) or all(map(_CLASS_FIRST.match, lines)):
        return "csv"
    return "text"


def _parse(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text.rstrip()) if text.strip() else None
    except json.JSONDecodeError as error:
        where = f"{name}, line {line + error.lineno - 1}"
        raise UserError(f"{where}: not valid JSON ({error.msg}).") from error


def _named(values: Iterable[tuple[int, Any]], name: str) -> tuple[list[str], Iterator[Record]]:
    """Objects as records, with the first objects' keys as columns. A string is its own text."""

    def fields(line: int, value: Any) -> dict[str, Any]:
        if isinstance(value, str):
            return {"text": value}
        if value is None or isinstance(value, dict):
            return value or {}
        raise UserError(f"{name}, line {line}: expected an object or a string.")

    head, objects = peek((line, fields(line, value)) for line, value in values)
    names = list(dict.fromkeys(key for _, found in head for key in found)) or ["text"]
    return names, ((line, [found.get(key) for key in names]) for line, found in objects)


def _parquet_rows(stream: io.BufferedReader, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    with tempfile.TemporaryFile() as copy:
        source: Any = stream
        if not (isinstance(stream.raw, io.FileIO) and stream.seekable()):  # a pipe, or gzip
            shutil.copyfileobj(stream, copy)
            source = copy
        try:
            file = pq.ParquetFile(source)
            # A nested column, which may be large, is not read. An empty list stands for its cells.
            nested: dict[str, Any] = {
                each.name: [] for each in file.schema_arrow if pa.types.is_nested(each.type)
            }
            names = file.schema_arrow.names
            batches = file.iter_batches(4096, columns=[n for n in names if n not in nested])
            blank: dict[str, Any] = dict.fromkeys(names) | nested
            yield from enumerate((blank | row for batch in batches for row in batch.to_pylist()), 1)
        except pa.ArrowException as error:
            raise UserError(f"{name} is not a whole Parquet file: {first_line(error)}") from error

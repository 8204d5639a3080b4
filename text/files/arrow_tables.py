"""Parquet and Arrow files, as objects."""

import io
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...common import UserError
from ...common.errors import first_line
from .columns import Columns, may_be_text
from .compression import check_expansion
from .table import HEAD, filled

PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1\0\0", b"\xff\xff\xff\xff"  # first bytes
ROWS_AT_ONCE = 256

Objects = Iterator[dict[str, Any]]


def arrow_rows(kind: str, source: IO[bytes], name: str, columns: Columns) -> Objects:
    """`kind` is Parquet or Arrow.

    A nested column may hold vectors or images. Beside a text, it is read only on request.
    """
    size = source.seek(0, io.SEEK_END)
    read = partial(_parquet if kind == "Parquet" else _arrow, source, size, name)
    try:
        head = [] if columns.text else list(islice(read(Columns()), HEAD))
        names = head[0] if head else ()
        if names and not any(may_be_text(x, filled(row[x] for row in head)) for x in names):
            columns = replace(columns, lists=True)  # the text must be in a nested column
        yield from read(columns)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{name} is not a whole {kind} file: {first_line(error)}") from error


def _parquet(source: IO[bytes], size: int, name: str, columns: Columns) -> Objects:
    file = pq.ParquetFile(source)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_expansion(size, sum(group.total_byte_size for group in groups), name)
    blank, wanted = _plan(file.schema_arrow, columns)
    for batch in file.iter_batches(ROWS_AT_ONCE, columns=wanted):
        yield from (blank | row for row in batch.to_pylist())


def _arrow(source: IO[bytes], size: int, name: str, columns: Columns) -> Objects:
    source.seek(0)
    is_stream = source.read(4) == ARROW_STREAM
    source.seek(0)
    file = pa.ipc.open_stream(source) if is_stream else pa.ipc.open_file(source)
    (blank, wanted), unpacked = _plan(file.schema, columns), 0
    for batch in file if is_stream else map(file.get_batch, range(file.num_record_batches)):
        batch.validate(full=True)  # wrong offsets would crash the process
        check_expansion(size, unpacked := unpacked + batch.nbytes, name)
        for start in range(0, len(batch), ROWS_AT_ONCE):
            rows = batch.slice(start, ROWS_AT_ONCE).select(wanted).to_pylist()
            yield from (blank | row for row in rows)


def _plan(schema: pa.Schema, columns: Columns) -> tuple[dict[str, Any], list[str]]:
    """An empty row, and the columns to fill it from."""
    wanted = [
        field.name
        for number, field in enumerate(schema, 1)
        if not pa.types.is_nested(field.type)
        or columns.lists
        or any(map(columns.asks_for, (field.name, str(number))))
    ]
    return dict.fromkeys(schema.names), wanted

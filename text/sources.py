"""Finding a corpus's files and opening them: compression and encodings."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

from ..common import UserError
from ..common.errors import first_line
from ..common.files import PathLike, is_duckdb
from ..common.progress import note

STANDARD_INPUT = Path("-")

_COMPANIONS = re.compile(
    r"(readme|licen[cs]e|classes)(\.txt)?(\.gz)?|_success|.*\.(md|duckdb|wal)", re.IGNORECASE
)
_BYTE_ORDER_MARKS = {  # UTF-32's marks begin like UTF-16's, so they come first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile("[\udc80-\udcff]")


def find_files(paths: Iterable[PathLike]) -> list[Path]:
    """The files named, and those below each folder in order of name."""
    files = []
    for path in map(Path, paths):
        if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
            files.append(path)
        elif path.is_dir():
            if not (below := _files_below(path)):
                raise UserError(f"The folder {path} holds no corpus files.")
            files += below
        else:
            raise UserError(f"There is no file or folder {path}.")
    if files.count(STANDARD_INPUT) > 1:
        raise UserError("Standard input can be read only once. Give - once.")
    return files


def _files_below(folder: Path) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.endswith(".duckdb.tmp"):
            continue
        if _COMPANIONS.fullmatch(path.name) or is_duckdb(path):
            note(f"{path}: left out, as no part of a corpus. Name the file to have it read.")
        else:
            files += _files_below(path) if path.is_dir() else [path]
    return files


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file or standard input, through gzip if its first bytes say so."""
    try:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer
            if path != STANDARD_INPUT:
                raw = stack.enter_context(path.open("rb"))
            if raw.peek(2).startswith(b"\x1f\x8b"):
                raw = io.BufferedReader(cast(Any, stack.enter_context(gzip.GzipFile(fileobj=raw))))
            yield raw
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise UserError(f"{path} is a damaged or cut-off gzip file. Fetch it again.") from error
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read {path}: {first_line(error)}") from error


def decode_lines(stream: io.BufferedReader, name: str) -> Iterator[str]:
    """Lines with their endings. A line that is not UTF-8 is read as Windows-1252, with a note."""
    start = stream.peek(1024)[:1024]
    marked = [encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if start.startswith(mark)]
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{name} is a workbook or a zip archive. Save it as CSV, or unpack it.")
    if not marked and b"\0" in start:
        raise UserError(f"{name} is not a text file. If it holds text, save it as UTF-8.")
    encoding, errors = (marked[0], "strict") if marked else ("utf-8", "surrogateescape")
    noted = False
    for number, line in enumerate(io.TextIOWrapper(stream, encoding, errors, newline=""), 1):
        if not line.isascii() and _UNDECODED.search(line):
            line = line.encode("utf-8", errors).decode("cp1252", "replace")
            if not noted:
                note(f"{name}: line {number} is not UTF-8. Reading such lines as Windows-1252.")
                noted = True
        yield line.removeprefix("\ufeff")


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines of a text file, however it was saved."""
    with open_bytes(Path(path)) as stream:
        yield from decode_lines(stream, str(path))

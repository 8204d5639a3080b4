"""From a file's bytes to lines of text, whatever its encoding and compression."""

import codecs
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from ...common import UserError
from ...common.errors import first_line
from ...common.files import PathLike
from ...common.limits import LONGEST_LINE
from ...common.progress import note
from ..normalisation import normalise
from .compression import unpacked
from .paths import STANDARD_INPUT

ZIP = b"PK\x03\x04"  # the first bytes of a zip archive, and so of an Excel workbook
_BYTE_ORDER_MARKS = {  # UTF-32's marks begin like UTF-16's, so they come first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file or standard input, and decompress it if need be."""
    try:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer
            if path != STANDARD_INPUT:
                raw = stack.enter_context(path.open("rb"))
            yield unpacked(raw, str(path))
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read {path}: {first_line(error)}") from error


@contextmanager
def seekable(stream: io.BufferedReader) -> Iterator[IO[bytes]]:
    """The stream if it can seek, or a temporary copy of a pipe or a compressed file."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield copy


def decode_pieces(stream: io.BufferedReader, name: str) -> Iterator[str]:
    """Yield decoded lines with their endings. A line that `is_too_long` comes in several pieces.

    A line that is not UTF-8 is read as Windows-1252, with a note.
    """
    start = stream.peek(1024)[:1024]
    marked = [encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if start.startswith(mark)]
    if start.startswith((ZIP, b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{name} is a workbook or a zip archive. Save it as CSV, or unpack it.")
    if not marked and _is_binary(start):
        raise UserError(f"{name} is not a text file. If it holds text, save it as UTF-8.")
    encoding, errors = (marked[0], "strict") if marked else ("utf-8-sig", "surrogateescape")
    read_piece = partial(io.TextIOWrapper(stream, encoding, errors, "").readline, LONGEST_LINE + 1)
    noted = False
    for number, piece in enumerate(iter(read_piece, ""), 1):
        if not piece.isascii() and _UNDECODED.search(piece):
            piece = piece.encode("utf-8", errors).decode("cp1252", "replace")
            if not noted:
                note(f"{name}: line {number} is not UTF-8. Reading such lines as Windows-1252.")
                noted = True
        # Files that were joined have a mark at the start of each.
        yield piece if is_too_long(piece) else piece.removeprefix("\ufeff")


def _is_binary(start: bytes) -> bool:
    """Whether the bytes are binary. Text has few control characters, even with a stray NUL."""
    signs = (b"\0" in start) + bool(
        _UNDECODED.search(start.decode("utf-8", "surrogateescape")[:-3])
    )
    signs += len(_CONTROL.findall(start)) > len(start) / 50
    return signs > 1 or start.startswith(b"%PDF-")


def is_too_long(piece: str) -> bool:
    return len(piece) > LONGEST_LINE


def whole_lines(pieces: Iterable[str], name: str) -> Iterator[str]:
    for number, piece in enumerate(pieces, 1):
        if is_too_long(piece):
            raise UserError(
                f"{name}, line {number}: over {LONGEST_LINE:,} characters with no line break. "
                "Split it into texts, one a line."
            )
        yield piece


def decode_lines(stream: io.BufferedReader, name: str) -> Iterator[str]:
    return whole_lines(decode_pieces(stream, name), name)


def read_lines(path: PathLike) -> Iterator[str]:
    """The lines of a text file, in any usual encoding or compression."""
    with open_bytes(Path(path)) as stream:
        yield from decode_lines(stream, str(path))


def read_names(path: PathLike) -> list[str]:
    """Read a file with one name on each line, such as the names of classes."""
    return [name for name in map(normalise, read_lines(path)) if name]

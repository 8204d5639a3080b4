"""From a file's bytes to lines of text."""

import codecs
import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import chardet

from ...common import UserError
from ...common.files import PathLike
from ...common.limits import LONGEST_LINE
from ...common.progress import note
from ..normalisation import normalise
from .compression import unpacked
from .paths import STANDARD_INPUT, as_path, naming_failures

BLOCK = 65_536  # bytes that are decoded at once, with the rest of their last line
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")  # those that need no --encoding
ZIP = b"PK\x03\x04"  # the first bytes of a zip archive, and so of an Excel workbook

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MARK = re.compile("\ufeff(?<![^\r\n]\ufeff)")  # files that were joined have one at each start


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Open a file or standard input, and decompress it if need be."""
    with naming_failures(path), ExitStack() as stack:
        stream: Any = sys.stdin.buffer
        if path != STANDARD_INPUT:
            stream = stack.enter_context(io.BufferedReader(path.open("rb")))
        yield unpacked(stream, str(path))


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


def decode(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[str]:
    """The stream's text, in blocks. Without `encoding`, chardet chooses one of ENCODINGS.

    They all agree on ASCII, so it is shown the first line that has anything else. Were it shown
    more, one stray byte would make a whole file of UTF-8 into Windows-1252.
    """
    decoder, line, noted = _decoder(encoding or "ascii"), 1, False
    while block := stream.read(BLOCK) + stream.readline(LONGEST_LINE):
        if not encoding and not block.isascii():
            first = next(each for each in block.splitlines(keepends=True) if not each.isascii())
            decoder = _decoder(encoding := _encoding_of(first, name))
        text = decoder.decode(block, final=not stream.peek(1))
        if line == 1:
            _require_text(block, text[:1024], name)
        if not noted and (noted := "\ufffd" in text):
            where = line + text.count("\n", 0, text.index("\ufffd"))
            note(
                f"Warning: {name}, line {where}: \ufffd stands for a lost character. "
                f"If the file is not {encoding}, name its encoding with --encoding."
            )
        line += text.count("\n")
        yield _MARK.sub("", text)


def _encoding_of(line: bytes, name: str) -> str:
    # With a byte beyond max_bytes, chardet allows for a line that ends inside a UTF-16 character.
    found = chardet.detect(line + b"\n", max_bytes=len(line), include_encodings=ENCODINGS)
    if (encoding := found["encoding"] or "utf-8") == "Windows-1252":
        note(f"{name} is not UTF-8, so it is read as Windows-1252. --encoding names another.")
    return encoding.upper()


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # which also refuses a codec that is not for text, such as hex
    except (LookupError, ValueError) as error:
        raise UserError(
            f'No encoding is called "{encoding}". --encoding takes Python\'s names, such as '
            "utf-8, cp1251, gbk or shift_jis."
        ) from error
    return codecs.getincrementaldecoder(encoding)("replace")


def _require_text(block: bytes, start: str, name: str) -> None:
    """Refuse a binary file. Text has few control characters, even with a stray NUL."""
    if block.startswith((ZIP, b"\xd0\xcf\x11\xe0")):
        raise UserError(f"{name} is a workbook or a zip archive. Save it as CSV, or unpack it.")
    signs = "\0" in start, "\ufffd" in start, len(_CONTROL.findall(start)) > len(start) / 50
    if sum(signs) > 1 or block.startswith(b"%PDF-"):
        raise UserError(
            f"{name} is not a text file. If it holds text, save it as UTF-8, or give --encoding."
        )


def split_lines(blocks: Iterable[str], name: str) -> Iterator[str]:
    """Lines with their endings, which are line feeds, carriage returns or both."""
    last, count = "", 0
    for block in blocks:
        lines = io.StringIO(last + block, newline="").readlines() or [""]
        if len(longest := max(lines, key=len)) > LONGEST_LINE:
            raise UserError(
                f"{name}, line {count + lines.index(longest) + 1}: over {LONGEST_LINE:,} "
                "characters with no line break. Split it into texts, one a line."
            )
        last = lines.pop()  # it may go on in the next block
        count += len(lines)
        yield from lines
    if last:
        yield last


def read_blocks(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    with open_bytes(as_path(path)) as stream:
        yield from decode(stream, str(path), encoding)


def read_lines(path: PathLike, encoding: str | None = None) -> Iterator[str]:
    return split_lines(read_blocks(path, encoding), str(path))


def read_names(path: PathLike, encoding: str | None = None) -> list[str]:
    """Read a file with one name on each line, such as the names of classes."""
    return [name for name in map(normalise, read_lines(path, encoding)) if name]

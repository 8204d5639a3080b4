"""Reading compressed files, with a limit on how far they may expand."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from ...common import UserError
from ...common.limits import FREE_EXPANSION, MOST_EXPANSION

_KINDS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {  # how a file starts, and what opens it
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "Zstandard": (rb"\x28\xb5\x2f\xfd", lambda file: pa.CompressedInputStream(file, "zstd")),
}
SUFFIX = r"\.(gz|bz2|xz|zst)"


def unpacked(stream: io.BufferedReader, name: str) -> io.BufferedReader:
    """The stream's content, decompressed if its first bytes say so."""
    for kind, (start, _) in _KINDS.items():
        if re.match(start, stream.peek(10)):
            # The buffer is large enough that a decompression bomb is caught on the first read.
            return io.BufferedReader(_Unpacking(stream, kind, name), 2 * FREE_EXPANSION)
    return stream


def check_expansion(packed: int, unpacked: int, name: str) -> None:
    if unpacked > max(FREE_EXPANSION, MOST_EXPANSION * packed):
        raise UserError(
            f"{name} expands to over {MOST_EXPANSION} times its size, far more than text does. "
            "If it is meant to, save it without compression."
        )


class _Counted(io.RawIOBase):
    """A stream that counts the bytes read, since a pipe cannot tell its position."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._position = stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._position += count
        return count

    def tell(self) -> int:
        return self._position


class _Unpacking(_Counted):
    def __init__(self, stream: io.BufferedReader, kind: str, name: str) -> None:
        self._packed, self._kind, self._name = _Counted(stream), kind, name
        super().__init__(_KINDS[kind][1](self._packed))

    def readinto(self, buffer: Any) -> int:
        try:
            count = super().readinto(buffer)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise UserError(
                f"{self._name} is a damaged or cut-off {self._kind} file. Fetch it again."
            ) from error
        check_expansion(self._packed.tell(), self.tell(), self._name)
        return count

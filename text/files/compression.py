"""Reading compressed files, with a limit on how far they may expand."""

import io
from typing import Any

from xopen import xopen

from ...common import UserError
from ...common.limits import FREE_EXPANSION, MOST_EXPANSION

SUFFIX = r"\.(gz|bz2|xz|zst)"


def unpacked(stream: io.BufferedReader, name: str) -> io.BufferedReader:
    """The stream's content, decompressed if it is compressed."""
    packed: Any = _Packed(stream)
    if (content := xopen(packed, "rb", threads=0)) is packed:
        return stream
    # The buffer is large enough that a decompression bomb is caught on the first read.
    return io.BufferedReader(_Content(content, packed, name), 2 * FREE_EXPANSION)


def check_expansion(packed: int, unpacked: int, name: str) -> None:
    if unpacked > max(FREE_EXPANSION, MOST_EXPANSION * packed):
        raise UserError(
            f"{name} expands to over {MOST_EXPANSION} times its size, far more than text does. "
            "If it is meant to, save it without compression."
        )


class _Packed(io.RawIOBase):
    """Counts the bytes read. It gives few at a time, so that the count is of those in use."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self.peek, self.count = stream, stream.peek, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(memoryview(buffer)[:8192])
        self.count += count
        return count


class _Content(io.RawIOBase):
    def __init__(self, stream: Any, packed: _Packed, name: str) -> None:
        self._stream, self._packed, self._name, self._count = stream, packed, name, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._stream.readinto(buffer)
        except Exception as error:  # each decompressor has its own
            raise UserError(
                f"{self._name} is a damaged or cut-off gzip, bzip2, xz or Zstandard file "
                f"({error}). Fetch it again."
            ) from error
        self._count += count
        check_expansion(self._packed.count, self._count, self._name)
        return count

"""The statistics of shards: their way through Arrow, and their running totals on disk.

The totals of the fitting half can take gigabytes. They are kept beside the run, and not in it,
as they are needed only until the glosses are written, and a database does not give space back.
"""

import io
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...common.arrays import mapped_zeros
from ...common.files import atomic
from ...common.hashes import fingerprint
from ...common.progress import note
from ...glosses.halves import merge
from ...glosses.statistics import Array, Statistic

_SCHEMA = pa.schema({"name": pa.string(), "npy": pa.large_binary()})
_CHECKPOINT = re.compile(
    r"totals\.([0-9a-f]{16})\.(\d+)"
)  # what they are of, and of how many shards


def to_rows(statistics: Iterable[Statistic]) -> pa.Table:
    """A row for each array, with its bytes in NumPy's format. One is copied at a time."""
    batches = []
    for name, array in statistics:
        _save(file := io.BytesIO(), array)
        batches.append(pa.record_batch([[name], _cell(file.getbuffer())], _SCHEMA))
    return pa.Table.from_batches(batches, _SCHEMA)


def from_rows(rows: pa.Table) -> Iterator[Statistic]:
    for name, npy in zip(rows["name"], rows["npy"], strict=True):
        yield Statistic(name.as_py(), _load(pa.BufferReader(npy.as_buffer())))


def _save(file: IO[bytes], array: Array) -> None:
    if sparse.issparse(array):
        sparse.save_npz(file, array, compressed=False)
    else:
        np.save(file, array)


def _load(file: IO[bytes]) -> Array:
    is_zip = file.read(2) == b"PK"
    file.seek(0)
    array: Array = sparse.load_npz(file) if is_zip else np.load(file)
    return array


def _cell(content: memoryview) -> pa.Array:
    """A column of one value, whose memory is given back as soon as the table has been read."""
    data = mapped_zeros((len(content),), np.uint8)
    data[:] = content
    buffers = [None, *map(pa.py_buffer, (np.array([0, len(data)], np.int64), data))]
    return pa.Array.from_buffers(pa.large_binary(), 1, buffers)


def checkpoints_of(run: Path) -> Path:
    return Path(f"{run.resolve()}.checkpoints")


def remove_checkpoints(run: Path) -> None:
    """Whatever else is in their folder stays."""
    for path in checkpoints_of(run).glob("totals.*"):
        if _CHECKPOINT.fullmatch(path.name):
            shutil.rmtree(path)
    with suppress(OSError):
        checkpoints_of(run).rmdir()


class Totals(Mapping[str, Array]):
    """The statistics of the first so many `shards`, merged. Each is read when it is asked for.

    `subject` says what they are of. Totals of the same subject that a killed job left are resumed.
    """

    def __init__(self, run: Path, *subject: object) -> None:
        self._stem = checkpoints_of(run) / f"totals.{fingerprint(*map(str, subject))[:16]}"
        found = map(_CHECKPOINT.fullmatch, (x.name for x in self._saved()))
        self.shards = max((int(match[2]) for match in found if match), default=0)
        if self.shards and not self._is_whole():
            note(f"The checkpoint {self._folder(self.shards)} is damaged. Its work is redone.")
            self.shards = 0

    def add(self, rows: pa.Table) -> None:
        """Merge in the next shard. A kill leaves the totals either with it or without it."""
        with atomic(self._folder(self.shards + 1)) as draft:
            draft.mkdir()
            names = []
            for name, array in from_rows(rows):
                total = merge(name, self[name], array) if self.shards else array
                with (draft / f"{name}.npy").open("wb") as file:
                    _save(file, total)
                names.append(name)
            (draft / "names").write_text("\n".join(names), "utf-8")
        self.shards += 1
        for folder in self._saved():
            if folder != self._folder(self.shards):
                shutil.rmtree(folder)

    def __getitem__(self, name: str) -> Array:
        with (self._folder(self.shards) / f"{name}.npy").open("rb") as file:
            return _load(file)

    def __iter__(self) -> Iterator[str]:
        return iter((self._folder(self.shards) / "names").read_text("utf-8").splitlines())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _folder(self, shards: int) -> Path:
        return self._stem.with_name(f"{self._stem.name}.{shards}")

    def _saved(self) -> list[Path]:
        return list(self._stem.parent.glob(f"{self._stem.name}.*"))

    def _is_whole(self) -> bool:
        """A power cut can leave files short."""
        try:
            for name in self:
                np.load(self._folder(self.shards) / f"{name}.npy", mmap_mode="r")
            return len(self) > 0
        except (OSError, ValueError, EOFError, BadZipFile):
            return False

"""Where a PyTorch model's weights are, and the proof that they are the exported ones."""

import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from ...common import UserError
from ...common.threads import cores

OWN = Path("1", "weights")  # in a model directory
STATE = "weights.safetensors"  # of a module that is not a Hugging Face model
PINNED = ("config.json", "*.safetensors", "*.safetensors.index.json")


class File(NamedTuple):
    sha256: str
    size: int
    modified: int  # in nanoseconds


@dataclass(frozen=True)
class Weights:
    """A hub model at one revision, or the files of a folder with their hashes."""

    place: str  # the name on the hub, or the folder
    revision: str | None = None
    files: dict[str, File] = field(default_factory=dict)
    own: bool = False  # the folder is a part of the model directory

    @classmethod
    def in_folder(cls, folder: Path, own: bool = False) -> Self:
        paths = _pinned_files(folder)
        with ThreadPoolExecutor(cores()) as pool:
            files = dict(zip((path.name for path in paths), pool.map(_pin, paths), strict=True))
        return cls(str(folder.resolve()), files=files, own=own)

    def verify(self) -> None:
        """A file is hashed again only if its size or time has changed."""
        if self.revision is not None:
            return
        found = {path.name: path for path in _pinned_files(Path(self.place))}
        if missing := self.files.keys() - found.keys():
            raise UserError(
                f"This machine has no {Path(self.place, min(missing))}. A model of the PyTorch "
                "runtime reads its weights from there: put them back, or export it again."
            )
        for name, path in found.items():
            pinned, status = self.files.get(name), path.stat()
            if pinned and (status.st_size, status.st_mtime_ns) == (pinned.size, pinned.modified):
                continue
            if not pinned or _pin(path).sha256 != pinned.sha256:
                raise UserError(f"{path} has changed since the export. Export the model again.")

    def identity(self) -> Any:
        return self.revision or {name: file.sha256 for name, file in self.files.items()}

    def save(self, directory: Path) -> None:
        """Put its own files into a model directory, as hard links where the disk allows."""
        for name in self.files if self.own else ():
            source, target = Path(self.place, name), directory / OWN / name
            target.parent.mkdir(exist_ok=True)
            try:
                os.link(source, target)
            except OSError:
                shutil.copy2(source, target)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | ({"place": OWN.as_posix()} if self.own else {})

    @classmethod
    def from_json(cls, entry: dict[str, Any], directory: Path) -> Self:
        files = {Path(name).name: File(*file) for name, file in entry["files"].items()}
        place = str(directory.resolve() / OWN) if entry["own"] else entry["place"]
        return cls(place, entry["revision"], files, entry["own"])


def _pinned_files(folder: Path) -> list[Path]:
    return sorted(path for pattern in PINNED for path in folder.glob(pattern))


def _pin(path: Path) -> File:
    status = path.stat()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return File(digest, status.st_size, status.st_mtime_ns)

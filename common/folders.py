"""Writing a command's files into a folder that may also hold the user's own.

A hidden manifest in the folder lists each file that the command wrote, with its SHA-256. Only a
listed file that has not changed since is ever replaced or removed.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import UserError
from .files import files_in, full_disk
from .scratch import scratch_folder

_LINE = re.compile(r"(?:([0-9a-f]{64})  )?(.+)")


@contextmanager
def publishing(out: Path, kind: str, expected: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder. On success, its files replace the earlier files of `kind` in `out`.

    If a user's file is in the way, nothing is changed. The files and folders named in `expected`
    are checked for that at once, before any work is done.
    """
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give --out the name of a folder.")
    ours = {name.partition("/")[0] for name, _ in _listed(out, kind)}
    _require_free(out, set(expected) - ours)
    out.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_folder(out) as scratch:
            (draft := scratch / "files").mkdir()
            yield draft
            _move_in(draft, out, kind)
    except Exception as error:  # each library that writes has its own exception
        if full := full_disk(error, _manifest(out, kind)):
            raise full from error
        raise


def own_files(out: Path, kind: str) -> dict[str, str]:
    """The hash of each file of `kind` in `out` that is still as it was written, by name."""
    return {
        name: current
        for name, written in _listed(out, kind)
        if (current := _hash(out, name)) and written in (current, None)
    }


def _listed(out: Path, kind: str) -> Iterator[tuple[str, str | None]]:
    """The manifest's names and hashes. Version 0.1.0 listed no hashes, and some whole folders."""
    manifest = _manifest(out, kind)
    lines = manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []
    for written, name in (match.groups() for match in map(_LINE.fullmatch, lines) if match):
        if written is None and Path(name).name == name != ".." and (out / name).is_dir():
            yield from ((f"{name}/{below}", None) for below in files_in(out / name))
        else:
            yield name, written


def _move_in(draft: Path, out: Path, kind: str) -> None:
    old, new = own_files(out, kind), {name: _hash(draft, name) for name in files_in(draft)}
    # A file that already has the new content loses nothing, whoever wrote it.
    _require_free(out, {name for name in new.keys() - old if _hash(out, name) != new[name]})

    def record(files: Iterable[tuple[str, str]]) -> None:
        lines = "".join(f"{digest}  {name}\n" for name, digest in sorted(files))
        (listing := draft.with_name("manifest")).write_text(lines, "utf-8")
        listing.replace(_manifest(out, kind))

    record(old.items() | new.items())  # so that whatever an interruption leaves is still listed
    for name in new:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    for name in old.keys() - new:
        (out / name).unlink(missing_ok=True)
        with suppress(OSError):  # raised by the first folder that is not empty
            for folder in Path(name).parents[:-1]:
                (out / folder).rmdir()
    record(new.items())


def _manifest(out: Path, kind: str) -> Path:
    return out / f".unitgloss-{kind}"


def _hash(folder: Path, name: str) -> str:
    """Empty unless `name` is a plain file inside the folder."""
    path = folder / name
    if not path.is_file() or path.is_symlink():
        return ""
    if not path.resolve().is_relative_to(folder.resolve()):
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _require_free(out: Path, names: set[str]) -> None:
    folders = {out / folder for name in names for folder in Path(name).parents[:-1]}
    taken = [out / name for name in names if os.path.lexists(out / name)]
    taken += [folder for folder in folders if os.path.lexists(folder) and not folder.is_dir()]
    if taken:
        others = f" (and {len(taken) - 1} more)" if len(taken) > 1 else ""
        raise UserError(
            f"{min(taken)}{others} would be overwritten. This version of unitgloss did not write "
            "it, or it has been edited since. Move or delete it, or choose another --out."
        )

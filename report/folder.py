"""Putting a site into a folder, which may hold an older one and files of the user's own."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..common import UserError

MARKER = ".unitgloss-report"  # it lists the files written, and no other is replaced or removed


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of the report in `out` on success."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file. Give --out the name of a folder.")
    marker = out / MARKER
    listed = marker.read_text("utf-8").splitlines() if marker.is_file() else []
    old = {name for name in listed if _is_file_of(out, name)}
    _refuse_others(out, {"index.html"} - old)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{MARKER}.", dir=out) as scratch:
        draft = Path(scratch)
        yield draft
        new = set(files_in(draft))
        _refuse_others(out, new - old)
        _list(marker, old | new)  # so that whatever an interruption leaves is still ours
        for name in new:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(out / name)
        for name in old - new:
            (out / name).unlink(missing_ok=True)
        _list(marker, new)


def files_in(folder: Path) -> dict[str, Path]:
    """By their names in an address."""
    return {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}


def _is_file_of(out: Path, name: str) -> bool:
    return (out / name).is_file() and (out / name).resolve().is_relative_to(out.resolve())


def _refuse_others(out: Path, names: set[str]) -> None:
    if taken := sorted(name for name in names if (out / name).exists()):
        raise UserError(f"`unitgloss report` did not write {out / taken[0]}. Choose another --out.")


def _list(marker: Path, names: set[str]) -> None:
    marker.write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")

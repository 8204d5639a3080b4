"""Expanding the user's paths, addresses and folders into a list of files."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from ...common import UserError
from ...common.errors import first_line, require_extra
from ...common.files import PathLike, is_duckdb
from ...common.progress import note
from .compression import SUFFIX

STANDARD_INPUT = Path("-")
_ADDRESS = re.compile(r"(\w+::)*\w[\w+]+://")
_COMPANIONS = re.compile(
    rf"(readme|licen[cs]e|classes)(\.txt)?({SUFFIX})?|.*\.(md|duckdb|wal)"
    r"|_success|__macosx|thumbs\.db|desktop\.ini|~\$.*|dataset_(info|dict)\.json|cache-.*\.arrow",
    re.IGNORECASE,
)


def is_address(path: object) -> bool:
    return bool(_ADDRESS.match(str(path)))


def as_path(path: PathLike) -> Path:
    """A path, or for an address such as s3://bucket/key, an object that acts like one."""
    if not is_address(path):
        return Path(path)
    require_extra("remote", f"Reading {path}")
    from upath import UPath

    with naming_failures(path):
        return cast(Path, UPath(path))


@contextmanager
def naming_failures(path: PathLike) -> Iterator[None]:
    """Turn a failure to read into a message. Each kind of storage has exceptions of its own."""
    failures = Exception if is_address(path) else (OSError, UnicodeError)
    try:
        yield
    except UserError:
        raise
    except failures as error:
        raise UserError(f"Cannot read {path}: {first_line(error)}") from error


def find_files(paths: Iterable[PathLike]) -> list[Path]:
    """The files named, and those below each folder in order of name."""
    files = []
    for path in map(as_path, paths):
        with naming_failures(path):
            if path != STANDARD_INPUT and not path.exists():
                raise UserError(f"There is no file or folder {path}.")
            if path == STANDARD_INPUT or not path.is_dir():
                files.append(path)
            elif below := _files_below(path):
                files += below
            else:
                raise UserError(f"The folder {path} holds no corpus files.")
    if files.count(STANDARD_INPUT) > 1:
        raise UserError("Standard input can be read only once. Give - once.")
    return files


def note_not_corpus(path: Path) -> None:
    note(f"{path}: left out, as it is not a corpus file. Name the file to have it read.")


def _files_below(folder: Path) -> list[Path]:
    files, paths = [], sorted(folder.iterdir())
    is_dataset = any(path.suffix == ".arrow" for path in paths)  # as `datasets` saves one
    for path in paths:
        if path.name.startswith(".") or path.name.endswith(".duckdb.tmp"):
            continue
        known = _COMPANIONS.fullmatch(path.name) or (is_dataset and path.name == "state.json")
        if known or (not is_address(path) and is_duckdb(path)):
            note_not_corpus(path)
        else:
            files += _files_below(path) if path.is_dir() else [path]
    return files

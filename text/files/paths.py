"""Expanding the user's paths and folders into a list of files."""

import re
from collections.abc import Iterable
from pathlib import Path

from ...common import UserError
from ...common.files import PathLike, is_duckdb
from ...common.progress import note
from .compression import SUFFIX

STANDARD_INPUT = Path("-")
_COMPANIONS = re.compile(
    rf"(readme|licen[cs]e|classes)(\.txt)?({SUFFIX})?|.*\.(md|duckdb|wal)"
    r"|_success|__macosx|thumbs\.db|desktop\.ini|~\$.*",
    re.IGNORECASE,
)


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
            note(f"{path}: left out, as it is not a corpus file. Name the file to have it read.")
        else:
            files += _files_below(path) if path.is_dir() else [path]
    return files

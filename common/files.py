"""Files and folders that appear whole or not at all."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from .errors import UserError, require_format
from .scratch import scratch_folder

PathLike = str | os.PathLike[str]

_NO_ROOM = "No space left|quota exceeded|File too large|max_temp_directory_size"


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which becomes `target` on success."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_folder(target.parent) as scratch:
            draft = scratch / target.name
            yield draft
            if draft.is_dir() and target.is_dir():  # a rename cannot replace a folder with files
                target.rename(scratch / f"{target.name}.replaced")
            elif draft.is_file():
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.replace(target)
    except Exception as error:  # each library that writes has its own exception
        if full := full_disk(error, target):
            raise full from error
        raise


def files_in(folder: Path) -> dict[str, Path]:
    """Every file under `folder`, by its relative path with forward slashes."""
    return {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}


def full_disk(error: Exception, path: Path) -> UserError | None:
    """An error to show the user if `error` means that the disk is full, and otherwise None."""
    if not re.search(_NO_ROOM, str(error)):
        return None
    return UserError(
        f"The disk that holds {path.resolve().parent} is full, or a quota is used up. "
        "Make room, and repeat the command. A job will resume."
    )


def require_room(folder: Path, needed: int, what: str, fix: str = "--limit or --layers") -> str:
    """Refuse work whose results will not fit on the disk. Otherwise return a note of their size."""
    free = shutil.disk_usage(folder).free
    message = f"{what} need about {decimal(needed)} of disk, and {decimal(free)} is free."
    if needed > free:
        raise UserError(f"{message} Make room, or use {fix}.")
    return message


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_versioned_json(path: Path, version: int) -> dict[str, Any]:
    """Read a JSON object that must carry this `format_version`."""
    try:
        content: dict[str, Any] = json.loads(path.read_text("utf-8-sig"))
        found = content.pop("format_version")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is damaged, or was not written by unitgloss.") from error
    require_format(found, version, path)
    return content


def is_duckdb(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"

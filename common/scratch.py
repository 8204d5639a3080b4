"""Temporary folders that are removed even if their process is killed.

A process holds a lock on a file in its folder, and the system releases the lock however the process
ends. Whoever next makes a scratch folder in the same place removes those whose lock is free.
"""

import os
import re
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

PREFIX = ".unitgloss-scratch."
LOCK = "lock"  # holds the name of the machine, written once the lock is taken
CONTENT = "content"

# Some shared file systems do not show one machine's locks to another, and version 0.1.0 took no
# locks. Such folders are removed only after they have been unchanged for this long.
STALE_SECONDS = 24 * 3600

_OURS = re.compile(r"\.unitgloss-(scratch|report)\.\w{8}")  # 0.1.0 drafted reports in the second


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty folder somewhere under `parent`, by default the system's temporary folder."""
    parent = parent or Path(tempfile.gettempdir())
    remove_abandoned(parent)
    folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    try:
        with (folder / LOCK).open("wb") as lock:
            _try_lock(lock, wait=True)
            lock.write(_machine())
            lock.flush()
            (folder / CONTENT).mkdir()
            yield folder / CONTENT
    finally:
        _remove(folder)


def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders in `parent` whose processes have ended."""
    with suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            if _OURS.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                with suppress(OSError):  # it is another user's, or its process has just removed it
                    if _is_abandoned(Path(entry)):
                        _remove(Path(entry))


def _is_abandoned(folder: Path) -> bool:
    if sys.platform == "win32" or folder.lstat().st_uid != os.geteuid():
        return False
    with suppress(FileNotFoundError), (folder / LOCK).open("rb+") as lock:
        if not _try_lock(lock, wait=False):
            return False
        if lock.read() == _machine():
            return True
    changed = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
    return time.time() - changed > STALE_SECONDS


def _try_lock(file: IO[bytes], wait: bool) -> bool:
    """False if the lock is held elsewhere, or the file system has no locks."""
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True


def _machine() -> bytes:
    return socket.gethostname().encode()


def _remove(folder: Path) -> None:
    """The lock goes last, so that a removal that is itself killed is taken up again."""
    shutil.rmtree(folder / CONTENT, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)

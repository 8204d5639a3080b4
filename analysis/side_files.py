"""The files that lie beside a run while it is written. A user's file may have such a name too."""

from contextlib import suppress
from pathlib import Path

from ..common import UserError

LOG_START = b"d\0be\0"  # DuckDB's log begins with an entry that gives its version


def draft_of(path: Path) -> Path:
    """Where a new run lies until its corpus has been read."""
    return path.resolve().with_name(f".{path.resolve().name}.draft")


def log_of(path: Path) -> Path:
    """DuckDB's write-ahead log."""
    return Path(f"{path.resolve()}.wal")


def spill_of(path: Path) -> Path:
    """The folder in which DuckDB keeps what does not fit in memory."""
    return Path(f"{path.resolve()}.tmp")


def require_own_log(path: Path) -> None:
    """DuckDB would take whatever has the log's name for a log, and delete it."""
    log = log_of(path)
    try:
        with log.open("rb") as file:
            start = file.read(len(LOG_START))
    except (FileNotFoundError, NotADirectoryError):
        return
    except IsADirectoryError:
        start = b"a folder"
    if not LOG_START.startswith(start.rstrip(b"\0")):  # a crash can leave a part of it, or zeros
        raise UserError(
            f"{path} needs the name {log.name} for its log, and something else has it. "
            "Move that, or give the run another name."
        )


def remove_spill(path: Path) -> None:
    """Remove what a killed job spilled. The caller holds the run's lock, so nothing uses it."""
    with suppress(OSError):  # there is no such folder, or it holds the user's files too
        for file in spill_of(path).glob("duckdb_temp_*"):
            file.unlink()
            with suppress(OSError):
                file.parent.rmdir()

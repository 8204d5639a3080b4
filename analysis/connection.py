"""Opening a run's file, and refusing one that is not a run."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import duckdb
import pyarrow as pa

from ..common import UserError
from ..common.errors import first_line, require_format
from ..common.files import full_disk, is_duckdb
from ..common.threads import cores
from .side_files import draft_of, require_own_log, spill_of

FORMAT_VERSION = 2  # migrations/ has the steps to it
OLDEST_CLIENT = "v1.4.0"  # of DuckDB, that opens a new run
MEGABYTES_PER_CORE = 500  # past this, DuckDB spills to a folder beside the file

VECTOR = 2048  # rows, which DuckDB handles at once
_DAMAGE = "Corrupt database|Could not read (enough|all) bytes|Serialization Error"

Connection = duckdb.DuckDBPyConnection


def connect(path: Path, read_only: bool = False) -> Connection:
    require_own_log(path)
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "default_block_size": 65_536,  # a quarter of DuckDB's own, whose blocks stay half empty
        "temp_directory": str(spill_of(path)),  # its default would keep the prefix below
        "storage_compatibility_version": OLDEST_CLIENT,
        "threads": cores(),
        "max_vacuum_tasks": 0,  # it would rewrite the activations, and leave the old blocks empty
        "memory_limit": f"{MEGABYTES_PER_CORE * max(cores(), 2)}MB",
    }
    try:
        # The prefix keeps DuckDB from taking a name such as "md:x" or "x.csv" for something else.
        connection = duckdb.connect(f"duckdb:{path.resolve()}", read_only, config)
    except duckdb.Error as error:
        if isinstance(error, duckdb.ConnectionException) or "lock" in str(error).split():
            raise InUse(
                f"{path} is open in another job or program. Wait for it to end, or close it."
            ) from error
        other = UserError(f"Cannot open {path}: {first_line(error)}")
        raise outside_cause(error, path) or other from error
    connection.execute("SET enable_progress_bar = false")
    return connection


def connect_to_run(path: Path) -> Connection:
    """A read-only connection, so that a file that turns out to be something else is untouched."""
    if not path.exists() and draft_of(path).exists():
        raise UserError(f"Another job is creating {path}, or was stopped while it read its corpus.")
    if not path.is_file():
        raise UserError(f"There is no run database {path}. `unitgloss explain` makes one.")
    refusal = UserError(f"{path} is not a unitgloss run, so it is left alone. Choose another file.")
    if not is_duckdb(path):
        raise refusal
    connection = connect(path, read_only=True)
    try:
        require_format(read_settings(connection)["format_version"], FORMAT_VERSION, path)
        limit_memory(connection)
    except (duckdb.Error, KeyError, UserError) as error:
        connection.close()
        cause = error if isinstance(error, UserError) else outside_cause(error, path)
        raise cause or refusal from None
    return connection


def limit_memory(connection: Connection, megabytes_per_core: int = MEGABYTES_PER_CORE) -> None:
    """A corpus of long texts gets more: DuckDB holds a vector of them whole, and copies it."""
    longest = int(read_settings(connection).get("longest_texts_mb", 0))
    megabytes = (megabytes_per_core + 3 * longest) * max(cores(), 2)
    connection.execute(f"SET memory_limit = '{megabytes}MB'")


def query_tables(query: str, parameters: dict[str, object], **tables: pa.Table) -> pa.Table:
    """A query over Arrow tables, outside any run."""
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        return connection.sql(query, params=parameters).to_arrow_table()


def read_settings(connection: Connection) -> dict[str, str]:
    return dict(connection.execute("SELECT key, value FROM run ORDER BY key").fetchall())


def stored_settings(path: Path) -> dict[str, str]:
    """The table `run`, read without changing the file."""
    with connect_to_run(path) as connection:
        return read_settings(connection)


def outside_cause(error: BaseException | None, path: Path) -> UserError | None:
    """The message for a fault of the disk, the file or the memory, if `error` is one."""
    if not isinstance(error, duckdb.Error):
        return None
    if full := full_disk(error, path):
        return full
    if re.search(_DAMAGE, str(error)):
        return UserError(
            f"{path} is damaged or cut off. Copy it again, or remove it and repeat its job."
        )
    if isinstance(error, duckdb.OutOfMemoryException):
        return UserError(f"{path}: {first_line(error)}. Try fewer --layers, or a --limit.")
    return None


def interruptibly(connection: Connection, work: Callable[[], object]) -> None:
    """Do long work on another thread. On this one, DuckDB can be deaf to Ctrl-C for minutes."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        try:
            running.result()
        finally:
            while not running.done():  # an interrupt between two statements is lost
                connection.interrupt()
                wait([running], timeout=0.05)


class InUse(UserError):
    """Another connection holds the file."""

"""The one writer of a run database."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa

from ..common import UserError
from ..common.progress import note
from .connection import (
    FORMAT_VERSION,
    MEGABYTES_PER_CORE,
    InUse,
    connect,
    draft_of,
    interruptibly,
    limit_memory,
    outside_cause,
    read_settings,
)
from .scripts import SCHEMAS, script
from .shard_files import ShardFiles


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection = connect(path)

    @classmethod
    @contextmanager
    def create(cls, path: Path, replacing: bool = False) -> Iterator[Self]:
        """Yield an empty run, which takes the place of `path` only if the block succeeds."""
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = draft_of(path)
        busy = InUse(f"Another job is creating {path}. Wait for it to end.")
        try:
            database = cls._afresh(draft)
        except InUse as error:
            raise busy from error
        try:
            with database:
                if not replacing and path.exists() and path.stat().st_size:
                    raise busy  # it ended its draft just before this one began
                with database.transaction():
                    for name in SCHEMAS:
                        database.run_script(name)
                    database.record({"format_version": FORMAT_VERSION})
                    yield database
            _log_of(path).unlink(missing_ok=True)
            draft.replace(path)
        finally:
            _remove(draft)

    @classmethod
    def _afresh(cls, draft: Path) -> Self:
        if draft.exists():  # another job is loading its corpus, or was killed while it did
            try:
                connect(draft).close()
            except InUse:
                raise
            except UserError:
                pass  # killed before its first write
            _remove(draft)
        return cls(draft)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with closing(self._connection):
            try:
                if error is None:
                    self.execute("CHECKPOINT")  # closing would too, but it hides a failure
            except duckdb.Error as failure:
                raise outside_cause(failure, self.path) or failure from None
        if cause := outside_cause(error, self.path):
            raise cause from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._connection.begin()
        try:
            yield
        except BaseException:
            with suppress(Exception):  # the error that got us here is the one to report
                self._connection.rollback()
            raise
        self._connection.commit()

    @contextmanager
    def attached(self, run: Path) -> Iterator[None]:
        """Let SQL read another run's tables, as other.NAME."""
        name = str(run.resolve()).replace("'", "''")
        self.execute(f"ATTACH '{name}' AS other (TYPE duckdb, READ_ONLY)")
        try:
            yield
        finally:
            self.execute("DETACH other")

    @property
    def settings(self) -> dict[str, str]:
        """The `run` table."""
        return read_settings(self._connection)

    def record(self, values: Mapping[str, object]) -> None:
        rows = pa.table({"key": list(values), "value": [str(value) for value in values.values()]})
        self._with_rows("INSERT OR REPLACE INTO run FROM incoming", rows)

    def update(self, key: str, value: object) -> None:
        """Change an entry that exists. It takes a tenth of the time of `record`."""
        self.execute("UPDATE run SET value = ? WHERE key = ?", str(value), key)

    @property
    def shard_files(self) -> ShardFiles | None:
        """Where the activations are, if not in this file."""
        return ShardFiles.of_run(self.path, self.settings)

    def use_shard_files(self, files: ShardFiles) -> None:
        """Keep activations in these files: in a new run, or in one whose files may have moved."""
        if files.reachable():
            with self.transaction():
                if lost := files.forget_lost(self._connection):
                    note(f"Missing or damaged shards in {files.folder}, to be redone: {lost:,}.")
        elif missing := files.missing(self._connection):
            raise UserError(
                f"{files.folder} lacks {missing:,} of this run's shards. Give their folder with "
                "--shards, which workers and driver must share, or start afresh with --overwrite."
            )
        if self.shard_files is None:
            self.execute("DROP TABLE _activations")
        files.install(self._connection, self.path)

    def find_shard_files(self) -> None:
        """For a job that only reads the activations."""
        if files := self.shard_files:
            files.point_at(self._connection)

    def limit_memory(self, megabytes_per_core: int = MEGABYTES_PER_CORE) -> None:
        limit_memory(self._connection, megabytes_per_core)

    def set_variables(self, values: Mapping[str, object]) -> None:
        """Make settings available to the SQL files, as getvariable('name')."""
        for name, value in values.items():
            self._connection.execute(f'SET VARIABLE "{name}" = ?', [value])

    def run_script(self, name: str) -> None:
        self._execute_long(script(name))

    def execute(self, sql: str, *parameters: object) -> None:
        self._connection.execute(sql, parameters)

    def query(self, sql: str, *parameters: object) -> pa.Table:
        return self._connection.sql(sql, params=parameters).to_arrow_table()

    def value(self, sql: str, *parameters: object) -> Any:
        return self._connection.execute(sql, parameters).fetchall()[0][0]

    def append(self, table: str, rows: pa.Table) -> None:
        self._with_rows(f"INSERT INTO {table} BY NAME FROM incoming", rows)

    def list_work(self, name: str) -> int:
        """Fill the temporary table `work` from sql/work/NAME.sql, and count its items."""
        select = script(f"work/{name}")
        self._execute_long(
            f"CREATE OR REPLACE TEMPORARY TABLE work AS FROM (\n{select}) ORDER BY item"
        )
        return int(self.value("SELECT count(*) FROM work"))

    def _execute_long(self, sql: str) -> None:
        interruptibly(self._connection, lambda: self._connection.execute(sql))

    def _with_rows(self, sql: str, rows: pa.Table) -> None:
        self._connection.register("incoming", rows)
        self._connection.execute(sql)
        self._connection.unregister("incoming")


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.wal")


def _remove(path: Path) -> None:
    _log_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)

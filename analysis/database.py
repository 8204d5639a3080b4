"""The one writer of a run database."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa

from ..common import UserError
from ..common.errors import first_line
from ..common.progress import note
from .connection import (
    MEGABYTES_PER_CORE,
    InUse,
    connect,
    interruptibly,
    limit_memory,
    outside_cause,
    read_settings,
)
from .migrations import VERSIONS
from .scripts import literal, script
from .shard_files import ShardFiles
from .side_files import draft_of, log_of, remove_spill, require_own_log
from .stage_records import StageRecord, read_records, write_record
from .stage_states import PENDING, progress_entries


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection = connect(path)
        remove_spill(path)

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator[Self]:
        """Yield a run in the newest format. An older one is migrated first, whole or not at all."""
        with cls(path) as database:
            with suppress(InUse):
                _remove_abandoned(draft_of(path))  # of an --overwrite that was killed
            if (version := int(database.settings["format_version"])) < max(VERSIONS):
                note(f"Migrating {path} from format version {version} to {max(VERSIONS)}.")
                try:
                    with database.transaction():
                        database._migrate(version)
                except duckdb.CatalogException as error:
                    raise UserError(
                        f"{path} has a table or view of your own with a name that unitgloss now "
                        f"needs. Rename it. {first_line(error)}"
                    ) from error
            yield database

    def _migrate(self, start: int) -> None:
        """From version `start`, or from an empty file if that is 0."""
        for version in range(start + 1, max(VERSIONS) + 1):
            schemas, convert = VERSIONS[version]
            for name in schemas:
                self.run_script(name)
            if start and convert:
                convert(self._connection)
        self.record({"format_version": max(VERSIONS)})

    @classmethod
    @contextmanager
    def create(cls, path: Path, replacing: bool = False) -> Iterator[Self]:
        """Yield an empty run, which takes the place of `path` only if the block succeeds."""
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        require_own_log(path)
        draft = draft_of(path)
        busy = InUse(f"Another job is creating {path}. Wait for it to end.")
        try:
            _remove_abandoned(draft)
            database = cls(draft)
        except InUse as error:
            raise busy from error
        try:
            with database:
                if not replacing and path.exists() and path.stat().st_size:
                    raise busy  # it ended its draft just before this one began
                with database.transaction():
                    database._migrate(0)
                    yield database
            log_of(path).unlink(missing_ok=True)
            draft.replace(path)
        finally:
            _remove(draft)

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
        self.execute(f"ATTACH {literal(str(run.resolve()))} AS other (TYPE duckdb, READ_ONLY)")
        try:
            yield
        finally:
            self.execute("DETACH other")

    @property
    def settings(self) -> dict[str, str]:
        """The `run` table."""
        return read_settings(self._connection)

    def record(self, values: Mapping[str, object]) -> None:
        texts = [str(value) for value in values.values()]
        rows = pa.table([pa.array(each, pa.string()) for each in (values, texts)], ["key", "value"])
        self._with_rows("INSERT OR REPLACE INTO run FROM incoming", rows)

    def update(self, key: str, value: object) -> None:
        """Change an entry that exists. It takes a tenth of the time of `record`."""
        self.execute("UPDATE run SET value = ? WHERE key = ?", str(value), key)

    @property
    def stages(self) -> dict[str, StageRecord]:
        """The records of the stages that have begun, by name."""
        return read_records(self._connection)

    def add_stage(self, record: StageRecord) -> None:
        """In place of any record of that name."""
        self.execute("DELETE FROM _stages WHERE name = ?", record.name)
        write_record(self._connection, record)

    def clear_stage(self, record: StageRecord) -> None:
        """Delete the stage's rows, its shards in the ledger, and its record."""
        for table in record.writes:
            self.run_sql(f"DELETE FROM {table} WHERE {record.rows}", record.parameters)
        self.execute("DELETE FROM _shards WHERE stage = ?", record.name)
        self.execute("DELETE FROM _stages WHERE name = ?", record.name)
        self.record(progress_entries(record.name, PENDING, 0))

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

    def run_script(self, name: str, parameters: Mapping[str, object] | None = None) -> None:
        """Run analysis/sql/NAME.sql."""
        self.run_sql(script(name), parameters)

    def run_sql(self, sql: str, parameters: Mapping[str, object] | None = None) -> None:
        """Run statements that may take long. They read each of the `parameters` as $name, and
        DuckDB refuses one that reads any other."""

        def run() -> None:
            for statement in self._connection.extract_statements(sql):
                used = statement.named_parameters & given.keys()
                self._connection.execute(statement, {name: given[name] for name in used})

        given = parameters or {}
        interruptibly(self._connection, run)

    def execute(self, sql: str, *parameters: object) -> None:
        self._connection.execute(sql, parameters)

    def query(self, sql: str, *parameters: object) -> pa.Table:
        return self._connection.sql(sql, params=parameters).to_arrow_table()

    def stream(self, sql: str, *parameters: object, rows: int) -> pa.RecordBatchReader:
        """Like `query`, so many `rows` at a time. Read it to its end before the next query."""
        return self._connection.sql(sql, params=parameters).to_arrow_reader(rows)

    def value(self, sql: str, *parameters: object) -> Any:
        return self._connection.execute(sql, parameters).fetchall()[0][0]

    def append(self, table: str, rows: pa.Table) -> None:
        self._with_rows(f"INSERT INTO {table} BY NAME FROM incoming", rows)

    def keep(self, table: str, rows: pa.Table) -> None:
        """Make the rows a temporary table."""
        self._with_rows(f"CREATE OR REPLACE TEMPORARY TABLE {table} AS FROM incoming", rows)

    def list_work(self, name: str, parameters: Mapping[str, object]) -> None:
        """Fill the temporary table `work` from sql/work/NAME.sql."""
        items = f"FROM (\n{script(f'work/{name}')}) ORDER BY item"
        self.run_sql(f"CREATE OR REPLACE TEMPORARY TABLE work AS {items}", parameters)

    def _with_rows(self, sql: str, rows: pa.Table) -> None:
        self._connection.register("incoming", rows)
        self._connection.execute(sql)
        self._connection.unregister("incoming")


def _remove_abandoned(draft: Path) -> None:
    """Remove what a killed job left. Raises InUse if a job is still loading its corpus into it."""
    if draft.exists():
        try:
            connect(draft).close()
        except InUse:
            raise
        except UserError:
            pass  # killed before its first write
        _remove(draft)


def _remove(path: Path) -> None:
    log_of(path).unlink(missing_ok=True)
    path.unlink(missing_ok=True)
    remove_spill(path)

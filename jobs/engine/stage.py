"""The two kinds of stage, and how each is run so that a kill loses no more than a shard."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Self, get_type_hints

import pyarrow as pa

from ...analysis.database import Database
from ...analysis.stage_states import (
    DONE,
    PENDING,
    RUNNING,
    key_of,
    progress_entries,
    seconds_of,
    state_of,
)
from ...common.progress import Progress, note
from ...serving.model import Layer, Model
from ..executors import Executor
from ..tasks import Task


@dataclass(frozen=True)
class Settings:
    """The options that decide a run's results. SQL files read them with getvariable()."""

    top_k: int = 10
    top_m: int = 3
    parser: str = "builtin"
    morphemes: str = "builtin"
    seed: int = 0
    score: str = "doa"
    repeats: int = 0  # of a candidate; 0 for as many as fill the corpus's mean length

    @classmethod
    def from_run(cls, stored: dict[str, str]) -> Self:
        return cls(**{name: kind(stored[name]) for name, kind in get_type_hints(cls).items()})


@dataclass(frozen=True)
class Job:
    database: Database
    executor: Executor
    model: Model
    layers: tuple[Layer, ...]
    settings: Settings


@dataclass(frozen=True)
class Stage(ABC):
    """What must be redone after a change follows from these declarations."""

    name: str
    _: KW_ONLY
    reads: tuple[str, ...] = ()  # other stages
    settings: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()  # tables
    rows: str = "true"  # its own, of tables that it shares
    streams: bool = False  # so it needs little memory

    @abstractmethod
    def run(self, job: Job) -> None:
        """Do what is left of the stage, and record it as done."""

    def state(self, database: Database) -> str:
        return self.state_in(database.settings)

    def state_in(self, stored: Mapping[str, str]) -> str:
        return state_of(stored, self.name)

    def clear(self, database: Database) -> None:
        for table in self.writes:
            database.execute(f"DELETE FROM {table} WHERE {self.rows}")
        database.execute("DELETE FROM _shards WHERE stage = ?", self.name)
        database.execute("DELETE FROM run WHERE list_contains(?, key)", list(self.settings))
        database.record(progress_entries(self.name, PENDING, 0))

    def _record_settings(self, job: Job) -> None:
        if self.settings:
            job.database.record({name: getattr(job.settings, name) for name in self.settings})

    def _record_state(self, database: Database, state: str, started: float) -> None:
        database.record(progress_entries(self.name, state, time.monotonic() - started))


@dataclass(frozen=True, kw_only=True)
class DriverStage(Stage):
    """Runs on the driver, in one transaction."""

    @abstractmethod
    def fill(self, job: Job) -> None:
        """Write all of its rows."""

    def run(self, job: Job) -> None:
        self._record_state(job.database, RUNNING, time.monotonic())
        with self.committing(job.database):
            self.fill(job)
            self._record_settings(job)

    @contextmanager
    def committing(self, database: Database) -> Iterator[None]:
        """What the block writes is committed together with the stage's being done."""
        started = time.monotonic()
        with database.transaction():
            yield
            self._record_state(database, DONE, started)
        note(f"{self.name}: {time.monotonic() - started:.1f} s")


@dataclass(frozen=True, kw_only=True)
class SqlStage(DriverStage):
    """Runs analysis/sql/NAME.sql, or the named `scripts`."""

    scripts: tuple[str, ...] = ()

    def fill(self, job: Job) -> None:
        for script in self.scripts or (self.name,):
            job.database.run_script(script)


@dataclass(frozen=True, kw_only=True)
class ShardedStage(Stage):
    """Cuts the items of analysis/sql/work/NAME.sql into shards, and runs a task on each."""

    noun: str  # what an item is
    shard_size: int
    task: Callable[[Job], Task]
    work: str = ""  # the query of its items, if that has another name

    def run(self, job: Job) -> None:
        database, size = job.database, self.shard_size
        other_size = "SELECT count(*) FROM _shards WHERE stage = ? AND shard_size <> ?"
        if database.value(other_size, self.name, size):  # begun by a release with other shards
            with database.transaction():
                self.clear(database)
        started = time.monotonic() - seconds_of(database.settings, self.name)
        with database.transaction():
            self._record_settings(job)
            self._record_state(database, RUNNING, started)
        if total := database.list_work(self.work or self.name):
            self._run_shards(job, total, started)
        database.execute("DROP TABLE work")
        self._record_state(database, DONE, started)

    def store(self, database: Database, rows: pa.Table) -> None:
        [table] = self.writes
        database.append(table, rows)

    def _run_shards(self, job: Job, total: int, started: float) -> None:
        database, size = job.database, self.shard_size
        ledger = database.query("SELECT shard FROM _shards WHERE stage = ?", self.name)
        finished = set(ledger["shard"].to_pylist())
        left = {
            shard: min(size, total - first)
            for shard, first in enumerate(range(0, total, size))
            if shard not in finished
        }
        items = "SELECT * EXCLUDE (item) FROM work WHERE item >= ? AND item < ? ORDER BY item"
        shards = (database.query(items, shard * size, (shard + 1) * size) for shard in left)
        with Progress(self.name, self.noun, total, done=total - sum(left.values())) as progress:
            for shard, rows in zip(left, job.executor.map(self.task(job), shards), strict=True):
                with database.transaction():
                    self.store(database, rows)
                    database.execute("INSERT INTO _shards VALUES (?, ?, ?)", self.name, shard, size)
                    seconds = round(time.monotonic() - started, 2)
                    database.update(key_of(self.name, "seconds"), seconds)
                progress.advance(left[shard])

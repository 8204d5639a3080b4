"""The two kinds of stage, and how each is run so that a kill loses no more than a shard."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self, get_type_hints

import pyarrow as pa

from ..analysis.database import Database
from ..common.progress import Progress, note
from ..serving.model import Layer, Model
from .executor import Executor
from .tasks import Task

PENDING, RUNNING, DONE = "pending", "running", "done"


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
    reads: tuple[str, ...]  # other stages
    settings: tuple[str, ...]
    writes: tuple[str, ...]  # tables
    streams: bool = field(default=False, kw_only=True)  # so it needs little memory
    rows: str = field(default="true", kw_only=True)  # its own, of tables that it shares

    @abstractmethod
    def run(self, job: Job) -> None:
        """Do what is left of the stage, and record it as done."""

    def state(self, database: Database) -> str:
        return self.state_in(database.settings)

    def state_in(self, stored: Mapping[str, str]) -> str:
        return stored.get(f"stage.{self.name}.state", PENDING)

    def clear(self, database: Database) -> None:
        for table in self.writes:
            database.execute(f"DELETE FROM {table} WHERE {self.rows}")
        database.execute("DELETE FROM _shards WHERE stage = ?", self.name)
        database.execute("DELETE FROM run WHERE list_contains(?, key)", list(self.settings))
        database.record(progress_entries(self.name, PENDING, 0))

    def _record(self, job: Job, state: str, started: float) -> None:
        settings = {name: getattr(job.settings, name) for name in self.settings}
        job.database.record(settings | progress_entries(self.name, state, _seconds_since(started)))


@dataclass(frozen=True)
class SqlStage(Stage):
    """Runs analysis/sql/NAME.sql, or the named `scripts`, in one transaction."""

    scripts: tuple[str, ...] = ()

    def run(self, job: Job) -> None:
        started = time.monotonic()
        with job.database.transaction():
            for script in self.scripts or (self.name,):
                job.database.run_script(script)
            self._record(job, DONE, started)
        note(f"{self.name}: {time.monotonic() - started:.1f} s")


@dataclass(frozen=True)
class ShardedStage(Stage):
    """Cuts the items of analysis/sql/work/NAME.sql into shards, and runs a task on each."""

    noun: str  # what an item is
    shard_size: int
    task: Callable[[Job], Task]
    work: str = ""  # another stage's name, if the items are that one's

    def run(self, job: Job) -> None:
        database, size = job.database, self.shard_size
        other_size = "SELECT count(*) FROM _shards WHERE stage = ? AND shard_size <> ?"
        if database.value(other_size, self.name, size):  # begun by a release with other shards
            with database.transaction():
                self.clear(database)
        earlier_seconds = float(database.settings.get(f"stage.{self.name}.seconds", 0))
        started = time.monotonic() - earlier_seconds
        if total := database.list_work(self.work or self.name):
            self._run_shards(job, total, started)
        database.execute("DROP TABLE work")
        self._record(job, DONE, started)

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
        self._record(job, RUNNING, started)
        with Progress(self.name, self.noun, total, done=total - sum(left.values())) as progress:
            for shard, rows in zip(left, job.executor.map(self.task(job), shards), strict=True):
                with database.transaction():
                    self.store(database, rows)
                    database.execute("INSERT INTO _shards VALUES (?, ?, ?)", self.name, shard, size)
                    database.update(f"stage.{self.name}.seconds", _seconds_since(started))
                progress.advance(left[shard])


def _seconds_since(started: float) -> float:
    return round(time.monotonic() - started, 2)


def progress_entries(stage: str, state: str, seconds: float) -> dict[str, object]:
    return {f"stage.{stage}.state": state, f"stage.{stage}.seconds": round(seconds, 2)}

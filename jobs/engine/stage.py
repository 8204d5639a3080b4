"""The kinds of stage, and how each is run so that a kill loses no more than a shard."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pyarrow as pa

from ...analysis.database import Database
from ...analysis.stage_records import StageRecord
from ...analysis.stage_states import DONE, RUNNING, key_of, progress_entries, seconds_of, state_of
from ...common import UserError
from ...common.progress import Progress, note
from ..tasks import Task
from .job import Job

Begin = Callable[[], None]
"""Clears a stage and all that read it, and records its fingerprint. It needs a transaction."""


@dataclass(frozen=True)
class Stage(ABC):
    """One step of a job. What must be redone after a change follows from its declaration.

    Attributes:
        reads: The stages whose results it uses. "texts" is the corpus, with the model.
        parameters: The options that decide its results. Its SQL reads them as $name.
        versions: Those parameters that say only which version of a tool it used. When they change,
            a finished stage is kept, and a half-done one starts again.
        hints: Options that it is given too, but that change only how it works.
        writes: The tables that it fills.
        rows: The SQL condition that picks its own rows, where it shares those tables.
        setup: SQL files that define temporary views and macros for it.
        shown: Whether its parameters also stand in the `run` table, as settings of the whole run.
        streams: Whether it only passes over the activations, and so needs little memory.
    """

    name: str
    _: KW_ONLY
    reads: tuple[str, ...] = ()
    parameters: tuple[str, ...] = ()
    versions: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    rows: str = "true"
    setup: tuple[str, ...] = ()
    shown: bool = False
    streams: bool = False

    @abstractmethod
    def run(self, job: Job, begin: Begin, resuming: bool) -> None:
        """Do the stage, or if `resuming` what is left of it, and record it as done."""

    def state_in(self, stored: Mapping[str, str]) -> str:
        return state_of(stored, self.name)

    def record(
        self, parameters: Mapping[str, Any], begun: Mapping[str, StageRecord]
    ) -> StageRecord:
        """What the run would record of this stage, if it began now."""
        own = {name: parameters[name] for name in self.parameters}
        reads = [begun[name] for name in self.reads]
        return StageRecord.of(self.name, own, reads, self.writes, self.rows)

    def _record_state(self, database: Database, state: str, started: float) -> None:
        database.record(progress_entries(self.name, state, time.monotonic() - started))


@dataclass(frozen=True, kw_only=True)
class DriverStage(Stage):
    """Runs `fill` on the driver, in one transaction. If that fails, its earlier rows are kept.

    `around` is for what cannot be done in a transaction, such as attaching another run.
    """

    fill: Callable[[Job], None]
    around: Callable[[Job], AbstractContextManager[object]] = nullcontext

    def run(self, job: Job, begin: Begin, resuming: bool) -> None:
        database = job.database
        with self.around(job):
            started = time.monotonic()
            if is_new := self.state_in(database.settings) != DONE:
                with database.transaction():  # so that a kill shows as an unfinished stage
                    begin()
                    self._record_state(database, RUNNING, started)
            try:
                with database.transaction():
                    if not is_new:
                        begin()
                    self.fill(job)
                    self._record_state(database, DONE, started)
            except UserError:
                if is_new:  # running it again would not help, so it is not left as unfinished
                    with database.transaction():
                        database.clear_stage(database.stages[self.name])
                raise
        note(f"{self.name}: {time.monotonic() - started:.1f} s")


def sql_stage(name: str, script: str | None = None, **declaration: Any) -> DriverStage:
    """A stage that runs analysis/sql/NAME.sql, or else the named `script`."""

    def fill(job: Job) -> None:
        job.database.run_script(script or name, job.parameters)

    return DriverStage(name, fill=fill, **declaration)


@dataclass(frozen=True, kw_only=True)
class ShardedStage(Stage):
    """Cuts the items of analysis/sql/work/NAME.sql into shards, and runs a task on each."""

    noun: str  # what an item is
    shard_size: int
    task: Callable[[Job], Task]
    at_once: Callable[[Job], int | None] = lambda _: None  # as in `Executor.map`
    work: str = ""  # the query of its items, if that has another name
    derived: Callable[[Job], Mapping[str, object]] = lambda _: {}  # from the model, for that query

    def run(self, job: Job, begin: Begin, resuming: bool) -> None:
        database = job.database
        other_size = "SELECT count(*) FROM _shards WHERE stage = ? AND shard_size <> ?"
        with database.transaction():
            if not resuming or database.value(other_size, self.name, self.shard_size):
                begin()
            started = time.monotonic() - seconds_of(database.settings, self.name)
            self._record_state(database, RUNNING, started)
        database.list_work(self.work or self.name, {**job.parameters, **self.derived(job)})
        counts = "SELECT item // ?, count(*) FROM work GROUP BY 1 ORDER BY 1"
        if sizes := dict(
            zip(*database.query(counts, self.shard_size).to_pydict().values(), strict=True)
        ):
            self._run_shards(job, sizes, started)
        database.execute("DROP TABLE work")
        self._record_state(database, DONE, started)

    def store(self, job: Job, rows: pa.Table) -> None:
        """Write what the task gave for one shard."""
        [table] = self.writes
        job.database.append(table, rows)

    def _run_shards(self, job: Job, sizes: dict[int, int], started: float) -> None:
        """`sizes` has each shard's number of items."""
        database, size, total = job.database, self.shard_size, sum(sizes.values())
        ledger = database.query("SELECT shard FROM _shards WHERE stage = ?", self.name)
        finished = set(ledger["shard"].to_pylist())
        left = {shard: count for shard, count in sizes.items() if shard not in finished}
        items = "SELECT * EXCLUDE (item) FROM work WHERE item >= ? AND item < ? ORDER BY item"
        shards = (database.query(items, shard * size, (shard + 1) * size) for shard in left)
        with Progress(self.name, self.noun, total, done=total - sum(left.values())) as progress:
            for shard, rows in zip(
                left, job.executor.map(self.task(job), shards, self.at_once(job)), strict=True
            ):
                with database.transaction():
                    self.store(job, rows)
                    database.execute("INSERT INTO _shards VALUES (?, ?, ?)", self.name, shard, size)
                    seconds = round(time.monotonic() - started, 2)
                    database.update(key_of(self.name, "seconds"), seconds)
                progress.advance(left[shard])

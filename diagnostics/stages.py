"""Stages that share their tables with other diagnoses, and touch only their own rows."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from ..analysis.database import Database
from ..common.progress import note
from ..jobs.stage import DONE, Job, ShardedStage, Stage

Tables = Mapping[str, pa.Table]  # by the name of the run's table


def stage_name(diagnosis: str, step: str) -> str:
    return f"{diagnosis}/{step}"


def diagnosis_of(stage: Stage) -> str:
    return stage.name.partition("/")[0]


def append(database: Database, diagnosis: str, tables: Tables) -> None:
    for name, rows in tables.items():
        database.append(name, rows.append_column("diagnosis", pa.repeat(diagnosis, len(rows))))


@dataclass(frozen=True)
class OwnShards(ShardedStage):
    def store(self, database: Database, rows: pa.Table) -> None:
        append(database, diagnosis_of(self), {self.writes[0]: rows})

    def clear(self, database: Database) -> None:
        database.execute(f"DELETE FROM {self.writes[0]} WHERE diagnosis = ?", diagnosis_of(self))
        Stage.clear(replace(self, writes=()), database)


@dataclass(frozen=True)
class ComputedStage(Stage):
    """Runs a function on the driver, and stores its tables in one transaction."""

    tables: Callable[[], Tables]

    def run(self, job: Job) -> None:
        started = time.monotonic()
        tables = self.tables()
        with job.database.transaction():
            append(job.database, diagnosis_of(self), tables)
            self._record(job, DONE, started)
        note(f"{self.name}: {time.monotonic() - started:.1f} s")

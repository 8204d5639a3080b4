"""Stages that share their tables with other diagnoses, and touch only their own rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa

from ..analysis.database import Database
from ..jobs.engine.stage import DriverStage, Job, ShardedStage, Stage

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


@dataclass(frozen=True, kw_only=True)
class ComputedStage(DriverStage):
    """Stores the tables that a function gives."""

    tables: Callable[[], Tables]

    def fill(self, job: Job) -> None:
        append(job.database, diagnosis_of(self), self.tables())

"""Stages that share their tables with other diagnoses, and touch only their own rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from ..jobs.engine.job import Job
from ..jobs.engine.stage import ShardedStage

Tables = Mapping[str, pa.Table]  # by the name of the run's table

OWN_ROWS = "diagnosis = $diagnosis"


def append(job: Job, tables: Tables) -> None:
    """Store the rows as those of the job's diagnosis."""
    for name, rows in tables.items():
        key = pa.repeat(job.parameters["diagnosis"], len(rows))
        job.database.append(name, rows.append_column("diagnosis", key))


@dataclass(frozen=True)
class OwnShards(ShardedStage):
    def store(self, job: Job, rows: pa.Table) -> None:
        append(job, {self.writes[0]: rows})

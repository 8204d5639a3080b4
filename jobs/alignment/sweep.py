"""The sweep: the model reads every text, and the driver takes in what the workers have reduced."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from ...analysis import reductions
from .. import tasks
from ..engine.job import Job
from ..engine.stage import ShardedStage
from ..tasks import Task

SHARDS_BETWEEN_MERGES = 32


@dataclass(frozen=True)
class _Sweep(ShardedStage):
    def store(self, job: Job, rows: Mapping[str, pa.Table]) -> None:
        database = job.database
        for table, some in rows.items():
            database.append(table, some)
        # A merge rewrites each unit's K texts, so with a large K it waits for more.
        shards = SHARDS_BETWEEN_MERGES + job.parameters["top_k"] // self.shard_size
        if database.value("SELECT count(*) FROM _sums") > shards * len(rows["_sums"]):
            reductions.merge(database)


def _task(job: Job) -> Task:
    files = job.database.shard_files
    task = tasks.sweep if files is None else partial(tasks.sweep_to_file, files=files)
    top_k = job.parameters["top_k"]
    if job.parameters["keep"]:  # top texts that an append let go could never be found again
        top_k = max(top_k, reductions.reduced_for(job.database))
    return partial(task, layers=job.layers, top_k=top_k)


SWEEP_ALL = _Sweep(
    "sweep",
    reads=("texts",),
    parameters=("layers", "units", "pool", "keep"),
    hints=("top_k", "seed"),
    shown=True,
    writes=("_activations", "_sums", "_extremes"),
    setup=("keep/sample",),
    noun="texts",
    shard_size=tasks.SWEEP_SHARD,
    task=_task,
    at_once=lambda job: tasks.sweeps_at_once(job.layers),
    streams=True,
)
SWEEP_TO_FILES = replace(SWEEP_ALL, writes=("_shard_files", "_sums", "_extremes"))  # --shards
SWEEP_SAMPLE = replace(  # --keep
    SWEEP_ALL, parameters=(*SWEEP_ALL.parameters, "seed"), setup=("keep/sample", "keep/prune")
)


def from_reductions(script: str, job: Job) -> None:
    """Run a SQL file that reads the sweep's sums and extremes."""
    reductions.complete(job.database, tasks.units_table(job.layers), job.parameters["top_k"])
    job.database.run_script(script, job.parameters)

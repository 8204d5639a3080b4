"""The stages that studies need."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...analysis.database import Database
from ...common.progress import note
from .. import tasks
from ..stage import DONE, Job, ShardedStage, SqlStage, Stage, progress_entries
from ..stages import match_concepts
from . import occlusion
from .embedding import embed_concepts
from .inclusion import split_means


@dataclass(frozen=True)
class ScipyStage(Stage):
    """Has `fill` write its tables afresh, in one transaction. It needs no model."""

    fill: Callable[..., None]

    def run(self, job: Job) -> None:
        self.run_on(job.database)

    def run_on(self, database: Database, *arguments: object) -> None:
        started = time.monotonic()
        with database.transaction():
            self.clear(database)
            self.fill(database, *arguments)
            database.record(progress_entries(self.name, DONE, time.monotonic() - started))
        note(f"{self.name}: {time.monotonic() - started:.1f} s")


MATCH_ALL = ShardedStage(
    "match_all",
    reads=("candidates",),
    settings=(),
    writes=("_all_occurrences",),
    noun="texts",
    shard_size=4096,
    task=partial(match_concepts, "_candidates"),
    work="match",
)

SINGLE = ShardedStage(
    "single",
    reads=("candidates",),
    settings=(),
    writes=("_all_alone",),
    noun="candidates",
    shard_size=2048,
    task=lambda job: partial(tasks.concept_activations, layers=job.layers, replication=None),
)

SELECTIVITY_BY_M = SqlStage(
    "selectivity_by_m",
    reads=("sweep", "replicate", "draws", "match_all", "single"),
    settings=(),
    writes=("_selectivity_by_m",),
    scripts=("studies/measure_selectivity",),
)

INCLUSION = ScipyStage(
    "inclusion",
    reads=("sweep", "match_all"),
    settings=(),
    writes=("_split_means",),
    fill=split_means,
)

OCCLUSION = ShardedStage(
    "occlusion",
    reads=("top_texts", "match_all"),
    settings=(),
    writes=("_occluded",),
    noun="texts",
    shard_size=2048,
    task=lambda job: partial(occlusion.activations, layers=job.layers),
)

LOSS_EFFECT = ShardedStage(
    "loss_effect",
    reads=("match", "draws", "predictions"),
    settings=(),
    writes=("_occluded_losses",),
    noun="texts",
    shard_size=1024,
    task=lambda job: occlusion.losses,
)

VECTORS = ScipyStage(
    "vectors",
    reads=("alignments",),
    settings=(),
    writes=("_vectors", "_dendrogram"),
    fill=embed_concepts,
)

STUDIES: tuple[Stage, ...] = (
    MATCH_ALL,
    SINGLE,
    SELECTIVITY_BY_M,
    INCLUSION,
    OCCLUSION,
    LOSS_EFFECT,
    VECTORS,
)

"""The stages that studies need."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...analysis.database import Database
from .. import tasks
from ..alignment.stages import match_concepts
from ..engine.stage import DriverStage, Job, ShardedStage, SqlStage, Stage
from . import occlusion
from .inclusion import split_means
from .vectors import embed_concepts


@dataclass(frozen=True, kw_only=True)
class ScipyStage(DriverStage):
    """It needs no model, and so can also run without a job."""

    compute: Callable[..., None]

    def fill(self, job: Job) -> None:
        self.compute(job.database)

    def redo(self, database: Database, *arguments: object) -> None:
        """If this fails, what it found before is kept."""
        with self.committing(database):
            self.clear(database)
            self.compute(database, *arguments)


MATCH_ALL = ShardedStage(
    "match_all",
    reads=("candidates",),
    writes=("_all_occurrences",),
    noun="texts",
    shard_size=4096,
    task=partial(match_concepts, "_candidates"),
    work="match",
)

SINGLE = ShardedStage(
    "single",
    reads=("candidates",),
    writes=("_all_alone",),
    noun="candidates",
    shard_size=2048,
    task=lambda job: partial(tasks.concept_activations, layers=job.layers, replication=None),
    work="studies/single",
)

SELECTIVITY_BY_M = SqlStage(
    "selectivity_by_m",
    reads=("sweep", "replicate", "draws", "match_all", "single"),
    writes=("_selectivity_by_m",),
    scripts=("studies/measure_selectivity",),
)

INCLUSION = ScipyStage(
    "inclusion",
    reads=("sweep", "match_all"),
    writes=("_split_means",),
    compute=split_means,
)

OCCLUSION = ShardedStage(
    "occlusion",
    reads=("top_texts", "match_all"),
    writes=("_occluded",),
    noun="texts",
    shard_size=2048,
    task=lambda job: partial(occlusion.activations, layers=job.layers),
    work="studies/occlusion",
)

LOSS_EFFECT = ShardedStage(
    "loss_effect",
    reads=("match", "draws", "predictions"),
    writes=("_occluded_losses",),
    noun="texts",
    shard_size=1024,
    task=lambda job: occlusion.losses,
    work="studies/loss_effect",
)

VECTORS = ScipyStage(
    "vectors",
    reads=("alignments",),
    writes=("_vectors", "_dendrogram"),
    compute=embed_concepts,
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

"""The stages that studies need."""

from functools import partial
from pathlib import Path

from .. import tasks
from ..alignment.stages import match_concepts
from ..engine.stage import DriverStage, ShardedStage, sql_stage
from . import occlusion
from .inclusion import split_means
from .vectors import embed_concepts

MATCH_ALL = ShardedStage(
    "match_all",
    reads=("candidates",),
    parameters=("matching",),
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

SELECTIVITY_BY_M = sql_stage(
    "selectivity_by_m",
    "studies/measure_selectivity",
    reads=("sweep", "replicate", "draws", "match_all", "single"),
    writes=("_selectivity_by_m",),
)

INCLUSION = DriverStage(
    "inclusion",
    reads=("sweep", "match_all"),
    writes=("_split_means",),
    fill=lambda job: split_means(job.database),
)

OCCLUSION = ShardedStage(
    "occlusion",
    reads=("top_texts", "match_all"),
    parameters=("sample_units", "seed", "matching"),
    writes=("_occluded",),
    noun="texts",
    shard_size=2048,
    task=lambda job: partial(
        occlusion.activations, layers=job.layers, by_tokens=bool(job.parameters["matching"])
    ),
    work="studies/occlusion",
)

LOSS_EFFECT = ShardedStage(
    "loss_effect",
    reads=("match", "draws", "predictions"),
    parameters=("sample", "matching"),
    writes=("_occluded_losses",),
    noun="texts",
    shard_size=1024,
    task=lambda job: partial(occlusion.losses, by_tokens=bool(job.parameters["matching"])),
    work="studies/loss_effect",
)


def vectors_from(file: Path, encoding: str | None = None) -> DriverStage:
    """It needs no model. Its parameter is the hash of the file."""
    return DriverStage(
        "vectors",
        reads=("alignments",),
        parameters=("vectors_hash",),
        writes=("_vectors", "_dendrogram"),
        fill=lambda job: embed_concepts(job.database, file, encoding),
    )


VECTORS = vectors_from(Path())  # stands for that stage in the catalogue

"""The stages of insertion and ablation."""

from functools import partial

from ...serving.graphs.ablation import ablatable
from ..engine.stage import ShardedStage, Stage, sql_stage
from ..predictions import PREDICTIONS
from ..tasks import text_activations
from ..units import Units
from . import tasks

INSERTION: tuple[Stage, ...] = (
    ShardedStage(
        "insert",
        reads=("alignments", "match", "draws"),
        parameters=("texts",),
        writes=("_inserted",),
        noun="texts",
        shard_size=512,
        task=lambda job: partial(text_activations, layers=job.layers),
        work="validation/insert",
    ),
    sql_stage("insertion", "validation/insertion", reads=("insert",), writes=("insertion",)),
)

ABLATION: tuple[Stage, ...] = (
    PREDICTIONS,
    ShardedStage(
        "ablate",
        reads=("alignments", "match", "predictions"),
        parameters=("texts", "seed"),
        writes=("_ablated",),
        noun="trials",
        shard_size=512,
        task=lambda job: partial(
            tasks.ablate, units=Units.of_job(job), seed=job.parameters["seed"]
        ),
        work="validation/ablate",
        derived=lambda job: {"ablatable": ablatable(job.model)},
    ),
    sql_stage(
        "ablation", "validation/ablation", reads=("ablate",), writes=("_ablation", "class_effects")
    ),
)

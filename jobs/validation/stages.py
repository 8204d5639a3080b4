"""The stages of each check."""

from functools import partial

from ..alignment.stages import JUDGING
from ..engine.stage import ShardedStage, SqlStage, Stage
from ..predictions import PREDICTIONS
from ..units import Units
from . import tasks

# These two copy their figures from another run.
TWIN = SqlStage("twin", reads=("evidence",), writes=("twin",), scripts=("validation/twin",))
SECOND_CORPUS = SqlStage(
    "second_corpus",
    reads=("alignments",),
    writes=("_second_evidence",),
    scripts=("validation/second_corpus", *JUDGING, "validation/store_second"),
)

INSERTION: tuple[Stage, ...] = (
    ShardedStage(
        "insert",
        reads=("alignments", "match"),
        writes=("_inserted",),
        noun="texts",
        shard_size=512,
        task=lambda job: partial(tasks.insert, layers=job.layers),
        work="validation/insert",
    ),
    SqlStage(
        "insertion",
        reads=("insert",),
        writes=("insertion",),
        scripts=("validation/insertion",),
    ),
)

ABLATION: tuple[Stage, ...] = (
    ShardedStage(
        "ablate",
        reads=("alignments", "match", "predictions"),
        writes=("_ablated",),
        noun="trials",
        shard_size=512,
        task=lambda job: partial(tasks.ablate, units=Units.of_job(job), seed=job.settings.seed),
        work="validation/ablate",
    ),
    SqlStage(
        "ablation",
        reads=("ablate",),
        writes=("_ablation", "class_effects"),
        scripts=("validation/ablation",),
    ),
)

VALIDATION = (TWIN, SECOND_CORPUS, *INSERTION, PREDICTIONS, *ABLATION)

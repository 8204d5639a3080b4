"""The stages of each check."""

from functools import partial

from ..predictions import PREDICTIONS
from ..stage import Job, ShardedStage, SqlStage, Stage
from ..stages import JUDGING
from ..tasks import Task
from . import tasks


def _ablate(job: Job) -> Task:
    live = job.database.query("""
        SELECT depth, unit, mean_activation FROM _ranges JOIN layers USING (layer)
        WHERE NOT dead ORDER BY depth, unit
    """)
    return partial(tasks.ablate, layers=job.layers, live=live, seed=job.settings.seed)


# These two copy their figures from another run.
TWIN = SqlStage(
    "twin", reads=("evidence",), settings=(), writes=("twin",), scripts=("validation/twin",)
)
SECOND_CORPUS = SqlStage(
    "second_corpus",
    reads=("alignments",),
    settings=(),
    writes=("_second_evidence",),
    scripts=("validation/second_corpus", *JUDGING, "validation/store_second"),
)

INSERTION: tuple[Stage, ...] = (
    ShardedStage(
        "insert",
        reads=("alignments", "match"),
        settings=(),
        writes=("_inserted",),
        noun="texts",
        shard_size=512,
        task=lambda job: partial(tasks.insert, layers=job.layers),
    ),
    SqlStage(
        "insertion",
        reads=("insert",),
        settings=(),
        writes=("insertion",),
        scripts=("validation/insertion",),
    ),
)

ABLATION: tuple[Stage, ...] = (
    ShardedStage(
        "ablate",
        reads=("alignments", "match", "predictions"),
        settings=(),
        writes=("_ablated",),
        noun="trials",
        shard_size=512,
        task=_ablate,
    ),
    SqlStage(
        "ablation",
        reads=("ablate",),
        settings=(),
        writes=("_ablation", "class_effects"),
        scripts=("validation/ablation",),
    ),
)

VALIDATION = (TWIN, SECOND_CORPUS, *INSERTION, PREDICTIONS, *ABLATION)

"""The stages that `gloss` and `validate` add for a language model. Both read the glosses."""

from functools import partial

from ...common import UserError
from ...common.progress import note
from ...common.unit_lists import UnitList, parse_units
from ...serving.model import NEXT_WORD
from ..engine.job import Job
from ..engine.runner import update
from ..engine.stage import ShardedStage
from .ablation import ablate
from .promotion import promote
from .silencers import silenceable

PROMOTED = ShardedStage(
    "promoted_tokens",
    reads=("glosses",),
    parameters=("promoted",),
    writes=("_promoted_tokens",),
    noun="units",
    shard_size=1024,
    task=lambda job: partial(promote, layers=job.layers, k=job.parameters["promoted"]),
    work="effects/promote",
)


def update_promoted_tokens(job: Job, count: int) -> None:
    """With a `count` of 0, any that the run has are kept."""
    if NEXT_WORD not in job.model.task_outputs or not count:
        return
    if update(job.given(promoted=count), [PROMOTED]):
        without = """
            SELECT DISTINCT layer FROM _glosses ANTI JOIN _promoted_tokens USING (layer)
            WHERE NOT dead ORDER BY layer
        """
        if layers := job.database.query(without)["layer"].to_pylist():
            note(f"No promoted tokens, as no direct path was found from: {', '.join(layers)}.")


def why_no_token_ablation(job: Job) -> str | None:
    if not silenceable(job.model, job.layers):
        return f"the units of {', '.join(x.name for x in job.layers)} cannot be silenced"
    return None


def update_token_ablation(job: Job, texts: int, units: UnitList | None, sample_units: int) -> None:
    """Of these `units`, or else of a random sample. The job has the layers that were glossed."""
    begun, layers = job.database.stages, silenceable(job.model, job.layers)
    query = "SELECT layer || ':' || unit FROM _glosses WHERE NOT dead AND list_contains(?, layer)"
    live = set(job.database.query(query, layers)[0].to_pylist())
    if units is not None:
        named = [f"{x}:{unit}" for x, own in sorted(parse_units(units).items()) for unit in own]
        if unknown := [name for name in named if name not in live]:
            raise UserError(
                f"{unknown[0]} is not a glossed unit of {', '.join(layers)}, or it is dead."
            )
        job = job.given(units=",".join(named), sample_units=None)
    else:
        if len(live) > sample_units:
            note(
                f"Ablating {sample_units:,} random units of {len(live):,}. "
                "--units or --sample-units chooses others."
            )
        job = job.given(units=None, sample_units=sample_units)
    if texts > (peaks := begun["glosses"].parameters["top_k"]):
        note(f"Texts for each unit: at most {peaks:,}, as `gloss --top-k` kept no more peaks.")

    reads = ["glosses"]
    if promoted := begun.get(PROMOTED.name):
        update(job.given(**promoted.parameters), [PROMOTED])  # it may have been interrupted
        reads.append(PROMOTED.name)
    stage = ShardedStage(
        "token_ablation",
        reads=tuple(reads),
        parameters=("texts", "units", "sample_units"),
        writes=("_token_ablations",),
        noun="texts",
        shard_size=64,
        task=lambda job: partial(ablate, layers=job.layers),
        work="effects/ablate",
        derived=lambda _: {"ablatable": layers},
    )
    update(job.given(texts=texts), [stage])

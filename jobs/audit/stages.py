"""The audit, step by step. The mined strings and the user's concepts each have these stages.

The units' means and deviations follow from the sweep alone, so another --top-k redoes none of this.
"""

from dataclasses import replace
from functools import partial

import pyarrow as pa

from ...analysis.evidence import judge
from ...common import UserError
from ...common.progress import Progress, note
from ..engine.job import Job
from ..engine.stage import DriverStage, ShardedStage, Stage, sql_stage
from ..units import Units
from . import trials
from .attribution import explain_predictions
from .cues import locate
from .miner import mine

MINED, OWN = "cue_id >= 0", "cue_id < 0"
TEXTS = ("audit/texts",)
SAMPLES = (*TEXTS, "audit/samples")


def _cues(job: Job, rows: str) -> pa.Table:
    return job.database.query(f"SELECT cue_id, strings, regexes FROM _cues WHERE {rows} ORDER BY 1")


def _editor(job: Job) -> trials.Editor:
    neutral = job.database.query("FROM _neutral ORDER BY word")["word"].to_pylist()
    cues = _cues(job, OWN if job.parameters["own"] else MINED)
    return trials.Editor(cues, neutral, job.parameters["seed"])


def _neutral_words(job: Job) -> None:
    job.database.run_script("audit/neutral")
    if not job.database.value("SELECT count(*) FROM _neutral"):
        raise UserError("The corpus has no words to make filler of.")


def _own_evidence(job: Job) -> None:
    """Every concept as a label of every live unit: on all texts, and then within each class."""
    database = job.database
    present = "SELECT DISTINCT class FROM _predictions WHERE class IS NOT NULL ORDER BY class"
    classes = [None, *database.query(present)["class"].to_pylist()]
    if database.value("SELECT count(*) FROM _draws ANTI JOIN _kept USING (text_id)"):
        note("The evidence for your concepts is an estimate, from the texts that --keep stored.")
    with Progress("own_evidence", "sets of texts", len(classes)) as progress:
        for class_ in classes:
            judge(
                database,
                texts="FROM _predictions" + ("" if class_ is None else f" WHERE class = {class_}"),
                labels="SELECT layer, unit, cue_id AS concept_id FROM _ranges CROSS JOIN _cues "
                f"WHERE {OWN} AND NOT dead",
                occurrences="SELECT cue_id AS concept_id, text_id FROM _cue_occurrences "
                f"WHERE {OWN}",
                leave_out_top_texts=False,  # no text chose these concepts
            )
            database.run_script("audit/own_evidence", {"class": class_})
            progress.advance(1)


NEUTRAL = DriverStage(
    "neutral", reads=("predictions",), writes=("_neutral",), setup=TEXTS, fill=_neutral_words
)
MINE = ShardedStage(
    "mine",
    reads=("predictions",),
    parameters=("candidates",),
    writes=("_cues",),
    rows=MINED,
    setup=TEXTS,
    noun="corpus",
    shard_size=1,
    task=lambda job: partial(mine, candidates=job.parameters["candidates"]),
    work="audit/mine",
)


def own_cues(cues: pa.Table) -> Stage:
    """The user's concepts, in the place of mining."""
    return DriverStage(
        "own_cues",
        reads=("texts",),
        parameters=("concepts_hash",),
        writes=("_cues",),
        rows=OWN,
        fill=lambda job: job.database.append("_cues", cues),
    )


def measuring(own: bool) -> list[Stage]:
    """The stages that measure the mined strings, or the user's `own` concepts."""
    return _for_cues(
        own,
        # Which texts have each cue.
        ShardedStage(
            "locate",
            reads=("own_cues" if own else "mine",),
            writes=("_cue_occurrences",),
            noun="texts",
            shard_size=2048,
            task=lambda job: partial(locate, cues=_cues(job, OWN if own else MINED)),
            work="match",
        ),
        *_MEASURING,
    )


def ablating(own: bool) -> list[Stage]:
    """The stages that find the units that carry each of them."""
    return _for_cues(own, *_ABLATING)


def _for_cues(own: bool, *stages: Stage) -> list[Stage]:
    """Both kinds of cue use one set of tables, in which the user's have ids below 0."""
    if not own:
        return [replace(stage, rows=MINED) for stage in stages]
    shared = {"locate", *(stage.name for stage in (*_MEASURING, *_ABLATING))}

    def named(name: str) -> str:
        return f"own_{name}" if name in shared else name

    return [
        replace(stage, name=named(stage.name), reads=tuple(map(named, stage.reads)), rows=OWN)
        for stage in stages
    ]


_MEASURING = (
    # A rough measure of every cue.
    ShardedStage(
        "screen",
        reads=("locate", "neutral"),
        parameters=("own", "seed"),
        writes=("_screened",),
        setup=SAMPLES,
        noun="trials",
        shard_size=1024,
        task=lambda job: partial(trials.screen, editor=_editor(job)),
        work="audit/screen",
    ),
    # A good measure of the best, on fresh texts and against controls.
    sql_stage(
        "choose",
        "audit/choose",
        reads=("screen",),
        parameters=("own", "top"),
        writes=("_chosen",),
        setup=SAMPLES,
    ),
    ShardedStage(
        "measure",
        reads=("choose",),
        parameters=("own", "texts", "seed"),
        writes=("_trials",),
        setup=SAMPLES,
        noun="trials",
        shard_size=512,
        task=lambda job: partial(trials.measure, editor=_editor(job)),
        work="audit/measure",
    ),
    sql_stage(
        "effects",
        "audit/effects",
        reads=("measure",),
        parameters=("own",),
        writes=("_effects",),
        setup=SAMPLES,
    ),
)
_ABLATING = (
    # The units that carry each, and how much of it goes with them.
    ShardedStage(
        "carriers",
        reads=("sweep", "effects"),
        parameters=("own", "seed"),
        writes=("_carriers",),
        setup=SAMPLES,
        noun="cues",
        shard_size=1,
        task=lambda job: partial(
            trials.find_carriers, editor=_editor(job), units=Units.of_job(job)
        ),
        work="audit/carriers",
    ),
    ShardedStage(
        "undo",
        reads=("carriers",),
        parameters=("own", "seed"),
        writes=("_undoings",),
        setup=SAMPLES,
        noun="trials",
        shard_size=512,
        task=lambda job: partial(trials.undo, units=Units.of_job(job), seed=job.parameters["seed"]),
        work="audit/undo",
    ),
    sql_stage(
        "undone",
        "audit/undone",
        reads=("undo",),
        parameters=("own",),
        writes=("_undone",),
        setup=SAMPLES,
    ),
)
# The user's concepts are also judged as labels of every unit.
OWN_EVIDENCE = DriverStage(
    "own_evidence",
    reads=("sweep", "own_locate", "predictions"),
    writes=("own_evidence",),
    fill=_own_evidence,
)
ERRORS = ShardedStage(
    "errors",
    reads=("sweep", "predictions"),
    parameters=("errors",),
    writes=("explanations",),
    setup=TEXTS,
    noun="errors",
    shard_size=1,
    task=lambda job: partial(explain_predictions, units=Units.of_job(job)),
    work="audit/errors",
)

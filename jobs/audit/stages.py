"""The audit, step by step. The mined strings and the user's concepts each have these stages."""

from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from ...common.progress import Progress
from ..engine.stage import DriverStage, Job, ShardedStage, SqlStage, Stage
from ..units import Units
from . import trials
from .attribution import explain_predictions
from .cues import locate
from .miner import mine

MINED, OWN = "cue_id >= 0", "cue_id < 0"


def _cues(job: Job) -> pa.Table:
    return job.database.query("SELECT cue_id, strings, regexes FROM cues ORDER BY cue_id")


def _editor(job: Job) -> trials.Editor:
    neutral = job.database.query("FROM _neutral ORDER BY word")["word"].to_pylist()
    return trials.Editor(_cues(job), neutral, job.settings.seed)


@dataclass(frozen=True)
class Steps:
    """The stages that test the mined strings, or the user's `own` concepts. Both use one set of
    tables, in which the user's have ids below 0."""

    own: bool

    @property
    def screening(self) -> tuple[Stage, ...]:
        return self._named(_LOCATE, _SCREEN)

    @property
    def measuring(self) -> tuple[Stage, ...]:
        return self._named(_CHOOSE, _MEASURE, _EFFECTS)

    @property
    def ablating(self) -> tuple[Stage, ...]:
        return self._named(_CARRIERS, _UNDO, _UNDONE)

    def _named(self, *stages: Stage) -> tuple[Stage, ...]:
        prefix, rows = ("own_", OWN) if self.own else ("", MINED)
        return tuple(replace(stage, name=prefix + stage.name, rows=rows) for stage in stages)


@dataclass(frozen=True, kw_only=True)
class GivenCues(DriverStage):
    """The user's concepts, in the place of mining."""

    cues: pa.Table

    def fill(self, job: Job) -> None:
        job.database.append("_cues", self.cues)


@dataclass(frozen=True, kw_only=True)
class EvidenceByClass(SqlStage):
    """Runs its scripts on all texts, and then within each class."""

    def fill(self, job: Job) -> None:
        present = "SELECT DISTINCT class FROM _predictions WHERE class IS NOT NULL ORDER BY class"
        classes = [None, *job.database.query(present)["class"].to_pylist()]
        with Progress(self.name, "sets of texts", len(classes)) as progress:
            for class_ in classes:
                job.database.set_variables({"class": class_})
                super().fill(job)
                progress.advance(1)


def given(cues: pa.Table) -> Stage:
    return GivenCues("own_cues", writes=("_cues",), rows=OWN, cues=cues)


NEUTRAL = SqlStage(
    "neutral", reads=("predictions",), writes=("_neutral",), scripts=("audit/neutral",)
)
MINE = ShardedStage(
    "mine",
    reads=("predictions",),
    writes=("_cues",),
    rows=MINED,
    noun="corpus",
    shard_size=1,
    task=lambda job: partial(
        mine, candidates=job.database.value("SELECT getvariable('candidates')")
    ),
    work="audit/mine",
)
# Which texts have each cue.
_LOCATE = ShardedStage(
    "locate",
    writes=("_cue_occurrences",),
    noun="texts",
    shard_size=2048,
    task=lambda job: partial(locate, cues=_cues(job)),
    work="match",
)
# A rough measure of every cue.
_SCREEN = ShardedStage(
    "screen",
    writes=("_screened",),
    noun="trials",
    shard_size=1024,
    task=lambda job: partial(trials.screen, editor=_editor(job)),
    work="audit/screen",
)
# A good measure of the best, on fresh texts and against controls.
_CHOOSE = SqlStage("choose", writes=("_chosen",), scripts=("audit/choose",))
_MEASURE = ShardedStage(
    "measure",
    writes=("_trials",),
    noun="trials",
    shard_size=512,
    task=lambda job: partial(trials.measure, editor=_editor(job)),
    work="audit/measure",
)
_EFFECTS = SqlStage("effects", writes=("_effects",), scripts=("audit/effects",))
# The units that carry each, and how much of it goes with them.
_CARRIERS = ShardedStage(
    "carriers",
    writes=("_carriers",),
    noun="cues",
    shard_size=1,
    task=lambda job: partial(trials.find_carriers, editor=_editor(job), units=Units.of_job(job)),
    work="audit/carriers",
)
_UNDO = ShardedStage(
    "undo",
    writes=("_undoings",),
    noun="trials",
    shard_size=512,
    task=lambda job: partial(trials.undo, units=Units.of_job(job), seed=job.settings.seed),
    work="audit/undo",
)
_UNDONE = SqlStage("undone", writes=("_undone",), scripts=("audit/undone",))
# The user's concepts are also judged as labels of every unit.
OWN_EVIDENCE = EvidenceByClass(
    "own_evidence",
    reads=("sweep", "own_locate"),
    writes=("own_evidence",),
    scripts=("audit/own_evidence", "evidence/scores", "evidence/verdicts", "audit/store_evidence"),
)
ERRORS = ShardedStage(
    "errors",
    reads=("predictions",),
    writes=("explanations",),
    noun="errors",
    shard_size=1,
    task=lambda job: partial(explain_predictions, units=Units.of_job(job)),
    work="audit/errors",
)

"""The audit, step by step. The mined strings and the user's concepts each have these stages."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from ...common.progress import Progress
from ..stage import DONE, Job, ShardedStage, SqlStage, Stage
from ..tasks import Task
from . import trials
from .cues import locate
from .explaining import explain_predictions
from .mining import mine
from .units import Units


def units_of(job: Job) -> Units:
    return Units.of_run(job.database.query, job.model, job.layers)


def _cues(job: Job) -> pa.Table:
    return job.database.query("SELECT cue_id, strings, regexes FROM cues ORDER BY cue_id")


def _editor(job: Job) -> trials.Editor:
    neutral = job.database.query("FROM _neutral ORDER BY word")["word"].to_pylist()
    return trials.Editor(_cues(job), neutral, job.settings.seed)


@dataclass(frozen=True)
class Steps:
    """The stages that test the mined strings, or the user's `own` concepts."""

    own: bool

    @property
    def screening(self) -> tuple[Stage, ...]:
        return (
            # Which texts have each cue.
            self._sharded(
                "locate",
                "_cue_occurrences",
                "texts",
                2048,
                lambda job: partial(locate, cues=_cues(job)),
                work="match",
            ),
            # A rough measure of every cue.
            self._sharded(
                "screen",
                "_screened",
                "trials",
                1024,
                lambda job: partial(trials.screen, editor=_editor(job)),
            ),
        )

    @property
    def measuring(self) -> tuple[Stage, ...]:
        return (
            self._sql("choose", "_chosen"),
            # A good measure of the best, on fresh texts and against controls.
            self._sharded(
                "measure",
                "_trials",
                "trials",
                512,
                lambda job: partial(trials.measure, editor=_editor(job)),
            ),
            self._sql("effects", "_effects"),
        )

    @property
    def ablating(self) -> tuple[Stage, ...]:
        return (
            # The units that carry each, and how much of it goes with them.
            self._sharded(
                "carriers",
                "_carriers",
                "cues",
                1,
                lambda job: partial(trials.find_carriers, editor=_editor(job), units=units_of(job)),
            ),
            self._sharded(
                "undo",
                "_undoings",
                "trials",
                512,
                lambda job: partial(trials.undo, units=units_of(job), seed=job.settings.seed),
            ),
            self._sql("undone", "_undone"),
        )

    @property
    def _rows(self) -> str:
        return "cue_id < 0" if self.own else "cue_id >= 0"

    def _sql(self, step: str, table: str) -> Stage:
        name = "own_" * self.own + step
        return SqlStage(name, (), (), (table,), (f"audit/{step}",), rows=self._rows)

    def _sharded(
        self,
        step: str,
        table: str,
        noun: str,
        size: int,
        task: Callable[[Job], Task],
        work: str = "",
    ) -> Stage:
        name, work = "own_" * self.own + step, work or f"audit/{step}"
        return ShardedStage(name, (), (), (table,), noun, size, task, work, rows=self._rows)


@dataclass(frozen=True)
class EvidenceByClass(Stage):
    """Judges the user's concepts as labels of every unit: on all texts, then within each class."""

    def run(self, job: Job) -> None:
        database, started = job.database, time.monotonic()
        present = "SELECT DISTINCT class FROM _predictions WHERE class IS NOT NULL ORDER BY class"
        classes = [None, *database.query(present)["class"].to_pylist()]
        scripts = (
            "audit/own_evidence",
            "evidence/scores",
            "evidence/verdicts",
            "audit/store_evidence",
        )
        with Progress(self.name, "sets of texts", len(classes)) as progress, database.transaction():
            for class_ in classes:
                database.set_variables({"class": class_})
                for script in scripts:
                    database.run_script(script)
                progress.advance(1)
            self._record(job, DONE, started)


NEUTRAL = SqlStage(
    "neutral", reads=("predictions",), settings=(), writes=("_neutral",), scripts=("audit/neutral",)
)
MINE = ShardedStage(
    "mine",
    reads=("predictions",),
    settings=(),
    writes=("_cues",),
    rows="cue_id >= 0",
    noun="corpus",
    shard_size=1,
    task=lambda job: partial(
        mine, candidates=job.database.value("SELECT getvariable('candidates')")
    ),
    work="audit/mine",
)
OWN_EVIDENCE = EvidenceByClass(
    "own_evidence", reads=("sweep", "own_locate"), settings=(), writes=("own_evidence",)
)
ERRORS = ShardedStage(
    "errors",
    reads=("predictions",),
    settings=(),
    writes=("explanations",),
    noun="errors",
    shard_size=1,
    task=lambda job: partial(explain_predictions, units=units_of(job)),
    work="audit/errors",
)

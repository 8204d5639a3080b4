"""The stages of `gloss`. The corpus is in `texts` before the first of them runs."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ...analysis.stage_states import DONE, RUNNING, seconds_of, state_of
from ...common import UserError
from ...common.hashes import fingerprint
from ...common.progress import note
from ..engine.job import Job
from ..engine.runner import update
from ..engine.stage import Begin, ShardedStage, Stage
from . import tasks
from .dictionaries import dictionary_of, note_rare_features
from .glosser import Glosser, Rows
from .label_scores import Labels, concept_labels, score_labels
from .labels import UnitLabel
from .totals import remove_checkpoints


@dataclass(frozen=True, kw_only=True)
class SummingStage(Stage):
    """Takes a few long steps, each of which adds up shards into checkpoints beside the run.

    `steps` yields the rows of each step after those that are done, and they are committed together.
    """

    steps: Callable[[Job, int], Iterator[Rows]]

    def run(self, job: Job, begin: Begin, resuming: bool) -> None:
        database = job.database
        if not resuming:
            remove_checkpoints(database.path)
        with database.transaction():
            if not resuming:
                begin()
            started = time.monotonic() - seconds_of(database.settings, self.name)
            self._record_state(database, RUNNING, started)
        done = database.value("SELECT count(*) FROM _shards WHERE stage = ?", self.name)
        for step, rows in enumerate(self.steps(job, done), done):
            with database.transaction():
                for table, some in rows.items():
                    database.append(table, some)
                database.execute("INSERT INTO _shards VALUES (?, ?, 1)", self.name, step)
                self._record_state(database, RUNNING, started)
            remove_checkpoints(database.path)
        remove_checkpoints(database.path)  # a kill may have come just after the last commit
        self._record_state(database, DONE, started)


SPLIT = ShardedStage(
    "gloss_split",
    reads=("texts",),
    parameters=("seed",),
    writes=("_gloss_texts",),
    noun="texts",
    shard_size=2048,
    task=lambda job: partial(tasks.split, seed=job.parameters["seed"]),
    streams=True,
)

GLOSSES = SummingStage(
    "glosses",
    reads=("gloss_split",),
    parameters=("layers", "units", "dictionary_hash", "terms", "sites", "top_k", "seed"),
    writes=(
        *("_gloss_layers", "_glosses", "gloss_terms", "top_tokens"),
        *("_gloss_examples", "_site_spans", "dictionaries"),
    ),
    steps=lambda job, done: Glosser.prepare(job).steps(done),
)


def update_glosses(job: Job) -> None:
    """The job has the parameters of GLOSSES."""
    update(job, [SPLIT])
    job.database.run_script("glosses/halves", job.parameters)
    _check_halves(job)
    features = dictionary_of(job.layers)
    update(job.given(dictionary_hash=features and features.hash), [GLOSSES])
    if features and not features.dictionary.encoder.linear:
        note_rare_features(job.database)


def _check_halves(job: Job) -> None:
    share = job.database.value("SELECT avg(held_out::INTEGER) FROM halves")
    if share in (None, 0, 1):
        raise UserError(
            "Glosses are fitted on one half of the texts and judged on the other, and one half is "
            "empty. Give more texts that differ from each other, or more --sites."
        )
    if not 1 / 4 <= share <= 3 / 4:
        note(
            f"Warning: the held-out half has {share:.0%} of the texts. Texts with much wording in "
            "common stay together. If they share a template, remove it with --preprocess."
        )


def update_label_scores(job: Job, labels: Sequence[UnitLabel]) -> None:
    stage = _scoring("file", lambda _: labels, parameters=("labels_hash",))
    update(job.given(labels_hash=fingerprint(json.dumps(labels))), [stage])


def update_concept_scores(job: Job) -> None:
    """Score the concepts of `explain` as labels, if the run has both them and glosses."""
    if all(state_of(job.database.settings, name) == DONE for name in ("glosses", "alignments")):
        update(job, [_scoring("concepts", concept_labels, reads=("alignments",))])


def _scoring(
    source: str, labels_of: Labels, reads: tuple[str, ...] = (), parameters: tuple[str, ...] = ()
) -> Stage:
    return SummingStage(
        f"{source}_scores",
        reads=("glosses", *reads),
        parameters=parameters,
        writes=("_label_scores",),
        rows=f"source = '{source}'",
        steps=partial(score_labels, source=source, labels_of=labels_of),
    )

"""Scoring labels as glosses are scored: each is a rule of one term, on the same held-out half."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from ...analysis.scripts import script
from ...common.progress import note
from ...glosses.fitting_sums import Scales
from ...glosses.selection import Rules
from ...glosses.statistics import blocks_of
from ...glosses.values import Units
from ..engine.job import Job
from . import tasks
from .dictionaries import dictionary_of
from .glosser import UNITS_IN_A_PASS, Rows
from .labels import Label, UnitLabel
from .passes import Half
from .rows import score_columns, scores_of

Labels = Callable[[Job], Sequence[UnitLabel]]


def concept_labels(job: Job) -> list[UnitLabel]:
    """The concepts that `explain` found for a unit, as one label."""
    return [
        UnitLabel(layer, unit, " | ".join(strings), Label(tuple(strings), tuple(kinds)))
        for layer, unit, strings, kinds in zip(
            *job.database.query(script("glosses/concepts")).to_pydict().values(), strict=True
        )
    ]


def score_labels(job: Job, done: int, *, source: str, labels_of: Labels) -> Iterator[Rows]:
    """The rows of each pass after the first `done`."""
    database, labels = job.database, labels_of(job)
    glossed = database.query(
        "FROM _glosses JOIN _gloss_layers USING (layer) ORDER BY depth, unit"
    ).to_pydict()
    rows = {key: row for row, key in enumerate(zip(glossed["layer"], glossed["unit"], strict=True))}
    known = sorted((x for x in labels if x[:2] in rows), key=lambda x: rows[x[:2]])
    if left_out := len(labels) - len(known):
        note(f"Labels of units that have no gloss in this run, and are not scored: {left_out:,}.")
    if not known:
        return

    columns = {name: np.array(values) for name, values in glossed.items()}
    settings = database.stages["glosses"].parameters
    signed = frozenset(columns["layer"][columns["signed"]].tolist())
    # Only the command that glossed a dictionary has labels for it, and so has it at hand.
    layers = (
        job.layers if dictionary_of(job.layers) else job.model.select_layers(settings["layers"])
    )
    sparse = database.value("SELECT count(*) > 0 FROM dictionaries WHERE sparse")
    units = Units(layers, signed, sparse).only(columns["layer"], columns["unit"])
    scales = Scales(*(columns[name] for name in Scales._fields))
    database.run_script("glosses/halves", settings)
    for first in range(done * UNITS_IN_A_PASS, len(known), UNITS_IN_A_PASS):
        some = known[first : first + UNITS_IN_A_PASS]
        wanted, column = np.unique([rows[each[:2]] for each in some], return_inverse=True)
        numbers: dict[Label, int] = {}
        terms = np.array([numbers.setdefault(each.label, len(numbers)) for each in some])
        rules = [
            Rules(terms[block, None, None], np.ones((len(terms[block]), 1, 1)))
            for block in blocks_of(len(some))
        ]
        task = partial(tasks.judge_labels, units=units.take(wanted), scales=scales.take(wanted))
        task = partial(task, labels=list(numbers), rules=rules, columns=column)
        subject = len(some), database.stages[f"{source}_scores"].fingerprint, first
        judged = Half.of(job, held_out=True).add_up("labels", task, *subject)
        scores = scores_of(rules, judged, settings["seed"])
        if source == "file" and (absent := np.flatnonzero(scores.sites == 0)).size:
            name = some[absent[0]].name
            note(
                f'Warning: labels that hold at no held-out site, such as "{name:.40}": '
                f"{len(absent):,}. A label is looked for as it is written. "
                'Give a description the columns "string" or "regex", to say where it holds.'
            )
        layer_names, unit_numbers, names, _ = zip(*some, strict=True)
        named = {"layer": layer_names, "unit": unit_numbers, "label": names}
        table = {**named, "source": [source] * len(some), "sites": scores.sites}
        yield {"_label_scores": pa.table(table | score_columns(scores))}

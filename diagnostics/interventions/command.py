"""Diagnostic interventions: whether the network uses the feature that a probe reads."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Unpack

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import Count, File, Names, Range, Spelling
from ...common.options import checked, listed
from ...common.progress import note
from ...jobs.runs.texts import layers_table
from ...serving.graphs.ablation import ablatable
from ...serving.model import NEXT_WORD, Layer, Model, load_model
from ...serving.network import Network
from ...text.suites import Suites
from ..diagnosis import Diagnosis, Result, diagnose
from ..flags import DiagnosisFlags, FittingFlags
from ..probes.regression import Array, Design
from ..sequences.recorder import record, stored_states
from ..sequences.verbs import verb_of
from ..stages import Tables
from .edits import edit_and_score
from .lessons import Lesson, feature_lesson, number_lesson, read_feature
from .steering import Gradient, Setting, Steering, fit_feature

SHARD = 128  # items


class InterventionFlags(FittingFlags, DiagnosisFlags, total=False):
    """The shared options of `intervene`."""


@checked
def intervene(
    model: PathLike,
    data: Suites,
    db: File,
    *,
    train: Annotated[Suites | None, Spelling("FILE", "several")] = None,
    probe: Annotated[str | None, Spelling("NAME")] = None,
    target: Annotated[str | None, Spelling("COLUMN")] = None,
    wrong_column: Annotated[str | None, Spelling("COLUMN")] = None,
    eta: Annotated[float | Sequence[float], Range(0), Spelling("SIZE,...", "commas")] = 0.5,
    step: Annotated[int, Range(0)] = 0,
    layers: Names | None = None,
    limit: Count | None = None,
    **options: Unpack[InterventionFlags],
) -> Result:
    """Edit a feature of each subject in the state, such as its number, and see what the verb does.

    The result's table is `interventions`.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Files of agreement items, or "agreement" to generate them. With `probe`, a table with
            the columns prefix, good, bad, subject and the target.
        db: A new file, or any run of this model.
        train: Items for the probes to learn from. By default, the other folds of `data`, of 5.
        probe: Edit the feature that this diagnosis of `db` learned, such as probe:tags, and not
            the subject's number.
        target: Which of its targets, if it has several.
        wrong_column: The column with the value to which the wrong edit moves each item. By
            default, it is a random other value.
        eta: The sizes of the edit.
        step: Edit this many words after the subject.
        layers: The states to edit. By default, every h and c, or a transformer's residual stream.
        limit: Take only this many items of each condition.
    """
    penalty, seed = float(options["penalty"]), options["seed"]
    etas = sorted(set(map(float, listed(eta))))
    if not etas:
        raise UserError("--eta needs a number.")
    if probe is None and (target or wrong_column):
        raise UserError("--target and --wrong-column go with --probe.")
    if probe is not None and train is not None:
        raise UserError("--probe brings its own training texts. Leave out --train.")
    loaded = load_model(model)
    chosen = _editable(loaded, layers)

    settings = {"eta": etas, "step": step, "penalty": penalty, "seed": seed, "limit": limit}
    if probe is None:
        lesson = number_lesson(data, train, limit, seed, options)
    else:
        feature = read_feature(Path(db), probe, target)
        lesson = feature_lesson(data, feature, wrong_column, limit, seed, options)
        settings["feature"] = feature.name
    if step >= (farthest := max(verb_of(item) - item.anchor for item in lesson.edited)):
        raise UserError(f"--step must come before a verb, so here it is at most {farthest - 1}.")
    with diagnose(
        "intervene",
        loaded,
        db,
        data=data,
        items={**lesson.tables, "_state_layers": layers_table(chosen)},
        settings=settings,
        options=options,
        layers=chosen,
    ) as diagnosis:
        record(diagnosis, chosen, "last", after_start=True)
        learn = _gradients if loaded.cell and probe is None else _settings
        steering = learn(diagnosis, chosen, lesson, penalty)
        diagnosis.shards(
            "edit",
            work="diagnostics/edit",
            writes="_interventions",
            noun="items",
            shard_size=SHARD,
            task=partial(edit_and_score, steering=steering, etas=etas, step=step, seed=seed),
        )
        _count_left_out(diagnosis, len(lesson.edited))
        diagnosis.sql("effects", "diagnostics/interventions", ["interventions"])
    return diagnosis.result


def _editable(model: Model, names: str | Sequence[str] | None) -> tuple[Layer, ...]:
    if NEXT_WORD not in model.task_outputs:
        raise UserError(
            "intervene needs a recurrent language model or a causal transformer, "
            f"which {model.name} is not."
        )
    states = list(Network.of(model).columns) if model.cell else ablatable(model)
    if names is None:
        names = [name for name in states if name.startswith("residual")] or states
    chosen = model.select_layers(states if names == "all" else names)
    if others := [layer.name for layer in chosen if layer.name not in states]:
        raise UserError(
            f"{others[0]} is not passed to the next step, so edit one of {', '.join(states)}."
        )
    return chosen


def _gradients(
    diagnosis: Diagnosis, layers: Sequence[Layer], lesson: Lesson, penalty: float
) -> dict[str, Steering]:
    """The penalty is not rescaled to the states, since the weights' norm sets an edit's size."""

    def fit() -> Tables:
        rows = []
        for keys, states, plural in _samples(diagnosis, layers, lesson):
            probe = Design(states).fit(plural, penalty)
            rows.append(keys | {"weights": probe.weights[:, 1], "bias": probe.bias[1]})
        return {"intervention_probes": pa.Table.from_pylist(rows)}

    diagnosis.compute("fit", fit, ["intervention_probes"])
    own = "FROM intervention_probes WHERE diagnosis = ? AND layer = ? ORDER BY fold"
    return {
        layer.name: Gradient.of(diagnosis.database.query(own, diagnosis.key, layer.name))
        for layer in layers
    }


def _settings(
    diagnosis: Diagnosis, layers: Sequence[Layer], lesson: Lesson, penalty: float
) -> dict[str, Steering]:
    def fit() -> Tables:
        parts = []
        for keys, states, values in _samples(diagnosis, layers, lesson):
            rows = fit_feature(states, values, lesson.classes, penalty)
            for name, key in keys.items():
                rows = rows.append_column(name, pa.repeat(key, len(rows)))
            parts.append(rows)
        return {"intervention_features": pa.concat_tables(parts)}

    diagnosis.compute("fit", fit, ["intervention_features"])
    own = """
        FROM intervention_features WHERE diagnosis = ? AND layer = ?
        ORDER BY fold, list_position(?::VARCHAR[], class)
    """
    query, classes = diagnosis.database.query, lesson.classes
    return {
        layer.name: Setting.of(query(own, diagnosis.key, layer.name, list(classes or ())), classes)
        for layer in layers
    }


def _samples(
    diagnosis: Diagnosis, layers: Sequence[Layer], lesson: Lesson
) -> Iterator[tuple[dict[str, object], Array, Array]]:
    """Each layer and fold, with the states and values of the other folds. A class is an index."""
    samples = diagnosis.database.query(
        """
        SELECT
            coalesce(fold, -1) AS fold, value,
            list_position(?::VARCHAR[], coalesce(class, number)) - 1 AS code
        FROM _states LEFT JOIN _verbs USING (diagnosis, item_id)
        LEFT JOIN _probe_targets USING (diagnosis, item_id, position)
        WHERE diagnosis = ? AND layer = ? ORDER BY item_id, position
        """,
        *(list(lesson.classes or ()), diagnosis.key, layers[0].name),
    )
    values = np.asarray(samples["code" if lesson.classes else "value"])
    for layer in layers:
        states = stored_states(diagnosis, layer)
        for fold in range(lesson.folds):
            trains = np.asarray(samples["fold"]) != fold
            if len(np.unique(values[trains])) < max(len(lesson.classes or ()), 2):
                needed = " and ".join(lesson.classes or ["different"])
                raise UserError(f"The probes need {needed:.200} subjects. Give more items.")
            yield {"layer": layer.name, "fold": fold}, states[trains], values[trains]


def _count_left_out(diagnosis: Diagnosis, items: int) -> None:
    edited = "SELECT count(DISTINCT item_id) FROM _interventions WHERE diagnosis = ?"
    reason = "a verb form that is not one known token, or no such --step before the verb"
    if not (count := diagnosis.database.value(edited, diagnosis.key)):
        raise UserError(f"No item can be edited: each has {reason}.")
    if count < items:
        note(f"Items left out, for {reason}: {items - count:,}.")

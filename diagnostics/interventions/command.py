"""Diagnostic interventions: whether the network uses the number that a probe reads."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Unpack

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import Count, File, Names, Range, Spelling
from ...common.options import checked, listed
from ...common.progress import note
from ...jobs.runs.texts import layers_table
from ...serving.model import NEXT_WORD, Layer, Model, load_model
from ...serving.network import Network
from ...text.suites import PLURAL, Suites
from ..diagnosis import Diagnosis, Result, diagnose
from ..flags import DiagnosisFlags, FittingFlags
from ..probes.regression import Design
from ..sequences.items import TEST, TRAIN, apart_from, sequences_table, shuffled_ranks
from ..sequences.recorder import record, stored_states
from ..sequences.verbs import read_agreement, verb_of, verbs_table
from ..stages import Tables
from .edits import Probes, edit_and_score

FOLDS = 5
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
    eta: Annotated[float | Sequence[float], Range(0), Spelling("SIZE,...", "commas")] = 0.5,
    step: Annotated[int, Range(0)] = 0,
    layers: Names | None = None,
    limit: Count | None = None,
    **options: Unpack[InterventionFlags],
) -> Result:
    """Move the state after each subject towards its true number, and see what the verb does.

    The result's table is `interventions`.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Files of agreement items, or "agreement" to generate them.
        db: A new file, or any run of this model.
        train: Items for the probes to learn from. By default, the other folds of `data`, of 5.
        eta: The sizes of the edit.
        step: Edit this many words after the subject.
        layers: The states to edit. By default, every h and c.
        limit: Take only this many items of each condition.
    """
    penalty, seed = options["penalty"], options["seed"]
    etas = sorted(set(map(float, listed(eta))))
    if not etas:
        raise UserError("--eta needs a number.")
    loaded = load_model(model)
    chosen = _editable(loaded, layers)

    items = read_agreement(data, limit)
    if step >= (farthest := max(verb_of(item) - item.anchor for item in items)):
        raise UserError(f"--step must come before a verb, so here it is at most {farthest - 1}.")
    if train is None:
        splits, folds = [TEST] * len(items), shuffled_ranks(items, seed) % FOLDS
    else:
        splits = apart_from(others := read_agreement(train, limit), items)
        items = others + items
        folds = np.where(np.array(splits) == TEST, 0, -1)
    windows = [
        range(item.anchor, verb_of(item)) if train is None or split == TRAIN else ()
        for item, split in zip(items, splits, strict=True)
    ]
    with diagnose(
        "intervene",
        loaded,
        db,
        data=data,
        items={
            "_sequences": sequences_table(items, windows, splits),
            "_verbs": verbs_table(items).append_column("fold", pa.array(folds)),
            "_state_layers": layers_table(chosen),
        },
        settings={
            "eta": etas,
            "step": step,
            "penalty": float(penalty),
            "seed": seed,
            "limit": limit,
        },
        options=options,
        layers=chosen,
    ) as diagnosis:
        record(diagnosis, chosen, "last")
        fit = partial(_fit, diagnosis, chosen, int(folds.max()) + 1, penalty)
        diagnosis.compute("fit", fit, ["intervention_probes"])
        probes = _stored_probes(diagnosis, chosen)
        diagnosis.shards(
            "edit",
            work="diagnostics/verbs",
            writes="_interventions",
            noun="items",
            shard_size=SHARD,
            task=partial(edit_and_score, probes=probes, etas=etas, step=step, seed=seed),
        )
        _count_left_out(diagnosis, splits.count(TEST))
        diagnosis.sql("effects", "diagnostics/interventions", ["interventions"])
    return diagnosis.result


def _editable(model: Model, names: str | Sequence[str] | None) -> tuple[Layer, ...]:
    if model.cell is None or NEXT_WORD not in model.task_outputs:
        raise UserError(f"intervene needs a recurrent language model, which {model.name} is not.")
    states = list(Network.of(model).columns)
    chosen = model.select_layers(states if names in (None, "all") else names)
    if gates := [layer.name for layer in chosen if layer.name not in states]:
        raise UserError(
            f"{gates[0]} is not passed to the next step, so edit one of {', '.join(states)}."
        )
    return chosen


def _fit(diagnosis: Diagnosis, layers: Sequence[Layer], folds: int, penalty: float) -> Tables:
    """Fit a probe of grammatical number for each layer and fold, on the steps from subject to verb.

    The penalty is not rescaled to the states, since the weights' norm also sets the size of an
    edit.
    """
    samples = diagnosis.database.query(
        """
        SELECT fold, (number = ?)::INTEGER AS plural
        FROM _states JOIN _verbs USING (diagnosis, item_id)
        WHERE diagnosis = ? AND layer = ? ORDER BY item_id, position
        """,
        *(PLURAL, diagnosis.key, layers[0].name),
    )
    plural, rows = np.asarray(samples["plural"]), []
    for layer in layers:
        states = stored_states(diagnosis, layer)
        for fold in range(folds):
            trains = np.asarray(samples["fold"]) != fold
            if len(np.unique(plural[trains])) < 2:
                raise UserError("The probes need singular and plural subjects. Give more items.")
            probe = Design(states[trains]).fit(plural[trains], penalty)
            weights, bias = probe.weights[:, 1], probe.bias[1]
            rows.append({"layer": layer.name, "fold": fold, "weights": weights, "bias": bias})
    return {"intervention_probes": pa.Table.from_pylist(rows)}


def _stored_probes(diagnosis: Diagnosis, layers: Sequence[Layer]) -> Probes:
    own = "FROM intervention_probes WHERE diagnosis = ? AND layer = ? ORDER BY fold"
    found = {each.name: diagnosis.database.query(own, diagnosis.key, each.name) for each in layers}
    return {
        name: (np.array(rows["weights"].to_pylist()), np.asarray(rows["bias"]))
        for name, rows in found.items()
    }


def _count_left_out(diagnosis: Diagnosis, items: int) -> None:
    edited = "SELECT count(DISTINCT item_id) FROM _interventions WHERE diagnosis = ?"
    reason = "a verb form that is not one known token, or no such --step before the verb"
    if not (count := diagnosis.database.value(edited, diagnosis.key)):
        raise UserError(f"No item can be edited: each has {reason}.")
    if count < items:
        note(f"Items left out, for {reason}: {items - count:,}.")

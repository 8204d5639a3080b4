"""One layer's probes for one target, with their baselines."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...common.arrays import as_lists
from ..sequences.items import WHOLE
from ..stages import Tables
from .regression import Array, Design, Probe
from .samples import Samples
from .weight_masks import importances, masking_curves


@dataclass(frozen=True)
class Fitting:
    penalty: float
    seed: int
    by_step: bool
    masking: bool


def fit_probes(samples: Samples, states: Array, untrained: Array | None, how: Fitting) -> Tables:
    """Fit one layer's probes and baselines. `states` and `untrained` have a row for each sample."""
    trains, values = samples.trains, samples.values
    design, held_out = Design(states[trains]), states[~trains]
    penalty = how.penalty * design.typical_variance
    probe, control = design.fit(values[trains], penalty), samples.control(how.seed)
    answers = {
        "trained": (values, probe.predict(held_out)),
        "control": (control, design.fit(control[trains], penalty).predict(held_out)),
    }
    if untrained is not None:
        twins = _fit(untrained[trains], values[trains], how)
        answers["untrained"] = values, twins.predict(untrained[~trains])

    probes: dict[int | None, Probe] = {None: probe}
    for step, here in samples.steps.items() if how.by_step else ():
        probes[step] = _fit(states[trains & here], values[trains & here], how)

    importance = importances(probe, design)
    order = np.argsort(-importance, kind="stable")
    ranks = {"unit": order, "rank": np.arange(len(order)) + 1, "importance": importance[order]}
    tables = {
        "probe_predictions": pa.concat_tables(
            _predictions(samples, name, *pair) for name, pair in answers.items()
        ),
        "probe_weights": pa.concat_tables(_weights(samples, *each) for each in probes.items()),
        "probe_units": pa.table(ranks),
    }
    if how.masking:
        tables["probe_masking"] = masking_curves(
            probe, design, order, values[trains], (held_out, values[~trains]), penalty, how.seed
        )
    return tables


def read_probe(samples: Samples, rows: pa.Table) -> Probe:
    """Rebuild a probe from its rows of `probe_weights`."""
    weights = np.asarray(pc.list_flatten(rows["weights"])).reshape(len(rows), -1).T
    classes = samples.classes and np.asarray(pc.index_in(rows["class"], samples.classes))
    return Probe(weights, np.asarray(rows["bias"]), classes)


def _fit(states: Array, values: Array, how: Fitting) -> Probe:
    design = Design(states)
    return design.fit(values, how.penalty * design.typical_variance)


def _predictions(samples: Samples, probe: str, values: Array, predicted: Array) -> pa.Table:
    held_out = samples.rows.filter(~samples.trains)
    positions, actual = np.asarray(held_out["position"]), values[~samples.trains]
    if (classes := samples.classes) is None:
        answers = {"value": actual, "predicted_value": predicted}
    else:
        answers = {"class": classes.take(actual), "predicted_class": classes.take(predicted)}
    keys = {
        "item_id": held_out["item_id"],
        "position": pa.array(positions, mask=positions == WHOLE),
    }
    return pa.table({"probe": pa.repeat(probe, len(held_out))} | keys | answers)


def _weights(samples: Samples, step: int | None, probe: Probe) -> pa.Table:
    rows = {
        "step": pa.array([step] * len(probe.bias), pa.int32()),
        "weights": as_lists(probe.weights.T),
        "bias": probe.bias,
    }
    classes = {} if samples.classes is None else {"class": samples.classes.take(probe.classes)}
    return pa.table(rows | classes)

"""Probes tested where they were not trained: at other steps, and on other layers."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...serving.model import Layer
from ..diagnosis import Diagnosis
from ..sequences.recorder import stored_states
from ..stages import Tables
from .layer_probes import read_probe
from .regression import Array, Probe, score_of
from .samples import Samples

Place = tuple[str, int | None]  # a layer and a step; None for all steps together


def generalise(diagnosis: Diagnosis, layers: Sequence[Layer], targets: Sequence[Samples]) -> Tables:
    probes = [_stored_probes(diagnosis, samples) for samples in targets]
    rows: list[dict[str, Any]] = []
    for layer in layers:
        states = stored_states(diagnosis, layer)
        for samples, own in zip(targets, probes, strict=True):
            rows += _cells(samples, own, layer, states)
    return {"_generalisation": pa.Table.from_pylist(rows)}


def _stored_probes(diagnosis: Diagnosis, samples: Samples) -> dict[Place, Probe]:
    own = "FROM probe_weights WHERE diagnosis = ? AND target = ? ORDER BY class"
    rows = diagnosis.database.query(own, diagnosis.key, samples.target)
    places = rows.append_column("row", pa.array(range(len(rows))))
    groups = places.group_by(["layer", "step"], use_threads=False).aggregate([("row", "list")])
    return {
        (group["layer"], group["step"]): read_probe(samples, pc.take(rows, group["row_list"]))
        for group in groups.to_pylist()
    }


def _cells(
    samples: Samples, probes: dict[Place, Probe], layer: Layer, states: Array
) -> Iterator[dict[str, Any]]:
    """Score probes on one layer's held-out states, step by step.

    The probes are this layer's from every step, and those of equally wide layers from the same
    step.
    """
    for step in [step for name, step in probes if name == layer.name]:
        here = ~samples.trains if step is None else ~samples.trains & samples.steps[step]
        tested, values = states[samples.states[here]], samples.values[here]
        subsets = {name: mask[here] for name, mask in samples.subsets.items() if mask[here].any()}
        for (trained_layer, trained_step), probe in probes.items():
            temporal = trained_layer == layer.name and None not in (step, trained_step)
            if temporal or (trained_step == step and len(probe.weights) == layer.units):
                predicted = probe.predict(tested)
                for subset, mask in subsets.items():
                    yield {
                        "target": samples.target,
                        "subset": subset,
                        "trained_layer": trained_layer,
                        "trained_step": trained_step,
                        "tested_layer": layer.name,
                        "tested_step": step,
                        "score": score_of(values[mask], predicted[mask]),
                        "samples": int(mask.sum()),
                    }

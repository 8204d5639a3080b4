"""What the checks do to a shard."""

import numpy as np
import pyarrow as pa

from ...common.arrays import as_lists, finite_or_null
from ...serving.inference import Inference
from ..predictions import outcomes
from ..units import Units, random_for


def ablate(inference: Inference, shard: pa.Table, *, units: Units, seed: int) -> pa.Table:
    """Each text's outcome with its `units` set to their means, and with as many random ones."""
    tokens, groups, controls = inference.encode(shard["text"].to_pylist()), [], []
    for row in shard.select(["subject", "depth", "units", "text_id"]).to_pylist():
        groups.append(units.group(row["depth"], row["units"]))
        controls.append(units.control(groups[-1], random_for(seed, row["subject"], row["text_id"])))
    loss, log_probabilities = outcomes(inference, tokens, shard, units.ablation(groups))
    random_loss, _ = outcomes(inference, tokens, shard, units.ablation(controls))
    random_loss[[not len(control) for control in controls]] = np.nan
    kept = ("depth", "unit", "concept_id", "units", "text_id", "contains")
    return pa.table(
        {
            **{name: shard[name] for name in kept},
            "loss": finite_or_null(loss),
            "log_probabilities": as_lists(log_probabilities),
            "random_units": [np.sort(units.unit[control]) for control in controls],
            "random_loss": finite_or_null(random_loss),
        }
    )

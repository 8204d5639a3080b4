"""What the checks do to a shard."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...serving.inference import Ablation, Inference
from ...serving.model import Layer
from ..predictions import as_lists, outcomes
from ..tasks import finite_or_null, wanted_activations


def insert(inference: Inference, shard: pa.Table, *, layers: Sequence[Layer]) -> pa.Table:
    return wanted_activations(inference, shard["text"].to_pylist(), shard, layers)


def ablate(
    inference: Inference, shard: pa.Table, *, layers: Sequence[Layer], live: pa.Table, seed: int
) -> pa.Table:
    """Each text's outcome with its `units` set to their means, and with as many random ones."""
    means = np.full((len(layers), max(layer.units for layer in layers)), np.nan, np.float32)
    means[live["depth"].to_numpy(), live["unit"].to_numpy()] = live["mean_activation"].to_numpy()
    tokens = inference.encode(shard["text"].to_pylist())

    def without(units: pa.Array) -> tuple[pa.Array, pa.Array]:
        text = pc.list_parent_indices(units).to_numpy()
        depth, unit = shard["depth"].to_numpy()[text], units.flatten().to_numpy()
        ablation = Ablation(layers, text, depth, unit, means[depth, unit])
        loss, log_probabilities = outcomes(inference, tokens, shard, ablation)
        loss[pc.list_value_length(units).to_numpy() == 0] = np.nan
        return finite_or_null(loss), as_lists(log_probabilities)

    def random_units(trial: dict[str, int]) -> list[int]:
        """Other live units of the layer, drawn afresh for each text."""
        others = np.setdiff1d(np.flatnonzero(np.isfinite(means[trial["depth"]])), trial["units"])
        rng = np.random.default_rng([seed % 2**63, trial["subject"], trial["text_id"]])
        return sorted(rng.permutation(others)[: np.size(trial["units"])].tolist())

    trials = shard.select(["subject", "depth", "units", "text_id"]).to_pylist()
    controls = pa.array(map(random_units, trials), pa.list_(pa.int32()))
    loss, log_probabilities = without(shard["units"].combine_chunks())
    kept = ("depth", "unit", "concept_id", "units", "text_id", "contains")
    return pa.table(
        {
            **{name: shard[name] for name in kept},
            "loss": loss,
            "log_probabilities": log_probabilities,
            "random_units": controls,
            "random_loss": without(controls)[0],
        }
    )

"""What the focus and the rest each add to a logit, for a shard of foci."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...common.arrays import Integers
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...serving.network import BIAS
from ...serving.recurrent import Recurrent
from .splits import Foci, split_states

BATCH = 128  # foci, so that a step's parts stay in the cache


def contributions(inference: Inference, shard: pa.Table) -> pa.Table:
    net = Recurrent(inference)
    return pa.concat_tables(_split(net, batch) for batch in _of_one_length(shard))


def _of_one_length(shard: pa.Table) -> Iterator[pa.Table]:
    lengths = pc.list_value_length(shard["ids"]).to_numpy()
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        yield from (shard.take(rows[at : at + BATCH]) for at in range(0, len(rows), BATCH))


def _split(net: Recurrent, batch: pa.Table) -> pa.Table:
    """Split each logit between the focus and the rest.

    The logit itself comes from the backend, so it is an independent check on the sum of the parts.
    """
    tokens, words = (_matrix(batch[name]) for name in ("ids", "word_ids"))
    kind, first, stop, rival = (
        batch[name].to_numpy()[:, None] for name in ("kind", "first", "stop", "rival_id")
    )
    steps = np.arange(tokens.shape[1])
    inside = (first <= steps) & (steps < stop)
    foci = Foci(kind[:, 0] == "start", inside, inside | (kind == "biases"))

    weights, top = net.network.weights, f"{net.layers[-1]}.h"
    readout, contested = weights[net.network.readout], rival != NO_WORD
    directions = readout[words] - contested[..., None] * readout[rival]
    bias = weights[BIAS][words] - contested * weights[BIAS][rival]
    texts, places = np.unique(tokens, axis=0, return_inverse=True)
    whole = net.run(texts, components=[top]).components[top][places]
    parts = [states[top][:2] for states in split_states(net.network, tokens, foci)]
    beta, gamma = np.einsum("spfu,fsu->pfs", np.array(parts), directions)

    rows, positions = kept = np.nonzero(steps >= first)
    return (
        batch.select(["item_id", "focus_id"])
        .take(rows)
        .append_column("position", pa.array(positions))
        .append_column("contribution", pa.array(beta[kept]))
        .append_column("rest", pa.array(gamma[kept]))
        .append_column("bias", pa.array(bias[kept]))
        .append_column("logit", pa.array(((whole * directions).sum(axis=2) + bias)[kept]))
    )


def _matrix(lists: pa.ChunkedArray) -> Integers:
    return np.asarray(pc.list_flatten(lists), np.int64).reshape(len(lists), -1)

"""Test items under many masks at once."""

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...common.arrays import Integers
from ...serving.causal import Causal, Change
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...serving.recurrent import Recurrent
from .questions import Questions
from .surprisal import Bits, Reader, bits

Block = tuple[Questions, Integers]  # and the index of each item's condition


def count_correct(
    inference: Inference, shard: pa.Table, *, blocks: Sequence[Block], conditions: int
) -> pa.Table:
    """For each ablation in the shard, count each condition's items that are still correct, and
    add up their margins."""
    silenced = [np.array(columns, np.int64) for columns in shard["columns"].to_pylist()]
    read = _recurrent_surprisals if inference.model.cell else _causal_surprisals
    counts, margins = (np.zeros((conditions, len(shard)), kind) for kind in (np.int64, float))
    for questions, condition in blocks:
        surprisals = read(inference, questions, silenced)
        np.add.at(counts, condition, questions.judge(surprisals).T)
        np.add.at(margins, condition, questions.judge(surprisals, margin=True).T)
    return pa.table(
        {
            "ablation_id": np.tile(shard["ablation_id"].to_numpy(), conditions),
            "condition_id": np.arange(conditions).repeat(len(shard)),
            "correct": counts.ravel(),
            "margin": margins.ravel(),
        }
    )


def _causal_surprisals(
    inference: Inference, questions: Questions, silenced: Sequence[Integers]
) -> Bits:
    """[masks, nodes]. Where logits decide every item, they stand in for log-probabilities."""
    model, result = Causal(inference), np.zeros((len(silenced), len(questions.tree)))
    for tokens, words, nodes, cells in Reader(inference).batches(questions.tree, questions.wanted):
        scores, _ = model.run(
            _for_each(silenced, tokens),
            _for_each(silenced, words),
            Change([columns for columns in silenced for _ in tokens]),
            normalise=questions.needs_softmax,
        )
        result[:, nodes] = bits(scores.reshape(len(silenced), *words.shape)[:, *cells])
    return result


def _recurrent_surprisals(
    inference: Inference, questions: Questions, silenced: Sequence[Integers]
) -> Bits:
    """As `_causal_surprisals`.

    The tree is walked a level at a time from a state of zeros, so each distinct prefix is read once
    for each mask, the warm-up included. Layers below the lowest mask are read once for all.
    """
    network = Recurrent(inference)
    masks = np.ones((len(silenced), network.size), np.float32)
    for mask, columns in zip(masks, silenced, strict=True):
        mask[columns] = 0
    tree, wanted = questions.tree, questions.wanted
    whole = [bool(masks[:, units].all()) for units in network.units.values()]
    # With a full softmax, sharing the lower layers saves little, and Triton has no graph for it.
    first = 0 if all(whole) or questions.needs_softmax else whole.index(False)
    result = np.zeros((len(masks), len(tree)))
    states = np.zeros((len(masks), 1, network.width), np.float32)
    intact, place = states[0], np.zeros(len(tree), np.int64)  # of each node in its level
    read, ranks = tree.read, tree.ranks(wanted)
    for depth in range(1, tree.depth.max()):
        nodes = read[tree.depth[read] == depth]
        parents, tokens = place[tree.parent[nodes]], tree.token[nodes, None]
        place[nodes] = np.arange(len(nodes))
        below = words = None
        if first:
            intact = network.run(tokens, state=intact[parents]).state
            below = intact[:, None, network.columns[f"{network.layers[first - 1]}.h"]]
        follow = tree.depth[wanted] == depth + 1
        cells = place[tree.parent[wanted[follow]]], ranks[follow]
        if follow.any():
            words = np.full((len(nodes), 1, ranks[follow].max() + 1), NO_WORD)
            words[cells[0], 0, cells[1]] = tree.token[wanted[follow]]
        steps = network.run(
            _for_each(masks, tokens),
            state=states[:, parents].reshape(-1, network.width),
            mask=masks.repeat(len(nodes), axis=0),
            words=None if words is None else _for_each(masks, words),
            normalise=questions.needs_softmax,
            first_layer=first,
            below=None if below is None else _for_each(masks, below),
        )
        states = steps.state.reshape(len(masks), len(nodes), -1)
        scores = steps.scores.reshape(len(masks), len(nodes), steps.scores.shape[-1])
        result[:, wanted[follow]] = bits(scores[:, *cells])
    return result


def _for_each(masks: Sized, rows: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([rows] * len(masks))

"""What a language model predicts without a unit, token by token."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...common.arrays import Floats, Integers
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...serving.model import Layer
from ...text.batches import padded_batches
from ..units import random_for
from .silencers import Silencer, silencer_for

BATCH_TOKENS = 2048
MEASURES = ("loss", "promoted", "suppressed")
ROWS = pa.schema(
    [
        *(("layer", pa.string()), ("fires", pa.bool_())),
        *((name, pa.int32()) for name in ("unit", "text_id", "tokens", "random_unit")),
        *((f"{who}{x}_change", pa.float64()) for who in ("", "random_") for x in MEASURES),
    ]
)

Trial = dict[str, Any]  # a row of work/effects/ablate.sql


def ablate(inference: Inference, shard: pa.Table, *, layers: Sequence[Layer]) -> pa.Table:
    """Each text is read three times: intact, without its unit, and without a random other one."""
    model, rows = inference.model, list[dict[str, Any]]()
    for layer in layers:
        if not (trials := [row for row in shard.to_pylist() if row["layer"] == layer.name]):
            continue
        silencer = silencer_for(inference, layer)
        limit = model.max_length - len(model.start_tokens)
        tokens = inference.encode([trial["text"] for trial in trials], limit)
        for batch, ids, lengths in padded_batches(tokens, BATCH_TOKENS):
            own = [trials[index] for index in batch]
            rows += _measure(silencer, layer, own, ids, lengths)
    return pa.Table.from_pylist(rows, ROWS)


def _measure(
    silencer: Silencer, layer: Layer, trials: Sequence[Trial], ids: Integers, lengths: Integers
) -> Iterator[dict[str, Any]]:
    lost = {"": np.array([trial["unit"] for trial in trials])}  # by the prefix of their columns
    if layer.units > 1:  # a lone direction has no other to be set against
        draws = [random_for(x["unit"], x["text_id"]).integers(1, layer.units) for x in trials]
        lost["random_"] = (lost[""] + draws) % layer.units
    words = _words(trials, ids, lengths)
    intact, activations, amounts = silencer.read(ids, words, np.column_stack([*lost.values()]))
    changes = {
        who: silencer.without(ids, words, units, amounts[:, :, side]) - intact
        for side, (who, units) in enumerate(lost.items())
    }
    k = words.shape[2] // 2
    columns = dict(zip(MEASURES, (slice(1), slice(1, 1 + k), slice(1 + k, None)), strict=True))
    for row, trial in enumerate(trials):
        along = activations[row, : lengths[row], 0]
        firing = along >= trial["threshold"]
        for fires, where in ((True, firing), (False, ~firing & (along <= trial["mean"]))):
            if not len(places := np.flatnonzero(where)):
                continue
            found = {name: trial[name] for name in ("layer", "text_id")}
            found |= {"fires": fires, "tokens": len(places)}
            for who, change in changes.items():
                found[f"{who}unit"] = lost[who][row]
                for name, own in columns.items():
                    values = change[row, places, own][words[row, places, own] != NO_WORD]
                    found[f"{who}{name}_change"] = _mean(-values if name == "loss" else values)
            yield found


def _words(trials: Sequence[Trial], ids: Integers, lengths: Integers) -> Integers:
    """[texts, length, 1 + 2k]: the next token, then the promoted ones, then the suppressed."""
    lists = [[trial[name] or [] for name in MEASURES[1:]] for trial in trials]
    k = max(len(each) for both in lists for each in both)
    words = np.full((*ids.shape, 1 + 2 * k), NO_WORD)
    for row, (length, (promoted, suppressed)) in enumerate(zip(lengths, lists, strict=True)):
        words[row, : length - 1, 0] = ids[row, 1:length]
        words[row, :length, 1 : 1 + len(promoted)] = promoted
        words[row, :length, 1 + k : 1 + k + len(suppressed)] = suppressed
    return words


def _mean(values: Floats) -> float | None:
    return float(values.mean(dtype=float)) if len(values) and np.isfinite(values).all() else None

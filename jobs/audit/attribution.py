"""What each span of a text, and each unit, adds to the margin of its prediction."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.arrays import Floats, Integers
from ...serving.inference import Inference
from ...serving.per_position import character_spans
from ..predictions import log_probabilities
from ..units import Units
from .edits import cut, word_spans

MOST_WORDS = 3  # in a span
GAIN = 1.1  # by which a span must beat every shorter one inside it
MOST_ABLATIONS = 1024
TOP_UNITS = 10

Effect = Callable[[Floats], Floats]  # from log-probabilities [texts, classes] to [texts]


def explain_predictions(inference: Inference, shard: pa.Table, *, units: Units) -> pa.Table:
    """Rows of `explanations`. The rival is a row's `class` if the model missed it, and otherwise
    the runner-up."""
    return pa.Table.from_pylist([_explain(inference, row, units) for row in shard.to_pylist()])


def _explain(inference: Inference, row: dict[str, Any], units: Units) -> dict[str, Any]:
    text, names = row["text"], inference.model.class_names
    [intact] = log_probabilities(inference, [text])
    if np.isnan(intact).any():
        raise UserError(f"{inference.model.name} gives NaN or infinity for that text.")
    predicted, runner_up = np.argsort(-intact, kind="stable")[:2]
    rival = runner_up if row["class"] in (None, predicted) else row["class"]
    margin = intact[predicted] - intact[rival]

    def effect(changed: Floats) -> Floats:
        return np.nan_to_num(margin - (changed[:, predicted] - changed[:, rival]))

    tokens = inference.model.tokenizer.spans(text, inference.model.max_length)
    words = np.array(word_spans(text[: tokens[:, 1].max()])).reshape(-1, 2)
    return {
        "text_id": row["text_id"],
        "predicted": names[predicted],
        "probability": np.exp(intact[predicted]),
        "rival": names[rival],
        "margin": margin,
        "spans": _spans(inference, text, words, effect),
        "units": _units(inference, text, tokens, words, effect, units) if len(units) else [],
    }


def _spans(
    inference: Inference, text: str, words: Integers, effect: Effect
) -> list[dict[str, Any]]:
    """The text cut into spans, the one whose removal costs the margin most first."""
    count = len(words)
    runs = [(i, i + n) for n in range(1, MOST_WORDS + 1) for i in range(count - n + 1)]
    spans = [(int(words[first, 0]), int(words[end - 1, 1])) for first, end in runs]
    outcomes = log_probabilities(inference, [cut(text, [span]) for span in spans])
    effects = dict(zip(runs, effect(outcomes).tolist(), strict=True))

    def earns_its_length(first: int, end: int) -> bool:
        inside = [(i, j) for i in range(first, end) for j in range(i + 1, end + 1)]
        bars = [max(GAIN * effects[run], 0) for run in inside if run != (first, end)]
        return all(effects[first, end] > bar for bar in bars)

    taken, chosen = np.zeros(count, bool), []
    for index in sorted(range(len(runs)), key=lambda index: -effects[runs[index]]):
        (first, end), span = runs[index], spans[index]
        if not taken[first:end].any() and earns_its_length(first, end):
            taken[first:end] = True
            row = {"start": span[0], "end": span[1], "effect": effects[first, end]}
            chosen.append(
                row | {"predicted": inference.model.class_names[outcomes[index].argmax()]}
            )
    return chosen


def _units(
    inference: Inference, text: str, tokens: Integers, words: Integers, effect: Effect, units: Units
) -> list[dict[str, Any]]:
    """The units whose ablation costs the margin most, and the words where each fired."""
    tried = np.arange(len(units))
    if len(units) > MOST_ABLATIONS:
        tried = np.argsort(-np.abs(units.scores(inference, [text])[0]))[:MOST_ABLATIONS]
    ablation = units.ablation(list(tried[:, None]))
    effects = effect(log_probabilities(inference, [text] * len(tried), ablation))
    positions = cache(lambda layer: inference.positions(text, layer))
    rows = []
    for best in np.argsort(-effects, kind="stable")[:TOP_UNITS]:
        if effects[best] <= 0:
            break
        index = tried[best]
        layer, unit = units.layers[units.depth[index]], int(units.unit[index])
        along = positions(layer)[:, unit] - units.fill[index]
        row = {"layer": layer.name, "unit": unit, "effect": effects[best]}
        rows.append(row | _peak(along, character_spans(layer, tokens, len(along)), words))
    return rows


def _peak(along: Floats, positions: Integers, words: Integers) -> dict[str, int | None]:
    """The words around the highest point, as far as the unit stays above half of it. A unit that
    never rises above its mean has none."""
    top = int(along.argmax())
    if not along[top] > 0:
        return {"start": None, "end": None}
    low = np.flatnonzero(along < along[top] / 2)
    first, last = low[low < top].max(initial=-1) + 1, low[low > top].min(initial=len(along)) - 1
    start = words[words[:, 1] > positions[first, 0], 0].min(initial=words[-1, 0])
    end = words[words[:, 0] < positions[last, 1], 1].max(initial=0)
    return {"start": int(start), "end": int(max(end, words[words[:, 0] == start, 1][0]))}

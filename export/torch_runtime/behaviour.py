"""Trying a model out: whether it can be padded, what its head gives, and what that depends on."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from ...common import UserError
from ...common.errors import first_line
from ...common.progress import note
from ...serving.graphs import FILL, KEEP, LENGTHS, Graph, positions_of
from ...serving.graphs.ablation import first_columns
from ...serving.graphs.parity import TOLERANCE, agree, scale_of
from ...serving.model import INPUT, LOGITS, NEXT_WORD, Model
from ...serving.pytorch.recipe import FACTORY, TRANSFORMERS, Padding
from ...serving.pytorch.runner import Runner
from ...serving.pytorch.sample import Sample
from ...serving.session import Arrays
from ..passes.tensor_samples import BATCH, least
from .draft import Draft

EXTRA = 11  # tokens of a trial text, beyond the fewest
CLOSE = TOLERANCE / 2  # for one text in two batches
ABLATED_AT_ONCE = 16  # layers


def with_behaviour(model: Model, draft: Draft) -> Model:
    inputs = draft.feed.sample(BATCH, min(model.min_length + EXTRA, model.max_length))
    pooled = Graph(tuple(layer.name for layer in model.layers))
    together = run(model, draft.module, pooled, inputs)
    alone = run(model, draft.module, pooled, {key: value[-1:] for key, value in inputs.items()})
    if mixed := [name for name in alone if not agree(together[name][-1:], alone[name], CLOSE)]:
        raise UserError(
            f"{mixed[0]} differs for a text that is alone. Does the model use dropout, mix the "
            "texts of a batch, or take [length, batch]? Nothing was written."
        )
    causal = draft.builder == TRANSFORMERS and _is_causal(model, draft.module, inputs)
    # A user's code may branch on the length, which only the widest batch is sure to show.
    trial = draft.feed.sample(BATCH, model.max_length) if draft.builder == FACTORY else inputs
    padding = _padding(model, draft.module, trial, causal)
    model = _with_recipe(model, sample=Sample.of(inputs[INPUT], together), padding=padding)
    if draft.task != NEXT_WORD:
        return _with_head(model, draft, draft.task) if draft.task else model
    if not causal:
        note("This model cannot be scored: it looks at later tokens.")
        return model
    readings = {name: replace(each, ablatable=True) for name, each in _readings(model).items()}
    return replace(_with_recipe(model, readings=readings), task_outputs=(NEXT_WORD,))


def run(model: Model, module: nn.Module, graph: Graph, inputs: Arrays) -> Arrays:
    return {name: x.numpy() for name, x in Runner(model, module).run(graph, inputs).items()}


def _is_causal(model: Model, module: nn.Module, inputs: Arrays) -> bool:
    """Whether another last token leaves the earlier positions exactly as they were."""
    graph = Graph((positions_of(model.default_layers[-1]),))
    changed = inputs[INPUT].copy()
    changed[:, -1] = (changed[:, -1] + 1) % model.tokenizer.size
    [before], [after] = (
        run(model, module, graph, {INPUT: ids}).values() for ids in (inputs[INPUT], changed)
    )
    # Experts are given their tokens together, so a change of company can move a last digit.
    return np.allclose(before[:, :-1], after[:, :-1], rtol=0, atol=1e-6 * scale_of(before))


def _padding(model: Model, module: nn.Module, inputs: Arrays, causal: bool) -> Padding:
    """The kind under which each position of a shorter text of `inputs` is as without padding."""
    assert model.recipe is not None
    length = inputs[INPUT].shape[1]
    config = str(getattr(getattr(module, "config", None), "rope_parameters", None))
    scales_by_length = "longrope" in config or "dynamic" in config  # it would see the batch's
    if scales_by_length or model.recipe.width or any(each.stride > 1 for each in model.layers):
        return "none"
    kind: Padding = "masked" if model.recipe.builder == TRANSFORMERS and not causal else "plain"
    graph = Graph(tuple(positions_of(layer.name) for layer in model.layers))
    lengths = np.array([model.min_length, max(length - 1, model.min_length)])
    ids = np.where(np.arange(length) < lengths[:, None], inputs[INPUT], model.tokenizer.padding)
    try:
        padded = _with_recipe(model, padding=kind)
        found = run(padded, module, graph, {INPUT: ids, LENGTHS: lengths})
    except Exception:  # the user's code may raise anything, and it then runs without padding
        return "none"
    for row, own in enumerate(lengths):
        for name, alone in run(model, module, graph, {INPUT: ids[[row], :own]}).items():
            finite = found[name].shape[1] == length and np.isfinite(found[name]).all()
            if not (finite and agree(found[name][[row], :own], alone, CLOSE)):
                return "none"
    return kind


def _with_head(model: Model, draft: Draft, task: str) -> Model:
    feed, graph = draft.feed, Graph((task,))

    def output(length: int, batch: int = BATCH) -> Any:
        return run(model, draft.module, graph, feed.sample(batch, length))[task]

    def takes(length: int) -> bool:
        try:
            return bool(np.isfinite(output(length)).all())
        except Exception:  # the user's code may raise anything
            return False

    shortest = min(least(model.min_length, feed.max_length, takes), feed.max_length)
    try:
        scores = output(shortest)
        for length in (
            min(shortest + EXTRA, feed.max_length),
            max(shortest - 1, feed.other_length),
        ):
            if output(length, 1).shape != (1, *scores.shape[1:]) or len(scores) != BATCH:
                raise ValueError("its shape is not the same for each text")
    except Exception as error:
        note(f"The head is cut off, as it does not take every text: {first_line(error):.200}")
        return model
    model = _with_recipe(model, classes=scores.shape[1] if task == LOGITS else 0)
    model = replace(model, task_outputs=(task,), min_head_length=shortest, classes=draft.classes)
    return _with_ablatable(model, draft, task)


def _with_ablatable(model: Model, draft: Draft, task: str) -> Model:
    """One text runs once for each layer, with other values in it, and once as it is."""
    text = draft.feed.sample(1, min(model.min_length_for([task]) + EXTRA, model.max_length))
    columns, readings = first_columns(model), dict(_readings(model))
    units, rng = sum(layer.units for layer in model.layers), np.random.default_rng(0)
    for first in range(0, len(model.layers), ABLATED_AT_ONCE):
        layers = model.layers[first : first + ABLATED_AT_ONCE]
        inputs = {name: values.repeat(len(layers) + 1, axis=0) for name, values in text.items()}
        keep = inputs[KEEP] = np.ones((len(layers) + 1, units), np.float32)
        fill = inputs[FILL] = np.zeros_like(keep)
        for row, layer in enumerate(layers):
            own = row, slice(columns[layer.name], columns[layer.name] + layer.units)
            keep[own], fill[own] = 0, 10 * rng.random(layer.units)
        *ablated, intact = run(model, draft.module, Graph((task,), ablating=True), inputs)[task]
        for layer, found in zip(layers, ablated, strict=True):
            moved = not np.allclose(found, intact, rtol=0, atol=1e-6 * scale_of(np.array(intact)))
            readings[layer.name] = replace(readings[layer.name], ablatable=moved)
    return _with_recipe(model, readings=readings)


def _readings(model: Model) -> dict[str, Any]:
    assert model.recipe is not None
    return model.recipe.readings


def _with_recipe(model: Model, **changes: Any) -> Model:
    assert model.recipe is not None
    return replace(model, recipe=replace(model.recipe, **changes))

"""Running a draft, to learn which of its taps are layers and how they lie over the text."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from ...common import UserError
from ...common.errors import first_line
from ...common.progress import note
from ...serving.model import Layer, Model
from ...serving.pytorch.recipe import TRANSFORMERS, Reading
from ...serving.pytorch.runner import Runner
from ...serving.session import Arrays
from ..passes.inputs import Feed
from ..passes.layouts import Layout, check_layers, find_layouts
from ..passes.tensor_samples import BATCH, Inspector, least
from .draft import Draft

SHORT = 8  # tokens that show a transformer's layout. Long texts would be slow in a large one.


def with_layers(draft: Draft, name: str) -> Model:
    model, feed = draft.model(name), draft.feed
    assert model.recipe is not None
    runner = Runner(model, draft.module)
    if draft.builder == TRANSFORMERS:
        first = dict([next(iter(draft.readings.items()))])
        _Taps(runner, first, feed)(feed.sample(1, feed.max_length))  # or it fails here
        feed = replace(feed, width=min(feed.width, feed.width - feed.max_length + SHORT))
    found = _Taps(runner, draft.readings, feed).shapes(feed.max_length)
    taps = _Taps(runner, {name: draft.readings[name] for name in found}, feed)
    shortest = min(least(1, feed.max_length, taps.takes), feed.max_length)
    layouts = find_layouts(taps, shortest) if found else {}
    check_layers(layouts, draft.default_layers)
    if feed.padded:
        note(f"The model takes only {feed.width:,} tokens. Means leave out the padding to that.")
    laid = {name: _lay(name, draft.readings[name], each, feed) for name, each in layouts.items()}
    return replace(
        model,
        layers=tuple(layer for layer, _ in laid.values()),
        default_layers=tuple(name for name in laid if name in draft.default_layers),
        min_length=shortest,
        recipe=replace(model.recipe, readings={name: each[1] for name, each in laid.items()}),
    )


def _lay(name: str, reading: Reading, layout: Layout, feed: Feed) -> tuple[Layer, Reading]:
    first = max(-layout.offset // layout.stride, 0) if feed.adds_tokens else 0
    axes = (layout.batch_axis, layout.position_axis, layout.channel_axis)
    place = f"{reading.tap.side} of {reading.tap.path}{', and ReLU' * reading.relu}"
    offset = layout.offset + first * layout.stride
    layer = Layer(name, layout.units, place, 2, layout.stride, offset, place, layout.channel_axis)
    return layer, replace(reading, axes=axes, first=first)


class _Taps(Inspector):
    """An inspector of a module. It gives the tensors by text, in the order of their computing."""

    def __init__(self, runner: Runner, readings: Mapping[str, Reading], feed: Feed) -> None:
        self._runner, self._readings, self.feed = runner, readings, feed
        self.dtypes, self._shapes = {}, {}

    def __call__(self, inputs: Arrays) -> Arrays:
        batch, values = self._runner.batch(inputs), Arrays()

        def keep(name: str, tensor: Tensor) -> None:
            if (tensor := self._runner.unflattened(batch, tensor)).dim() > 2:
                values[name] = tensor.to(torch.float32, copy=True).numpy()

        visits = [(each.tap, partial(keep, name)) for name, each in self._readings.items()]
        try:
            self._runner.visit(batch, visits)
        except Exception as error:  # the user's code may raise anything
            raise UserError(
                f"On {batch.width:,} tokens, the model fails: {first_line(error):.300}\n"
                "It must take [batch, length] ids of this tokenizer, up to --max-length."
            ) from error
        return values

    def takes(self, length: int, batch: int = BATCH) -> bool:
        try:
            shapes = self.shapes(length, batch)
        except UserError:
            return False
        return len(shapes) == len(self._readings) and all(map(all, shapes.values()))

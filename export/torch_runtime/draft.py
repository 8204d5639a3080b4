"""A loaded module, with what is known of it before it has been run."""

from dataclasses import dataclass, field
from typing import Any

from onnx import helper
from torch import nn

from ...serving.model import Model
from ...serving.pytorch.recipe import Argument, Reading, Recipe
from ...serving.pytorch.weights import Weights
from ..passes.inputs import Feed


@dataclass(frozen=True)
class Draft:
    module: nn.Module
    builder: str
    weights: Weights
    feed: Feed
    readings: dict[str, Reading]  # their axes are still to be found
    default_layers: tuple[str, ...]
    origin: dict[str, Any]
    task: str | None = None  # the output that it should give beside its layers
    classes: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)  # more fields of the recipe

    def model(self, name: str) -> Model:
        """Enough of a model to make batches for. It has no layers yet."""
        feed = self.feed
        arguments = tuple(
            Argument(x.name, x.role, helper.tensor_dtype_to_np_dtype(x.dtype).name, x.one_hot)
            for x in feed.inputs
        )
        recipe = Recipe(
            self.builder,
            self.weights,
            sum(weight.numel() for weight in self.module.parameters()),
            arguments,
            readings={},
            width=feed.width if feed.padded else None,
            **self.details,
        )
        return Model(
            name=name,
            graph_bytes=b"",
            tokenizer=feed.tokenizer,
            layers=(),
            default_layers=(),
            task_outputs=(),
            min_length=1,
            max_length=feed.max_length,
            classes=(),
            origin=self.origin,
            target_tokenizer=feed.target_tokenizer,
            recipe=recipe,
        )

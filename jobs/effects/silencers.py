"""Reading texts with one unit of each set to 0, in each kind of language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...common.arrays import Floats, Integers
from ...serving.causal import Causal, Change
from ...serving.graphs.ablation import ablatable
from ...serving.inference import Inference
from ...serving.model import Layer, Model
from ...serving.recurrent import Recurrent


class Silencer(Protocol):
    """`ids` [texts, length] are padded on the right, and `words` [texts, length, k] are scored
    after each. What a model reads before every text is left intact."""

    def read(self, ids: Integers, words: Integers, units: Integers) -> tuple[Floats, Floats]:
        """The log-probabilities, and the activations [texts, length, n] of `units` [texts, n]."""

    def without(self, ids: Integers, words: Integers, units: Integers, values: Floats) -> Floats:
        """The log-probabilities without `units` [texts], whose intact `values` are given."""


def silenceable(model: Model, layers: Sequence[Layer]) -> list[str]:
    if model.cell:
        return [layer.name for layer in layers if layer.name.endswith(".h")]
    reaching = ablatable(model)
    return [layer.name for layer in layers if layer.name in reaching]


def silencer_for(inference: Inference, layer: Layer) -> Silencer:
    if inference.model.cell:
        return _Recurrent(Recurrent(inference), layer.name)
    return _Neurons(Causal(inference), layer.name)


@dataclass(frozen=True)
class _Neurons:
    model: Causal
    layer: str

    def read(self, ids: Integers, words: Integers, units: Integers) -> tuple[Floats, Floats]:
        scores, layers = self.model.run_texts(ids, words, Change(), layers=[self.layer])
        return scores, np.take_along_axis(layers[self.layer], units[:, None], axis=2)

    def without(self, ids: Integers, words: Integers, units: Integers, values: Floats) -> Floats:
        columns = self.model.first_columns[self.layer] + units[:, None]
        return self.model.run_texts(ids, words, Change(list(columns)), layers=[self.layer])[0]


@dataclass(frozen=True)
class _Recurrent:
    """A unit loses its c with its h."""

    net: Recurrent
    layer: str

    def read(self, ids: Integers, words: Integers, units: Integers) -> tuple[Floats, Floats]:
        steps = self.net.run(ids, components=[self.layer], words=words, normalise=True)
        return steps.scores, np.take_along_axis(steps.components[self.layer], units[:, None], 2)

    def without(self, ids: Integers, words: Integers, units: Integers, values: Floats) -> Floats:
        columns = self.net.units[self.layer.removesuffix(".h")].start + units
        mask = (columns[:, None] != np.arange(self.net.size)).astype(np.float32)
        return self.net.run(
            ids, state=self.net.warm(), mask=mask, words=words, normalise=True
        ).scores

"""Reading texts with one unit of each set to 0, in each kind of language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ...common.arrays import Floats, Integers
from ...serving.causal import Causal, Change
from ...serving.dictionaries.layer import FeatureLayer
from ...serving.graphs.ablation import ablatable
from ...serving.inference import Inference
from ...serving.model import Layer, Model
from ...serving.recurrent import Recurrent
from .outputs import directions_of, written_layer


class Intact(NamedTuple):
    scores: Floats  # the words' log-probabilities
    activations: Floats  # [texts, length, n]
    amounts: Floats  # likewise: how much of its direction each unit adds


class Silencer(Protocol):
    """`ids` [texts, length] are padded on the right, and `words` [texts, length, k] are scored
    after each. What a model reads before every text is left intact."""

    def read(self, ids: Integers, words: Integers, units: Integers) -> Intact:
        """With the activations of `units` [texts, n]."""

    def without(self, ids: Integers, words: Integers, units: Integers, amounts: Floats) -> Floats:
        """The log-probabilities without `units` [texts], given their intact `amounts`."""


def silenceable(model: Model, layers: Sequence[Layer]) -> list[str]:
    if model.cell:
        own = (layer.name for layer in layers if not isinstance(layer, FeatureLayer))
        return [name for name in own if name.endswith(".h")]
    reaching = ablatable(model)
    return [layer.name for layer in layers if written_layer(layer) in reaching]


def silencer_for(inference: Inference, layer: Layer) -> Silencer:
    if inference.model.cell:
        return _Recurrent(Recurrent(inference), layer.name)
    if isinstance(layer, FeatureLayer):
        return _Features(Causal(inference), layer)
    return _Neurons(Causal(inference), layer.name)


@dataclass(frozen=True)
class _Neurons:
    model: Causal
    layer: str

    def read(self, ids: Integers, words: Integers, units: Integers) -> Intact:
        scores, layers = self.model.run_texts(ids, words, Change(), layers=[self.layer])
        values = np.take_along_axis(layers[self.layer], units[:, None], axis=2)
        return Intact(scores, values, values)

    def without(self, ids: Integers, words: Integers, units: Integers, amounts: Floats) -> Floats:
        columns = self.model.first_columns[self.layer] + units[:, None]
        return self.model.run_texts(ids, words, Change(list(columns)), layers=[self.layer])[0]


@dataclass(frozen=True)
class _Features:
    """What a feature writes is subtracted, so what the dictionary fails to reconstruct stays."""

    model: Causal
    layer: FeatureLayer

    def read(self, ids: Integers, words: Integers, units: Integers) -> Intact:
        reads, dictionary = self.layer.reads, self.layer.dictionary
        scores, layers = self._run(ids, words, Change())
        x = reads.of({name: values.reshape(ids.size, -1) for name, values in layers.items()})
        features, columns = np.unique(units, return_inverse=True)
        values = dictionary.encoder.values(x, features).reshape(*ids.shape, -1)
        values = np.take_along_axis(values, columns.reshape(units.shape)[:, None], axis=2)
        amounts = values.copy()
        if dictionary.decoder is None:  # a plain direction is projected out
            squares = np.square(dictionary.directions[units]).sum(axis=2)[:, None]
            amounts /= np.where(squares, squares, 1)
        elif not dictionary.transcodes:  # an autoencoder's output gets its input's scale back
            amounts *= dictionary.encoder.normalise(x)[1].reshape(*ids.shape, 1)
        return Intact(scores, values, amounts)

    def without(self, ids: Integers, words: Integers, units: Integers, amounts: Floats) -> Floats:
        added = {str(written_layer(self.layer)): -directions_of(self.layer, units)}
        return self._run(ids, words, Change(added=added, strength=amounts))[0]

    def _run(
        self, ids: Integers, words: Integers, change: Change
    ) -> tuple[Floats, dict[str, Floats]]:
        return self.model.run_texts(ids, words, change, [x.name for x in self.layer.reads.layers])


@dataclass(frozen=True)
class _Recurrent:
    """A unit loses its c with its h."""

    net: Recurrent
    layer: str

    def read(self, ids: Integers, words: Integers, units: Integers) -> Intact:
        steps = self.net.run(ids, components=[self.layer], words=words, normalise=True)
        values = np.take_along_axis(steps.components[self.layer], units[:, None], axis=2)
        return Intact(steps.scores, values, values)

    def without(self, ids: Integers, words: Integers, units: Integers, amounts: Floats) -> Floats:
        columns = self.net.units[self.layer.removesuffix(".h")].start + units
        mask = (columns[:, None] != np.arange(self.net.size)).astype(np.float32)
        return self.net.run(
            ids, state=self.net.warm(), mask=mask, words=words, normalise=True
        ).scores

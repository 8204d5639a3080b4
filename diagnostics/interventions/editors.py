"""Reading sentences with vectors added to their states at one token, in either kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ...common.arrays import Floats, Integers
from ...serving.causal import Causal, Change
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...serving.recurrent import Recurrent
from ..probes.regression import Array

Edits = dict[str, Array]  # by layer: [items, units]


class Reading(NamedTuple):
    states: Edits  # at the edits, and after them
    scores: Floats  # the words' log-probabilities: [items, length, k]


class Editor(Protocol):
    """Tokens are [items, length], padded on the right, where padding cannot affect earlier ones.

    An item is edited at its token `at`.
    """

    @property
    def depths(self) -> list[list[str]]:
        """The layers to edit, from the lowest. Those of one depth do not affect each other."""

    def run(self, tokens: Integers, at: Integers, edits: Edits, words: Integers | None) -> Reading:
        """Read the tokens with the `edits` added, and score any `words` after each."""

    def noise(self, rng: np.random.Generator) -> Edits:
        """A random vector [units] for each layer."""


def editor_for(inference: Inference, layers: Sequence[str]) -> Editor:
    if inference.model.cell:
        return _Recurrent(Recurrent(inference), layers)
    return _Transformer(inference, layers)


@dataclass(frozen=True)
class _Recurrent:
    net: Recurrent
    layers: Sequence[str]

    @property
    def depths(self) -> list[list[str]]:
        return [[x for x in self.layers if x.startswith(f"{depth}.")] for depth in self.net.layers]

    def run(self, tokens: Integers, at: Integers, edits: Edits, words: Integers | None) -> Reading:
        rows, added = np.arange(len(at)), np.zeros((*tokens.shape, self.net.width), np.float32)
        for name, edit in edits.items():
            added[rows, at, self.net.columns[name]] = edit
        steps = self.net.run(
            tokens, edits=added, components=self.layers, words=words, normalise=True
        )
        return Reading({name: x[rows, at] for name, x in steps.components.items()}, steps.scores)

    def noise(self, rng: np.random.Generator) -> Edits:
        state = rng.normal(size=self.net.width)
        return {name: state[self.net.columns[name]] for name in self.layers}


@dataclass(frozen=True)
class _Transformer:
    inference: Inference
    layers: Sequence[str]

    @property
    def depths(self) -> list[list[str]]:
        return [[name] for name in self.layers]

    def run(self, tokens: Integers, at: Integers, edits: Edits, words: Integers | None) -> Reading:
        words = np.full((*tokens.shape, 1), NO_WORD) if words is None else words
        there = (np.arange(tokens.shape[1]) == at[:, None]).astype(np.float32)
        scores, layers = Causal(self.inference).run_texts(
            tokens, words, Change(added=edits, strength=there), layers=self.layers
        )
        states = {name: values[np.arange(len(at)), at] for name, values in layers.items()}
        return Reading(states, scores)

    def noise(self, rng: np.random.Generator) -> Edits:
        layers = self.inference.model.select_layers(self.layers)
        return {layer.name: rng.normal(size=layer.units) for layer in layers}

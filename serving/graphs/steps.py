"""The graphs of a recurrent network that start from a given state, under a mask."""

from dataclasses import dataclass

import numpy as np
import onnx

from ...common.arrays import Integers
from ..model import INPUT, Model
from ..network import Network
from ..session import Arrays
from . import Graph
from .next_words import NO_WORD, WORDS
from .recurrence import BELOW, EDITS, MASK, STATE, recurrent_graph


@dataclass(frozen=True)
class Stepping(Graph):
    """It takes STATE and MASK, and EDITS if it is `edited`. LAST_STATE is one more output."""

    edited: bool = False
    first_layer: int = 0  # above 0, it takes BELOW in place of tokens

    def covers(self, other: Graph) -> bool:
        return (
            isinstance(other, Stepping)
            and self.first_layer == other.first_layer
            and self.edited >= other.edited
            and set(other.outputs) <= set(self.outputs)
        )

    def completed(self, inputs: Arrays) -> Arrays:
        batch, length = inputs[BELOW if self.first_layer else INPUT].shape[:2]
        no_edits = np.zeros((batch, length, inputs[STATE].shape[1]), np.float32)
        return {EDITS: no_edits, WORDS: np.full((batch, length, 1), NO_WORD)} | inputs

    def trial(self, model: Model, tokens: Integers, rng: np.random.Generator) -> Arrays:
        network = Network.of(model)
        batch, length = tokens.shape
        inputs = super().trial(model, tokens, rng) | {
            STATE: rng.random((batch, network.width), np.float32),
            MASK: (rng.random((batch, network.size)) > 0.1).astype(np.float32),
        }
        if self.edited:
            inputs[EDITS] = rng.random((batch, length, network.width), np.float32) / 10
        if self.first_layer:
            units = [*network.sizes.values()][self.first_layer - 1]
            inputs[BELOW] = rng.random((batch, length, units), np.float32)
            del inputs[INPUT]
        return inputs

    def _whole(self, model: Model) -> onnx.ModelProto:
        inputs = (STATE, MASK, EDITS) if self.edited else (STATE, MASK)
        return recurrent_graph(Network.of(model), model.task_outputs[0], inputs, self.first_layer)

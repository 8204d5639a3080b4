"""Graphs derived from a model's stored one.

ONNX Runtime computes a whole graph whichever outputs are asked for, so each use gets its own.
"""

from dataclasses import dataclass

import numpy as np
import onnx

from ...common.arrays import Integers
from ..model import INPUT, LOSS, TARGET, Model
from ..session import Arrays
from .ablation import FILL, KEEP, STRENGTH, add_ablation
from .chosen_units import UNITS, narrow
from .edits import keep_outputs
from .folded_norms import fold_norms
from .next_words import NO_WORD, WORD_SCORES, WORDS, score_words
from .periodic import CYCLE, is_local, skip_cycles
from .positions import expose_positions, positions_of
from .scans import prune_scans

__all__ = ["CYCLE", "FILL", "KEEP", "LENGTHS", "STRENGTH", "UNITS", "Graph", "positions_of"]

LENGTHS = "lengths"  # [batch]: the tokens of each text, in a batch that is padded on the right


@dataclass(frozen=True)
class Graph:
    """Names a derived graph: the stored one, less all that these outputs do not need.

    An output is a layer, `positions_of` a layer, or one of the task's. A `narrow` graph also takes
    `units` [batch, k], and its last output holds only those; it may take CYCLE too.
    An `ablating` one takes KEEP and FILL, and STRENGTH if the model is a causal transformer.
    One that gives any of WORD_SCORES takes WORDS.
    """

    outputs: tuple[str, ...]
    narrow: bool = False
    ablating: bool = False

    def plain(self, model: Model) -> onnx.ModelProto:
        """The graph with no optimisation, and never narrow. Faster forms are checked against it."""
        graph = self._whole(model)
        if self.ablating:
            graph = add_ablation(graph, model)
        if set(WORD_SCORES) & set(self.outputs):
            score_words(graph)
        expose_positions(graph, [x for x in model.layers if positions_of(x.name) in self.outputs])
        return keep_outputs(graph, self.outputs)

    def derive(self, model: Model) -> onnx.ModelProto:
        graph = (prune_scans if model.cell else fold_norms)(self.plain(model))
        if not self.narrow:
            return graph
        return narrow(skip_cycles(graph, model.min_length), self.outputs[-1])

    def covers(self, other: "Graph") -> bool:
        """Whether `other` can `select` its outputs from those of this graph."""
        alike = type(other) is Graph and not self.narrow and self.ablating == other.ablating
        return alike and set(other.outputs) <= set(self.outputs)

    def select(self, outputs: Arrays, inputs: Arrays) -> Arrays:
        """What this graph gives, picked from the outputs of a wider one."""
        selected = {name: outputs[name] for name in self.outputs}
        if self.narrow:
            last = self.outputs[-1]
            selected[last] = np.take_along_axis(outputs[last], inputs[UNITS], axis=1)
        return selected

    def completed(self, inputs: Arrays) -> Arrays:
        """The inputs of a graph that this one covers, with any that only this one takes."""
        return inputs

    def takes_cycle(self, model: Model) -> bool:
        derived = self.narrow and model.recipe is None
        return derived and is_local(self.plain(model), model.min_length)

    def trial(self, model: Model, tokens: Integers, rng: np.random.Generator) -> Arrays:
        """The inputs of the `plain` graph: these tokens, and random values for the others."""
        inputs: Arrays = {INPUT: tokens}
        if model.target_tokenizer is not None and LOSS in self.outputs:
            inputs[TARGET] = rng.integers(model.target_tokenizer.size, size=tokens.shape)
        if self.ablating:
            ablated = rng.random((len(tokens), sum(layer.units for layer in model.layers))) < 0.1
            inputs |= {KEEP: (~ablated).astype(np.float32), FILL: ablated / np.float32(2)}
            if model.is_causal_transformer:
                added = len(model.tokenizer.prefix) + len(model.tokenizer.suffix)
                inputs[STRENGTH] = rng.random((len(tokens), tokens.shape[1] + added), np.float32)
        if set(WORD_SCORES) & set(self.outputs):
            inputs[WORDS] = rng.integers(NO_WORD, model.tokenizer.size, (*tokens.shape, 2))
        return inputs

    def _whole(self, model: Model) -> onnx.ModelProto:
        return model.stored_graph()

"""Graphs derived from a model's stored one.

ONNX Runtime computes a whole graph whichever outputs are asked for, so each use gets its own.
"""

from dataclasses import dataclass

import numpy as np
import onnx

from ..model import INPUT, Model
from ..session import Arrays
from .ablating import FILL, KEEP, add_ablation
from .editing import keep_outputs
from .folding import fold_norms
from .narrowing import UNITS, narrow
from .next_words import WORD_SCORES, WORDS, score_words
from .periodic import CYCLE, skip_cycles
from .positions import expose_positions, positions_of
from .scans import prune_scans

__all__ = ["CYCLE", "FILL", "KEEP", "UNITS", "Graph", "positions_of"]


@dataclass(frozen=True)
class Graph:
    """Names a derived graph: the stored one, less all that these outputs do not need.

    An output is a layer, `positions_of` a layer, or one of the task's. A `narrow` graph also takes
    `units` [batch, k], and its last output holds only those; if it `is_local`, it takes CYCLE too.
    An `ablating` one takes KEEP and FILL. One that gives any of WORD_SCORES takes WORDS.
    """

    outputs: tuple[str, ...]
    narrow: bool = False
    ablating: bool = False

    def plain(self, model: Model) -> onnx.ModelProto:
        """With no saving, and so not narrow: what the faster forms are checked against."""
        graph = self._whole(model)
        if self.ablating:
            graph = add_ablation(graph, model)
        if set(WORD_SCORES) & set(self.outputs):
            score_words(graph)
        expose_positions(graph, [x for x in model.layers if positions_of(x.name) in self.outputs])
        return keep_outputs(graph, self.outputs)

    def derive(self, model: Model) -> onnx.ModelProto:
        graph = (prune_scans if model.cell else fold_norms)(self.plain(model))
        return narrow(skip_cycles(graph), self.outputs[-1]) if self.narrow else graph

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

    def trial(self, model: Model, inputs: Arrays, rng: np.random.Generator) -> Arrays:
        """Random tokens, with random values for what else the graph takes."""
        if set(WORD_SCORES).isdisjoint(self.outputs):
            return inputs
        return inputs | {WORDS: rng.integers(-1, model.tokenizer.size, (*inputs[INPUT].shape, 2))}

    def _whole(self, model: Model) -> onnx.ModelProto:
        return model.stored_graph()

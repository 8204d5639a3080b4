"""Graphs derived from a model's stored one.

ONNX Runtime computes a whole graph whichever outputs are asked for, so each use gets its own.
"""

from dataclasses import dataclass

import numpy as np
import onnx

from ..model import Model
from ..session import Arrays
from .editing import keep_outputs
from .folding import fold_norms
from .narrowing import UNITS, narrow

__all__ = ["UNITS", "Graph"]


@dataclass(frozen=True)
class Graph:
    """Names a derived graph: the stored one, less all that these outputs do not need.

    A `narrow` one also takes `units` [batch, k], and its last output holds only those.
    """

    outputs: tuple[str, ...]
    narrow: bool = False

    def derive(self, model: Model) -> onnx.ModelProto:
        graph = fold_norms(keep_outputs(model.stored_graph(), self.outputs))
        return narrow(graph, self.outputs[-1]) if self.narrow else graph

    def select(self, outputs: Arrays, inputs: Arrays) -> Arrays:
        """What this graph gives, picked from the outputs of a wider one."""
        selected = {name: outputs[name] for name in self.outputs}
        if self.narrow:
            last = self.outputs[-1]
            selected[last] = np.take_along_axis(outputs[last], inputs[UNITS], axis=1)
        return selected

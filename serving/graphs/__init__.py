"""Graphs derived from a model's stored one.

ONNX Runtime computes a whole graph whichever outputs are asked for, so each use gets its own.
"""

from dataclasses import dataclass

import onnx

from ..model import Model
from .editing import keep_outputs

__all__ = ["Graph"]


@dataclass(frozen=True)
class Graph:
    """Names a derived graph: the stored one, less all that these outputs do not need."""

    outputs: tuple[str, ...]

    def derive(self, model: Model) -> onnx.ModelProto:
        return keep_outputs(model.stored_graph(), self.outputs)

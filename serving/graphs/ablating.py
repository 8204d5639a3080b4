"""Ablation as an input, so that each text of a batch can lose other units."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from ...common import UserError
from ..model import INPUT, Model
from ..session import Session
from .editing import keep_outputs
from .rewriting import Rewriter

# Both are [batch, units of all the model's layers]. A unit becomes unit * keep + fill.
KEEP, FILL = "keep", "fill"


def first_columns(model: Model) -> dict[str, int]:
    """Where each layer's units start in KEEP and FILL."""
    edges = np.cumsum([0, *(layer.units for layer in model.layers)]).tolist()
    return {layer.name: edge for layer, edge in zip(model.layers, edges, strict=False)}


def add_ablation(proto: onnx.ModelProto, model: Model) -> onnx.ModelProto:
    axes, columns = _batch_axes(proto, model), first_columns(model)
    graph = Rewriter(proto, "ablating")
    sources = {layer: _original(graph, layer.source) for layer in model.layers}
    for node in graph.old:
        layers = [layer for layer, source in sources.items() if source in node.output]
        values = {sources[layer]: f"{sources[layer]}.intact" for layer in layers}
        node.output[:] = [values.get(name, name) for name in node.output]
        graph.keep(node)
        for layer in layers:
            rank, batch_axis = axes[layer.source]
            start, value = columns[layer.name], values[sources[layer]]
            others = [axis for axis in range(rank) if axis not in (batch_axis, layer.source_axis)]
            for operator, name in (("Mul", KEEP), ("Add", FILL)):
                part = graph.op("Slice", name, [start], [start + layer.units], [1])
                part = part if batch_axis < layer.source_axis else graph.op("Transpose", part)
                value = graph.op(operator, value, graph.op("Unsqueeze", part, others))
            values[sources[layer]] = value
        for source, value in values.items():
            graph.op("Identity", value, output=source)
    shape: list[str | int] = ["batch", sum(layer.units for layer in model.layers)]
    proto.graph.input.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in (KEEP, FILL)
    )
    return graph.finish()


def _original(graph: Rewriter, tensor: str) -> str:
    """A layer may be named on a copy of the tensor that the model goes on from."""
    node = graph.producers[tensor]
    return _original(graph, node.input[0]) if node.op_type == "Identity" else tensor


def _batch_axes(proto: onnx.ModelProto, model: Model) -> dict[str, tuple[int, int]]:
    """The rank and the batch axis of each layer's source: the axis that grows with the batch."""
    sources = [layer.source for layer in model.layers]
    session = Session(keep_outputs(proto, sources).SerializeToString(), optimise=False)
    one, two = (session({INPUT: np.ones((n, model.min_length), np.int64)}) for n in (1, 2))
    axes = {}
    for layer in model.layers:
        sizes = list(zip(one[layer.source].shape, two[layer.source].shape, strict=True))
        if (1, 2) not in sizes:
            raise UserError(f"{layer.name} cannot be ablated: its tensor has no batch axis.")
        axes[layer.source] = len(sizes), sizes.index((1, 2))
    return axes

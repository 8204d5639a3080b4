"""Ablation as an input, so that each text of a batch can have different units ablated."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnx
from onnx import TensorProto, helper

from ...common import UserError
from ..model import INPUT, Layer, Model
from ..session import Session
from .edits import keep_outputs, needed_for
from .origins import RECURRENT, Producers, lineage, producers_of, unaliased
from .rewriter import Rewriter, attributes_of

# Both are [batch, units of all the model's layers]. A unit becomes unit * keep + fill.
KEEP, FILL = "keep", "fill"

RESHAPING = {"Identity", "Reshape", "Squeeze", "Transpose"}


def first_columns(model: Model) -> dict[str, int]:
    """Where each layer's units start in KEEP and FILL."""
    edges = np.cumsum([0, *(layer.units for layer in model.layers)]).tolist()
    return {layer.name: edge for layer, edge in zip(model.layers, edges, strict=False)}


def ablatable(model: Model) -> list[str]:
    """The layers on which the model's task outputs depend."""
    if model.recipe is not None:
        return [each.name for each in model.layers if model.recipe.readings[each.name].ablatable]
    graph = model.stored_graph().graph
    needed, producers = needed_for(graph, model.task_outputs), producers_of(graph)
    return [
        layer.name
        for layer in model.layers
        if {unaliased(layer.source, producers), _last_state(producers, layer)} & needed
    ]


def add_ablation(proto: onnx.ModelProto, model: Model) -> onnx.ModelProto:
    axes, columns = _batch_axes(proto, model), first_columns(model)
    graph = Rewriter(proto, "ablating")
    # For each tensor: the layers that it holds, and how a mask [batch, units] is fitted to it.
    holders: dict[str, list[tuple[Layer, Callable[[str], str]]]] = {}
    for layer in model.layers:
        fit = partial(_like_source, graph, layer, *axes[layer.source])
        holders.setdefault(unaliased(layer.source, graph.producers), []).append((layer, fit))
        if state := _last_state(graph.producers, layer):
            hidden = attributes_of(graph.producers[state])["hidden_size"]
            holders.setdefault(state, []).append((layer, partial(_like_state, graph, hidden)))

    for node in graph.old:
        ablated = [name for name in node.output if name in holders]
        node.output[:] = [f"{name}.intact" if name in holders else name for name in node.output]
        graph.keep(node)
        for name in ablated:
            value = f"{name}.intact"
            for layer, fitted in holders[name]:
                start = columns[layer.name]
                for operator, mask in (("Mul", KEEP), ("Add", FILL)):
                    own = graph.op("Slice", mask, [start], [start + layer.units], [1])
                    value = graph.op(operator, value, fitted(own))
            graph.op("Identity", value, output=name)
    shape: list[str | int] = ["batch", sum(layer.units for layer in model.layers)]
    proto.graph.input.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in (KEEP, FILL)
    )
    return graph.finish()


def _like_source(graph: Rewriter, layer: Layer, rank: int, batch_axis: int, mask: str) -> str:
    others = [axis for axis in range(rank) if axis not in (batch_axis, layer.source_axis)]
    in_order = mask if batch_axis < layer.source_axis else graph.op("Transpose", mask)
    return graph.op("Unsqueeze", in_order, others)


def _like_state(graph: Rewriter, hidden: int, mask: str) -> str:
    """[directions, batch, hidden]"""
    return graph.op("Transpose", graph.op("Reshape", mask, [0, -1, hidden]), perm=[1, 0, 2])


def _last_state(producers: Producers, layer: Layer) -> str | None:
    """The separate output that holds a recurrent layer's last state. Many heads read only that."""
    node = next(each for each in lineage(layer.source, producers) if each.op_type not in RESHAPING)
    return node.output[1] if node.op_type in RECURRENT and any(node.output[1:2]) else None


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

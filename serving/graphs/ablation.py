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
# A causal transformer also takes this: the share of that change to make at each position, those of
# special tokens included. [batch, positions]
STRENGTH = "strength"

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
    axes, columns = _growing_axes(proto, model, batch=2), first_columns(model)
    along = _growing_axes(proto, model, extra=1) if model.is_causal_transformer else {}
    graph = Rewriter(proto, "ablating")
    # For each tensor: the layers that it holds, and how a mask [batch, units] is fitted to it.
    holders: dict[str, list[tuple[Layer, Callable[[str], str]]]] = {}
    for layer in model.layers:
        fit = partial(_like_source, graph, *axes[layer.source], layer.source_axis)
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
                keep, fill = (
                    fitted(graph.op("Slice", mask, [start], [start + layer.units], [1]))
                    for mask in (KEEP, FILL)
                )
                if along:
                    _, axis = along[layer.source]
                    share = _like_source(graph, *axes[layer.source], axis, STRENGTH)
                    keep = graph.op("Add", graph.op("Mul", graph.op("Sub", keep, 1.0), share), 1.0)
                    fill = graph.op("Mul", fill, share)
                value = graph.op("Add", graph.op("Mul", value, keep), fill)
            graph.op("Identity", value, output=name)
    shape: list[str | int] = ["batch", sum(layer.units for layer in model.layers)]
    proto.graph.input.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in (KEEP, FILL)
    )
    if along:
        shape = ["batch", "positions"]
        proto.graph.input.append(helper.make_tensor_value_info(STRENGTH, TensorProto.FLOAT, shape))
    return graph.finish()


def _like_source(graph: Rewriter, rank: int, batch_axis: int, own_axis: int, mask: str) -> str:
    """A matrix whose two axes become these two of `rank`."""
    others = [axis for axis in range(rank) if axis not in (batch_axis, own_axis)]
    in_order = mask if batch_axis < own_axis else graph.op("Transpose", mask)
    return graph.op("Unsqueeze", in_order, others)


def _like_state(graph: Rewriter, hidden: int, mask: str) -> str:
    """[directions, batch, hidden]"""
    return graph.op("Transpose", graph.op("Reshape", mask, [0, -1, hidden]), perm=[1, 0, 2])


def _last_state(producers: Producers, layer: Layer) -> str | None:
    """The separate output that holds a recurrent layer's last state. Many heads read only that."""
    node = next(each for each in lineage(layer.source, producers) if each.op_type not in RESHAPING)
    return node.output[1] if node.op_type in RECURRENT and any(node.output[1:2]) else None


def _growing_axes(
    proto: onnx.ModelProto, model: Model, batch: int = 1, extra: int = 0
) -> dict[str, tuple[int, int]]:
    """The rank of each layer's source, and the axis that grows by one with the `batch`, or with an
    `extra` token."""
    sources = [layer.source for layer in model.layers]
    session = Session(keep_outputs(proto, sources).SerializeToString(), optimise=False)
    shapes = (1, model.min_length), (batch, model.min_length + extra)
    one, two = (session({INPUT: np.ones(shape, np.int64)}) for shape in shapes)
    axes = {}
    for layer in model.layers:
        growth = np.subtract(two[layer.source].shape, one[layer.source].shape).tolist()
        if 1 not in growth:
            axis = "position" if extra else "batch"
            raise UserError(f"{layer.name} cannot be ablated: its tensor has no {axis} axis.")
        axes[layer.source] = len(growth), growth.index(1)
    return axes

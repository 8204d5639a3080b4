"""Rearranging a graph, without changing what it computes, so that each layer is one tensor."""

from collections import Counter
from copy import copy

import onnx
from onnx import helper

from ...serving.graphs.edits import inputs_of
from ...serving.graphs.origins import RECURRENT, producers_of
from ...serving.graphs.rewriter import Rewriter, attributes_of
from .layer_search import ACTIVATIONS, LAYOUT, SHAPE_ONLY, joined_states

MAXIMA = {"MaxPool", "GlobalMaxPool", "ReduceMax"}
RISING = {"Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Clip", "Sigmoid", "Tanh", "Softplus"}


def activate_before_pooling(graph: onnx.GraphProto) -> None:
    """Turn relu(max_pool(x)) into max_pool(relu(x)), which is the same and has the layer in it."""
    producers = producers_of(graph)
    reading = (node for node in graph.node if node.op_type not in SHAPE_ONLY)
    readers = Counter(name for node in reading for name in inputs_of(node))
    readers.update(output.name for output in graph.output)

    def pools_behind(tensor: str) -> list[onnx.NodeProto]:
        """Empty unless the tensor holds only maxima that are not yet activated."""
        node = producers.get(tensor)
        if node is None or readers[tensor] > 1 or len(node.output) > 1:
            return []
        if node.op_type in MAXIMA:
            before = producers.get(node.input[0])
            return [node] if before is not None and before.op_type not in ACTIVATIONS else []
        if node.op_type not in {"Concat", "Flatten", *LAYOUT} - {"Cast", "CastLike"}:
            return []
        parts = list(map(pools_behind, node.input if node.op_type == "Concat" else node.input[:1]))
        return [pool for part in parts for pool in part] if all(parts) else []

    moved: dict[str, onnx.NodeProto] = {}  # by the output of the pool that each goes before
    for node in graph.node:
        rises = node.op_type in RISING and len(node.input) == 1
        for pool in (pools := pools_behind(node.input[0]) if rises else []):
            early = moved[pool.output[0]] = copy(node)
            early.name, early.input[0] = "", pool.input[0]
            early.output[0] = pool.input[0] = f"{pool.output[0]}.activated"
        if pools:
            node.CopyFrom(helper.make_node("Identity", node.input, node.output))
    nodes = [
        copy(each) for node in graph.node for each in (moved.get(node.output[0]), node) if each
    ]
    del graph.node[:]
    graph.node.extend(nodes)


def join_directions(model: onnx.ModelProto) -> None:
    """Pass each recurrent operator's states through one tensor, [length, batch, units]."""
    graph = Rewriter(model, "joined")
    for index, node in enumerate(graph.old):
        if node.op_type not in RECURRENT:
            graph.keep(node)
            continue
        states, node.output[0] = node.output[0], f"unitgloss.states.{index}"
        graph.keep(node)
        by_text = graph.op("Transpose", node.output[0], perm=[0, 2, 1, 3])
        joined = graph.op("Reshape", by_text, [0, 0, -1], output=joined_states(node))
        split = graph.op("Reshape", joined, [0, 0, -1, attributes_of(node)["hidden_size"]])
        graph.op("Transpose", split, perm=[0, 2, 1, 3], output=states)

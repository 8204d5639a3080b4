"""Finding a graph's layers: each convolution with its norm and activation, and recurrences."""

from collections import Counter
from copy import copy

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..serving.graphs.editing import inputs_of
from ..serving.graphs.origins import RECURRENT, constants_of, producers_of
from ..serving.graphs.rewriting import Rewriter, attributes_of
from ..serving.model import INPUT

CONVOLUTIONS = {"Conv", "ConvTranspose"}
ACTIVATIONS = {
    *("Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "Gelu", "Mish", "Swish", "Clip"),
    *("Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Softplus", "Softsign", "ThresholdedRelu"),
}
NORMALISATIONS = {
    *("BatchNormalization", "InstanceNormalization", "LayerNormalization"),
    *("GroupNormalization", "RMSNormalization", "LpNormalization"),
}
# What exporters spell biases, activations and normalisations with, where they have no operator.
ARITHMETIC = {
    *("Add", "Sub", "Mul", "Div", "Pow", "Sqrt", "Reciprocal", "Neg", "Abs", "Exp", "Erf"),
    *("Max", "Min", "Where", "Greater", "Less", "GreaterOrEqual", "LessOrEqual", "ReduceMean"),
}
LAYOUT = {
    *("Identity", "Dropout", "Cast", "CastLike", "Transpose"),
    *("Squeeze", "Unsqueeze", "Reshape", "Split", "Slice"),
}
WITHIN_A_LAYER = ACTIVATIONS | NORMALISATIONS | ARITHMETIC | LAYOUT
SHAPE_ONLY = {"Shape", "Size"}
# These make features of token ids. What else is made of ids is a mask, and counts as a constant.
EMBEDDINGS = {"Gather", "OneHot", "MatMul", "Conv", *RECURRENT}
MAXIMA = {"MaxPool", "GlobalMaxPool", "ReduceMax"}
RISING = {"Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Clip", "Sigmoid", "Tanh", "Softplus"}

Step = tuple[onnx.NodeProto, set[str]]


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
        joined = graph.op("Reshape", by_text, [0, 0, -1], output=_joined(node))
        split = graph.op("Reshape", joined, [0, 0, -1, attributes_of(node)["hidden_size"]])
        graph.op("Transpose", split, perm=[0, 2, 1, 3], output=states)


def feature_steps(graph: onnx.GraphProto) -> list[Step]:
    """The nodes that compute features of the text, each with the features that it reads."""
    of_ids, features, steps = {INPUT}, set[str](), []
    for node in graph.node:
        read = set(node.input[:1]) if node.op_type == "CastLike" else inputs_of(node)
        if node.op_type not in SHAPE_ONLY and read & of_ids:
            of_ids.update(node.output)
            if read & features or node.op_type in EMBEDDINGS:
                steps.append((node, read & features))
                features.update(node.output)
    return steps


def find_layers(graph: onnx.GraphProto) -> list[tuple[onnx.NodeProto, list[str]]]:
    """Each convolution and recurrent operator, with the tensors at which its layer may end."""
    steps = feature_steps(graph)
    readers = Counter(name for _, read in steps for name in read)
    masked = _masked_for_pooling(graph)

    def ends(first: int) -> list[str]:
        return [tensor for tensor in _chain(steps[first:], readers) if tensor not in masked]

    return [
        (node, [_joined(node)] if node.op_type in RECURRENT else ends(i))
        for i, (node, _) in enumerate(steps)
        if node.op_type in CONVOLUTIONS | RECURRENT
    ]


def _masked_for_pooling(graph: onnx.GraphProto) -> set[str]:
    """The tensors that may hold a huge negative constant, which hides padding from a maximum."""
    masked = {
        name
        for name, tensor in constants_of(graph).items()
        if tensor.data_type in (tensor.FLOAT, tensor.DOUBLE)
        and np.prod(tensor.dims) == 1
        and numpy_helper.to_array(tensor).item() <= -1e4
    }
    for node in graph.node:
        passes_on = node.op_type in {"Where", "Add", "Mul", "Expand", *LAYOUT}
        if passes_on and masked.intersection(node.input):
            masked.update(node.output)
    return masked


def _joined(node: onnx.NodeProto) -> str:
    return f"{node.output[0]}.joined"


def _chain(steps: list[Step], readers: Counter[str]) -> list[str]:
    """The tensors at which the layer of the first step may end, the furthest last.

    A layer goes on through operators that read nothing but it, constants and masks, so it stops
    before pooling, a residual sum or the next convolution. It can end only where all of its values
    pass through one tensor: after x * sigmoid(x), never at the sigmoid.
    """
    chain = [steps[0][0].output[0]]
    unread = {chain[0]: readers[chain[0]]}  # the layer's tensors, and their readers to come
    laid_out: list[str] = []  # ends that only rearrange the last one, which add nothing
    for node, read in steps[1:]:
        if node.op_type not in WITHIN_A_LAYER or not read or not read <= unread.keys():
            continue
        for name in read:
            unread[name] -= 1
        unread |= {name: readers[name] for name in node.output if name}
        live = [name for name, count in unread.items() if count]
        if (live or node.output[:]) != node.output[:1]:
            continue
        # A slice trims a causal convolution's padding, so it does change the layer.
        rearranges = node.op_type in LAYOUT - {"Slice"} and read <= {chain[-1], *laid_out}
        (laid_out if rearranges else chain).append(node.output[0])
    return chain

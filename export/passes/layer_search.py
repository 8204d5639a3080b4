"""Finding a graph's layers: each convolution with its norm and activation, and recurrences."""

from collections import Counter

import numpy as np
import onnx
from onnx import numpy_helper

from ...serving.graphs.edits import inputs_of
from ...serving.graphs.origins import RECURRENT, constants_of
from ...serving.model import INPUT

CONVOLUTIONS = {"Conv", "ConvTranspose"}
ACTIVATIONS = {
    *("Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Celu", "Gelu", "Mish", "Swish", "Clip"),
    *("Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Softplus", "Softsign", "ThresholdedRelu"),
}
NORMALISATIONS = {
    *("BatchNormalization", "InstanceNormalization", "LayerNormalization"),
    *("GroupNormalization", "RMSNormalization", "LpNormalization"),
}
# Exporters build biases, activations and normalisations out of these.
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
# These turn token ids into features. Anything else computed from ids is taken for a mask.
EMBEDDINGS = {"Gather", "OneHot", "MatMul", "Conv", *RECURRENT}

Step = tuple[onnx.NodeProto, set[str]]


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
        (node, [joined_states(node)] if node.op_type in RECURRENT else ends(i))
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


def joined_states(node: onnx.NodeProto) -> str:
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

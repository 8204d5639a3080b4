"""Computing only some units of the last layer, which may differ from text to text.

Most candidates are wanted by a few units of the hundreds in their deepest layer.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper

from .rewriter import ELEMENTWISE, Rewriter, attributes_of

UNITS = "units"


def narrow(model: onnx.ModelProto, layer: str) -> onnx.ModelProto:
    """Add the input `units` [batch, k], and make the output `layer` [batch, k]."""
    graph = Rewriter(model, "narrow")
    mean = graph.producers[layer]
    for node in graph.old:
        if node is not mean:
            graph.keep(node)
    if (positions := _wanted_channels(graph, mean.input[0])) is not None:
        graph.op("ReduceMean", positions, [2], keepdims=0, output=layer)
    else:  # such as after a residual sum: nothing to save, but the same outputs
        graph.op("GatherElements", graph.like(mean, mean.input[0]), UNITS, axis=1, output=layer)
    model.graph.input.append(
        helper.make_tensor_value_info(UNITS, TensorProto.INT64, ["batch", "k"])
    )
    [output] = (output for output in model.graph.output if output.name == layer)
    output.type.tensor_type.shape.dim[1].dim_param = "k"
    return graph.finish()


def _wanted_channels(graph: Rewriter, tensor: str) -> str | None:
    """`tensor` as [batch, k, positions], if it is a convolution and then functions of one value."""
    node = graph.producers.get(tensor)
    if node is None:
        return None
    if node.op_type in ELEMENTWISE or graph.picks_positions(node):
        source = _wanted_channels(graph, node.input[0])
        return source and graph.like(node, source)
    parameters = graph.convolution(node)
    if parameters is None or parameters[0].ndim != 3 or attributes_of(node).get("group", 1) != 1:
        return None
    weight, bias = parameters
    _, channels, width = weight.shape

    # Each tap of each wanted filter, against every position: [batch, k * width, positions].
    filters = graph.op("Gather", weight.transpose(0, 2, 1), UNITS)
    taps = graph.op("MatMul", graph.op("Reshape", filters, [0, -1, channels]), node.input[0])
    # Shifting and adding the taps is a convolution with the same geometry and an identity kernel.
    shape = graph.op("Concat", [-1, width], graph.op("Shape", taps, start=2), axis=0)
    taps = graph.op("Reshape", taps, shape)
    sums = graph.op("Conv", taps, np.eye(width)[None], **attributes_of(node))
    sums = graph.op("Reshape", sums, graph.op("Concat", graph.op("Shape", UNITS), [-1], axis=0))
    return graph.op("Add", sums, graph.op("Gather", bias[:, None], UNITS))

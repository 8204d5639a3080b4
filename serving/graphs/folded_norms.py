"""Batch normalisation folded into the convolution before it."""

import numpy as np
import onnx

from .rewriter import Rewriter, attributes_of


def fold_norms(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = Rewriter(model, "folded")
    for node in graph.old:
        if not (node.op_type == "BatchNormalization" and _fold(graph, node)):
            graph.keep(node)
    return graph.finish()


def _fold(graph: Rewriter, norm: onnx.NodeProto) -> bool:
    source = graph.producers.get(norm.input[0])
    parameters = graph.convolution(source)
    statistics = [value for value in map(graph.constant, norm.input[1:]) if value is not None]
    if source is None or parameters is None or len(statistics) != 4:
        return False
    if graph.readers[norm.input[0]] > 1 or attributes_of(norm).get("training_mode"):
        return False
    weight, bias = parameters
    gain, shift, mean, variance = (value.astype(np.float64) for value in statistics)
    scale = gain / np.sqrt(variance + attributes_of(norm).get("epsilon", 1e-5))
    weight = weight * scale.reshape(-1, *[1] * (weight.ndim - 1))
    bias = (bias - mean) * scale + shift
    graph.op("Conv", source.input[0], weight, bias, output=norm.output[0], **attributes_of(source))
    return True

"""1-D convolutions as 2-D ones of height 1, for which alone ONNX Runtime has its fastest kernels.

Those have a layout of their own. So that it lasts from one convolution to the next, the
activations, sums and pooling between them are 2-D too. Means are not: in that layout they round so
badly that a constant unit would seem alive.
"""

from typing import Any

import onnx

from .rewriter import ELEMENTWISE, Rewriter, attributes_of


def planar(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = Rewriter(model, "planar")
    images: dict[str, str] = {}  # tensors that also exist as [batch, channels, 1, positions]
    for node in graph.old:
        if (image := _as_image(graph, node, images)) is not None:
            images[node.output[0]] = image
            graph.op("Squeeze", image, [2], output=node.output[0])
        else:
            graph.keep(node)
    return graph.finish()


def _as_image(graph: Rewriter, node: onnx.NodeProto, images: dict[str, str]) -> str | None:
    """The node's result as an image, if it can be computed as one."""
    if (parameters := graph.convolution(node)) is not None and parameters[0].ndim == 3:
        weight, bias = parameters
        source = images.get(node.input[0]) or graph.op("Unsqueeze", node.input[0], [2])
        return graph.op("Conv", source, weight[:, :, None], bias, **_with_height(node))
    if not node.input or node.input[0] not in images:
        return None
    if node.op_type in ELEMENTWISE:
        return graph.like(node, images[node.input[0]])
    if node.op_type in ("Add", "Mul") and node.input[1] in images:
        return graph.op(node.op_type, *(images[name] for name in node.input))
    if node.op_type == "MaxPool" and len(node.output) == 1:
        return graph.op("MaxPool", images[node.input[0]], **_with_height(node))
    return None


def _with_height(node: onnx.NodeProto) -> dict[str, Any]:
    attributes = attributes_of(node)
    for name in attributes.keys() & {"kernel_shape", "strides", "dilations"}:
        attributes[name] = [1, *attributes[name]]
    if "pads" in attributes:
        left, right = attributes["pads"]
        attributes["pads"] = [0, left, 0, right]
    return attributes

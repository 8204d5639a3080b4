"""Width-3 convolutions as Winograd's F(4,3), in standard operators (Lavin and Gray 2016).

Four outputs take 6 multiplications for each pair of channels, in place of 12. The data is laid out
as [positions, batch, channels], so each step is a Gather of whole rows or one large MatMul. It
stays so through activations, sums, pooling and means.
"""

import numpy as np
import onnx

from .rewriting import ELEMENTWISE, Rewriter, attributes_of

FEWEST_CHANNELS = 64  # below this, the transforms cost more than they save

# outputs = OUTPUT @ ((FILTER @ filter) * (DATA @ inputs)), at the points 0, ±1, ±2 and infinity
DATA = np.array(
    [
        [4.0, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
FILTER = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
OUTPUT = np.array(
    [[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def winograd(model: onnx.ModelProto) -> onnx.ModelProto:
    """Expects normalisation to be folded."""
    graph = Rewriter(model, "winograd")
    moved: dict[str, str] = {}  # tensors that also exist as [positions, batch, channels]
    for node in graph.old:
        if node.op_type == "ReduceMean" and _is_layer_mean(graph, node) and node.input[0] in moved:
            graph.op("ReduceMean", moved[node.input[0]], [0], keepdims=0, output=node.output[0])
        elif (result := _move(graph, node, moved)) is not None:
            moved[node.output[0]] = result
            graph.op("Transpose", result, perm=[1, 2, 0], output=node.output[0])
        else:
            graph.keep(node)
    return graph.finish()


def _move(graph: Rewriter, node: onnx.NodeProto, moved: dict[str, str]) -> str | None:
    """The node's result in our layout, if it can be computed there."""
    if node.op_type == "Conv":
        return _convolve(graph, node, moved)
    if not node.input or node.input[0] not in moved:
        return None
    if node.op_type in ELEMENTWISE:
        return graph.like(node, moved[node.input[0]])
    if node.op_type in ("Add", "Mul") and node.input[1] in moved:
        return graph.op(node.op_type, *(moved[name] for name in node.input))
    if node.op_type == "MaxPool" and len(node.output) == 1 and _is_plain(node):
        return _pool(graph, node, moved[node.input[0]])
    return None


def _convolve(graph: Rewriter, node: onnx.NodeProto, moved: dict[str, str]) -> str | None:
    parameters, attributes = graph.convolution(node), attributes_of(node)
    if parameters is None or not _is_plain(node) or attributes.get("strides", [1]) != [1]:
        return None
    weight, bias = parameters
    if weight.shape[2:] != (3,) or min(weight.shape[:2]) < FEWEST_CHANNELS:
        return None
    # Filters built by hand are sparse, and sit on ReLU's threshold: rounding would wake them.
    if np.count_nonzero(weight) < weight.size / 2:
        return None
    outputs, inputs, _ = weight.shape
    left, right = attributes.get("pads", [0, 0])
    op = graph.op
    data = moved.get(node.input[0]) or op("Transpose", node.input[0], perm=[2, 0, 1])

    length = op("Add", _positions(graph, data), left + right - 2)
    tiles = op("Div", op("Add", length, 3), 4)
    padded = op("Pad", data, [left, 0, 0, right + 3, 0, 0])
    windows = op("Reshape", op("Gather", padded, _windows(graph, tiles, 6, 4)), [6, -1])

    products = []
    for point, filters in enumerate(np.tensordot(FILTER, weight, (1, 2))):
        values = op("Reshape", op("MatMul", DATA[point, None], windows), [-1, inputs])
        # The product at the point 1 goes into all four outputs once, so it carries the bias.
        products.append(op("Gemm", values, filters, *[bias] * (point == 1), transB=1))
    result = op("MatMul", OUTPUT, op("Reshape", op("Concat", *products, axis=0), [6, -1]))

    # The rows are now every tile's first output, then every tile's second, and so on.
    shape = op("Concat", [-1], op("Shape", data, start=1, end=2), [outputs], axis=0)
    position = op("Range", 0, length, 1)
    rows = op("Add", op("Mul", op("Mod", position, 4), tiles), op("Div", position, 4))
    return op("Gather", op("Reshape", result, shape), rows)


def _pool(graph: Rewriter, node: onnx.NodeProto, data: str) -> str:
    op, attributes = graph.op, attributes_of(node)
    [width], [stride] = attributes["kernel_shape"], attributes.get("strides", [1])
    left, right = attributes.get("pads", [0, 0])
    length = _positions(graph, data)
    count = op("Div", op("Add", length, left + right - width + stride), stride)
    # In place of padding, a window repeats the position at its edge. That leaves its maximum alone.
    rows = op(
        "Clip", op("Sub", _windows(graph, count, width, stride), left), 0, op("Sub", length, 1)
    )
    return op("Max", *(op("Gather", data, op("Gather", rows, tap)) for tap in range(width)))


def _windows(graph: Rewriter, count: str, width: int, stride: int) -> str:
    """The positions of `count` windows, as [width, count]."""
    starts = graph.op("Mul", graph.op("Range", 0, count, 1), stride)
    return graph.op("Add", np.arange(width)[:, None], starts)


def _positions(graph: Rewriter, data: str) -> str:
    return graph.op("Gather", graph.op("Shape", data), 0)


def _is_plain(node: onnx.NodeProto) -> bool:
    defaults = {"auto_pad": b"NOTSET", "dilations": [1], "group": 1, "ceil_mode": 0}
    attributes = attributes_of(node)
    return all(attributes.get(name, value) == value for name, value in defaults.items())


def _is_layer_mean(graph: Rewriter, node: onnx.NodeProto) -> bool:
    axes = graph.constant(node.input[1]) if len(node.input) > 1 else None
    return axes is not None and axes.tolist() == [2] and attributes_of(node).get("keepdims") == 0

"""Width-3 convolutions as Winograd's F(6,3), in standard operators (Lavin and Gray 2016).

Six outputs take 8 multiplications for each pair of channels, in place of 18. The data is laid
out as [positions, batch, channels], so each step is a Gather of whole rows or one large MatMul. It
stays so through activations, sums, pooling and means.
"""

import numpy as np
import onnx
from numpy.typing import NDArray

from .packed import MASK
from .rewriter import ELEMENTWISE, Rewriter, attributes_of

FEWEST_CHANNELS = 64  # below this, the transforms cost more than they save
MOST_BATCHED = 256  # output channels

TILE = 6  # outputs at a time. On VDCNN, 4 is 8% slower, and 8 is 2% faster with 4 times the error
WINDOW = TILE + 2
POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2)  # and infinity


def _evaluation(terms: int) -> NDArray[np.float64]:
    """From a polynomial's coefficients to its value at each point."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


# outputs = OUTPUT @ ((FILTER @ filter) * (DATA @ inputs))
OUTPUT, FILTER, DATA = _evaluation(TILE).T, _evaluation(3), np.linalg.inv(_evaluation(WINDOW)).T


def winograd(model: onnx.ModelProto) -> onnx.ModelProto:
    """Expects normalisation to be folded."""
    graph = Rewriter(model, "winograd")
    moved: dict[str, str] = {}  # tensors that also exist as [positions, batch, channels]
    for node in graph.old:
        if graph.is_layer_mean(node) and node.input[0] in moved:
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
    if node.op_type == "Mul" and node.input[1].startswith(MASK):
        mask = graph.op("Transpose", node.input[1], perm=[2, 0, 1])
        return graph.op("Mul", moved[node.input[0]], mask)
    if graph.picks_positions(node):
        return graph.op("Gather", moved[node.input[0]], node.input[1])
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
    tiles = op("Div", op("Add", length, TILE - 1), TILE)
    padded = op("Pad", data, [left, 0, 0, right + TILE - 1, 0, 0])
    windows = op("Gather", padded, _windows(graph, tiles, WINDOW, TILE))
    values = op("MatMul", DATA, op("Reshape", windows, [WINDOW, -1]))
    filters = np.tensordot(FILTER, weight, (1, 2)).transpose(0, 2, 1)
    products = _multiply(graph, op("Reshape", values, [-1, inputs]), filters)
    batch = op("Shape", data, start=1, end=2)
    biases = op("Tile", bias, op("Mul", tiles, batch))  # in a Gemm, they cost no pass of their own
    result = op("Gemm", OUTPUT, op("Reshape", products, [WINDOW, -1]), biases)

    # The rows are now every tile's first output, then every tile's second, and so on.
    shape = op("Concat", [-1], batch, [outputs], axis=0)
    position = op("Range", 0, length, 1)
    rows = op("Add", op("Mul", op("Mod", position, TILE), tiles), op("Div", position, TILE))
    return op("Gather", op("Reshape", result, shape), rows)


def _multiply(graph: Rewriter, values: str, filters: NDArray[np.float64]) -> str:
    """Each point's rows of `values`, by its filters [inputs, outputs].

    ONNX Runtime packs a weight of rank 3 anew in every call, so large ones go a point at a time.
    """
    if filters.shape[2] <= MOST_BATCHED:
        return graph.op(
            "MatMul", graph.op("Reshape", values, [WINDOW, -1, filters.shape[1]]), filters
        )
    parts = zip(graph.split(values, WINDOW), filters, strict=True)
    return graph.op("Concat", *(graph.op("MatMul", *operands) for operands in parts), axis=0)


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

"""Width-3 convolutions as Winograd's F(6,3), in standard operators (Lavin and Gray 2016).

Six outputs take 8 multiplications for each pair of channels, in place of 18. The data is laid
out as [positions, batch, channels], so each step is a Gather of whole rows or one large MatMul. It
stays so through activations, sums, pooling and means. The rows stay in the order in which they were
computed, as putting them back would be one more pass over the data.
"""

from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray

from ...common.arrays import Floats
from .packed import MASK
from .rewriter import ELEMENTWISE, Rewriter, attributes_of

FEWEST_CHANNELS = 64  # below this, the transforms cost more than they save
FEWEST_PAIRS = 128 * 256  # of channels, to be faster than an unbroken run of 2-D convolutions

TILE = 6  # outputs at a time. On VDCNN, 4 is 8% slower, and 8 is 2% faster with 4 times the error
WINDOW = TILE + 2
POINTS = (0, 1, -1, 2, -2, 1 / 2, -1 / 2)  # and infinity


def _evaluation(terms: int) -> NDArray[np.float64]:
    """From a polynomial's coefficients to its value at each point."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


# outputs = OUTPUT @ ((FILTER @ filter) * (DATA @ inputs))
OUTPUT, FILTER, DATA = _evaluation(TILE).T, _evaluation(3), np.linalg.inv(_evaluation(WINDOW)).T


class _Rows(NamedTuple):
    """A tensor in our layout. Its position i is the row `order[i]` of `data`, or row i if there is
    no `order`. A row may stand for several positions, or for none."""

    data: str  # [rows, batch, channels]
    length: str  # the number of positions
    order: str | None = None

    def at(self, graph: Rewriter, positions: str) -> str:
        """The rows of these positions."""
        return positions if self.order is None else graph.op("Gather", self.order, positions)

    def in_order(self, graph: Rewriter) -> str:
        return self.data if self.order is None else graph.op("Gather", self.data, self.order)


def winograd(model: onnx.ModelProto, fewest_pairs: int = 0) -> onnx.ModelProto:
    """Expects normalisation to be folded.

    The data enters this layout only for a convolution with `fewest_pairs` of channels or more.
    """
    graph = Rewriter(model, "winograd")
    moved: dict[str, _Rows] = {}  # tensors that also exist in our layout
    for node in graph.old:
        if graph.is_layer_mean(node) and node.input[0] in moved:
            _average(graph, moved[node.input[0]], node.output[0])
        elif (result := _move(graph, node, moved, fewest_pairs)) is not None:
            moved[node.output[0]] = result
            graph.op("Transpose", result.in_order(graph), perm=[1, 2, 0], output=node.output[0])
        else:
            graph.keep(node)
    return graph.finish()


def _move(
    graph: Rewriter, node: onnx.NodeProto, moved: dict[str, _Rows], fewest_pairs: int
) -> _Rows | None:
    """The node's result in our layout, if it can be computed there."""
    if node.op_type == "Conv":
        return _convolve(graph, node, moved, fewest_pairs)
    if not node.input or (rows := moved.get(node.input[0])) is None:
        return None
    if node.op_type in ELEMENTWISE:
        return rows._replace(data=graph.like(node, rows.data))
    if node.op_type in ("Add", "Mul") and node.input[1] in moved:
        operands = (moved[name].in_order(graph) for name in node.input)
        return _whole(graph, graph.op(node.op_type, *operands))
    if node.op_type == "Mul" and node.input[1].startswith(MASK):
        mask = graph.op("Transpose", node.input[1], perm=[2, 0, 1])
        return _Rows(graph.op("Mul", rows.in_order(graph), mask), rows.length)
    if graph.picks_positions(node):
        return _Rows(rows.data, graph.op("Size", node.input[1]), rows.at(graph, node.input[1]))
    if node.op_type == "MaxPool" and len(node.output) == 1 and _is_plain(node):
        return _pool(graph, node, rows)
    return None


def _convolve(
    graph: Rewriter, node: onnx.NodeProto, moved: dict[str, _Rows], fewest_pairs: int
) -> _Rows | None:
    parameters, attributes = graph.convolution(node), attributes_of(node)
    if parameters is None or not _is_plain(node) or attributes.get("strides", [1]) != [1]:
        return None
    weight, bias = parameters
    if weight.shape[2:] != (3,) or min(weight.shape[:2]) < FEWEST_CHANNELS:
        return None
    if node.input[0] not in moved and weight[..., 0].size < fewest_pairs:
        return None
    # Filters built by hand are sparse, and sit on ReLU's threshold: rounding would wake them.
    if np.count_nonzero(weight) < weight.size / 2:
        return None
    left, right = attributes.get("pads", [0, 0])
    op = graph.op
    source = moved.get(node.input[0]) or _whole(
        graph, op("Transpose", node.input[0], perm=[2, 0, 1])
    )

    length = source.length if left + right == 2 else op("Add", source.length, left + right - 2)
    tiles = op("Div", op("Add", length, TILE - 1), TILE)
    # All padding is one more row of zeros, whose index is -1.
    order = source.order or op("Range", 0, source.length, 1)
    order = op("Pad", order, [left, right + TILE - 1], -1)
    rows = op("Gather", order, _windows(graph, tiles, WINDOW, TILE))
    windows = op("Gather", op("Pad", source.data, [0, 0, 0, 1, 0, 0]), rows)
    values = op("MatMul", DATA, op("Reshape", windows, [WINDOW, -1]))
    products = _multiply(graph, values, weight, bias)
    result = op("MatMul", OUTPUT, op("Reshape", products, [WINDOW, -1]))

    # The rows are now every tile's first output, then every tile's second, and so on.
    shape = op("Concat", [-1], op("Shape", source.data, start=1, end=2), [len(weight)], axis=0)
    position = op("Range", 0, length, 1)
    order = op("Add", op("Mul", op("Mod", position, TILE), tiles), op("Div", position, TILE))
    return _Rows(op("Reshape", result, shape), length, order)


def _multiply(graph: Rewriter, values: str, weight: Floats, bias: Floats) -> str:
    """Each point's row of `values` by its filters, a point at a time, as ONNX Runtime would pack a
    weight of rank 3 anew in every call. Every output has the point 1 once, so it takes the bias."""
    filters = np.tensordot(FILTER, weight, (1, 2)).transpose(0, 2, 1)  # [points, inputs, outputs]
    rows = graph.split(graph.op("Reshape", values, [-1, weight.shape[1]]), WINDOW)
    products = (
        graph.op("Gemm", *pair, bias) if point == POINTS.index(1) else graph.op("MatMul", *pair)
        for point, pair in enumerate(zip(rows, filters, strict=True))
    )
    return graph.op("Concat", *products, axis=0)


def _pool(graph: Rewriter, node: onnx.NodeProto, source: _Rows) -> _Rows:
    op, attributes = graph.op, attributes_of(node)
    [width], [stride] = attributes["kernel_shape"], attributes.get("strides", [1])
    left, right = attributes.get("pads", [0, 0])
    count = op("Div", op("Add", source.length, left + right - width + stride), stride)
    # In place of padding, a window repeats the position at its edge. That leaves its maximum alone.
    positions = op("Sub", _windows(graph, count, width, stride), left)
    rows = source.at(graph, op("Clip", positions, 0, op("Sub", source.length, 1)))
    taps = (op("Gather", source.data, op("Gather", rows, tap)) for tap in range(width))
    return _Rows(op("Max", *taps), count)


def _average(graph: Rewriter, source: _Rows, output: str) -> None:
    """The mean over the positions: each row counts as often as it occurs."""
    op = graph.op
    if source.order is None:
        op("ReduceMean", source.data, [0], keepdims=0, output=output)
        return
    zeros = op("Expand", 0.0, op("Shape", source.data, end=1))
    ones = op("Expand", 1.0, op("Shape", source.order))
    counts = op("ScatterElements", zeros, source.order, ones, reduction="add")
    sums = op("MatMul", counts, op("Flatten", source.data))
    means = op("Div", sums, op("Cast", source.length, to=onnx.TensorProto.FLOAT))
    op("Reshape", means, op("Shape", source.data, start=1), output=output)


def _windows(graph: Rewriter, count: str, width: int, stride: int) -> str:
    """The positions of `count` windows, as [width, count]."""
    starts = graph.op("Mul", graph.op("Range", 0, count, 1), stride)
    return graph.op("Add", np.arange(width)[:, None], starts)


def _whole(graph: Rewriter, data: str) -> _Rows:
    """`data`, whose rows are in order."""
    return _Rows(data, graph.op("Gather", graph.op("Shape", data), 0))


def _is_plain(node: onnx.NodeProto) -> bool:
    defaults = {"auto_pad": b"NOTSET", "dilations": [1], "group": 1, "ceil_mode": 0}
    attributes = attributes_of(node)
    return all(attributes.get(name, value) == value for name, value in defaults.items())

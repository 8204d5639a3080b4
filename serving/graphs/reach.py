"""Which tokens each tensor of a convolutional graph depends on.

Skipping cycles and packing texts are exact only where every position sees a fixed window of
tokens. So a step that is not known here to be local rules out the whole graph.
"""

from typing import NamedTuple

import onnx

from ..model import INPUT
from .edits import inputs_of
from .rewriter import ELEMENTWISE, Rewriter, attributes_of

WINDOWED = {"Conv", "MaxPool", "AveragePool", "Pad", "Slice"}
# Each value of the result comes from the same place in each input.
POINTWISE = ELEMENTWISE | {
    *("Cast", "Abs", "Neg", "Exp", "Log", "Sqrt", "Erf", "Reciprocal", "Not", "PRelu", "Where"),
    *("Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Equal", "Less", "Greater", "And", "Or"),
}
REDUCTIONS = {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceL2"}
TO_THE_END = 2**31 - 1  # a Slice's end that is this or more means "all the rest"


class Reach(NamedTuple):
    """A tensor has the batch first, and (length + extra) // stride positions along `axis`.
    Position p depends on tokens p * stride - left to p * stride + right alone."""

    rank: int = 2
    axis: int = 1
    stride: int = 1
    extra: int = 0
    left: int = 0
    right: int = 0

    def spares(self, *axes: int) -> bool:
        """Whether these axes include neither the batch nor the positions."""
        return not {axis % self.rank for axis in axes} & {0, self.axis}


class Window(NamedTuple):
    """Output p reads inputs p * step to p * step + span, after `before` and `after` positions of
    padding are added at the two ends. Negative padding cuts positions off."""

    span: int = 0
    step: int = 1
    before: int = 0
    after: int = 0


def reaches_of(graph: Rewriter) -> dict[str, Reach]:
    """The reach of every tensor that has positions. Empty unless each output is the mean over
    the positions of such a tensor."""
    outputs = {output.name for output in graph.model.graph.output}
    reaches, means = {INPUT: Reach()}, set[str]()
    for node in graph.old:
        if means & inputs_of(node):
            return {}
        if not reaches.keys() & inputs_of(node):
            continue
        if node.output[0] in outputs and _averages_positions(graph, node, reaches):
            means.add(node.output[0])
        elif reach := _reach_of(graph, node, reaches):
            reaches |= dict.fromkeys(node.output, reach)
        else:
            return {}
    return reaches if means == outputs else {}


def fewest_tokens(reaches: dict[str, Reach]) -> int:
    """The length from which every tensor has a position. On a shorter text, ONNX Runtime may pool
    a window that is only partly there, which no Reach describes."""
    return max(reach.stride - reach.extra for reach in reaches.values())


def window_of(graph: Rewriter, node: onnx.NodeProto, source: Reach) -> Window | None:
    """How a WINDOWED node moves along the positions, or None if not by a fixed window."""
    if node.op_type == "Pad":
        return _padding(graph, node, source)
    if node.op_type == "Slice":
        return _cropping(graph, node, source)
    attributes, spatial, index = attributes_of(node), source.rank - 2, source.axis - 2
    weight = graph.constant(node.input[1]) if node.op_type == "Conv" else None
    widths = attributes.get("kernel_shape", ()) if weight is None else weight.shape[2:]
    if index < 0 or len(widths) != spatial or attributes.get("ceil_mode") or len(node.output) > 1:
        return None
    step = attributes.get("strides", [1] * spatial)[index]
    span = (widths[index] - 1) * attributes.get("dilations", [1] * spatial)[index]
    mode = attributes.get("auto_pad", b"NOTSET")
    if not mode.startswith(b"SAME"):
        return Window(span, step, *attributes.get("pads", [0, 0] * spatial)[index::spatial])
    before = (span + (mode == b"SAME_LOWER")) // 2
    # With a stride, the padding would depend on the text's length.
    return Window(span, step, before, span - before) if step == 1 else None


def _averages_positions(graph: Rewriter, node: onnx.NodeProto, reaches: dict[str, Reach]) -> bool:
    source = reaches.get(node.input[0])
    if node.op_type != "ReduceMean" or source is None or source.rank != 3:
        return False
    return _integers(graph, node, 1) == [source.axis] and attributes_of(node).get("keepdims") == 0


def _reach_of(graph: Rewriter, node: onnx.NodeProto, reaches: dict[str, Reach]) -> Reach | None:
    """None for a step that is not known to be local.

    An input that does not depend on the text fits every length, so it is the same at each position.
    """
    kind, attributes = node.op_type, attributes_of(node)
    sources = [reaches[name] for name in node.input if name in reaches]
    if not sources or len({source[:4] for source in sources}) > 1:
        return None
    source = Reach(*map(max, zip(*sources, strict=True)))
    if kind in POINTWISE:
        return source
    if kind == "Concat":
        return source if source.spares(attributes["axis"]) else None
    if len(sources) > 1:
        return None
    if node.input[0] not in reaches:  # perhaps an embedding
        table = graph.constant(node.input[0])
        if kind != "Gather" or attributes.get("axis") or table is None:
            return None
        return source._replace(rank=source.rank + table.ndim - 1)
    if kind in WINDOWED:
        window = window_of(graph, node, source)
        return None if window is None else _through(window, source)
    if kind in ("Transpose", "Squeeze", "Unsqueeze"):
        return _rearranged(graph, node, source)
    axes = _mixed_axes(graph, node, source.rank)
    return source if axes and source.spares(*axes) else None


def _through(window: Window, source: Reach) -> Reach:
    span, step, before, after = window
    return source._replace(
        stride=source.stride * step,
        extra=source.extra + source.stride * (before + after - span + step - 1),
        left=source.left + source.stride * max(before, 0),
        right=source.right + source.stride * (max(span - before, 0) + max(-after, 0)),
    )


def _mixed_axes(graph: Rewriter, node: onnx.NodeProto, rank: int) -> list[int] | None:
    """The axes that a node works along, if it is of a kind that leaves the others as they are."""
    attributes = attributes_of(node)
    match node.op_type:
        case "MatMul":
            return [-1]
        case "BatchNormalization" if not attributes.get("training_mode"):
            return [1]
        case "LayerNormalization":
            return list(range(attributes.get("axis", -1) % rank, rank))
        case "Softmax" | "LogSoftmax":
            return [attributes.get("axis", -1)]
        case "Split":
            return [attributes.get("axis", 0)]
        case kind if kind in REDUCTIONS and attributes.get("keepdims", 1):
            return _integers(graph, node, 1)
    return None


def _rearranged(graph: Rewriter, node: onnx.NodeProto, source: Reach) -> Reach | None:
    order = list(range(source.rank))  # the old axis in each new place
    if node.op_type == "Transpose":
        order = attributes_of(node).get("perm", order[::-1])
    elif not (axes := _integers(graph, node, 1)):
        return None
    elif node.op_type == "Squeeze":
        order = [axis for axis in order if not {axis, axis - source.rank} & set(axes)]
    else:
        for axis in sorted(axis % (source.rank + len(axes)) for axis in axes):
            order.insert(axis, -1)
    if source.axis not in order or order[0] != 0:
        return None
    return source._replace(rank=len(order), axis=order.index(source.axis))


def _padding(graph: Rewriter, node: onnx.NodeProto, source: Reach) -> Window | None:
    """Only padding with zeros, of features."""
    pads, value = _integers(graph, node, 1), _integers(graph, node, 2, [0])
    axes = _integers(graph, node, 3, list(range(source.rank)))
    zeros = value == [0] and attributes_of(node).get("mode", b"constant") == b"constant"
    if not (pads and axes and zeros) or source.rank < 3:
        return None
    ends = {axis % source.rank: pads[index :: len(axes)] for index, axis in enumerate(axes)}
    return None if any(ends.get(0, ())) else Window(0, 1, *ends.get(source.axis, ()))


def _cropping(graph: Rewriter, node: onnx.NodeProto, source: Reach) -> Window | None:
    """Only a slice that drops a fixed number of positions from each end."""
    starts, ends, axes = (_integers(graph, node, index) for index in (1, 2, 3))
    if not (starts and ends and axes):
        return None
    if source.spares(*axes):
        return Window()
    if [axis % source.rank for axis in axes] != [source.axis] or starts[0] < 0:
        return None
    if 0 <= ends[0] < TO_THE_END or _integers(graph, node, 4, [1]) != [1]:
        return None
    return Window(before=-starts[0], after=min(ends[0], 0))


def _integers(
    graph: Rewriter, node: onnx.NodeProto, index: int, default: list[int] | None = None
) -> list[int] | None:
    """One of a node's inputs as a list. None if it depends on the text."""
    if not any(node.input[index : index + 1]):
        return default
    value = graph.evaluate(node.input[index])
    return None if value is None else value.ravel().tolist()

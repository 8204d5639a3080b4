"""Computing a repetitive text's activations once for each place in its cycle.

A convolution sees only a few tokens. Away from both ends of a replicated text, its activations
repeat as the text does. So each layer runs on the text less as many whole cycles as it can spare,
and they are put back before its mean. A layer of stride 1 repeats sooner than one of stride 8, so
the text is cut anew before each strided step.
"""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from ..model import INPUT
from .edits import inputs_of
from .rewriter import ELEMENTWISE, Rewriter, attributes_of

CYCLE = "cycle"
POSITIONS = 2  # the axis, in [batch, channels, positions]


class Reach(NamedTuple):
    """A tensor has (length + extra) // stride positions along `axis`. Position p depends on tokens
    p * stride - left to p * stride + right alone."""

    axis: int = 1
    stride: int = 1
    extra: int = 0
    left: int = 0
    right: int = 0


def is_local(model: onnx.ModelProto) -> bool:
    """Whether every output is a mean over positions that each see a fixed window of tokens."""
    return bool(_reaches(Rewriter(onnx.ModelProto(graph=model.graph), "local")))


def skip_cycles(model: onnx.ModelProto) -> onnx.ModelProto:
    """If the graph `is_local`, add the input `cycle` [batch, period]: the tokens that repeat.

    Only its shape is read. That keeps Triton from merging requests with different periods.
    """
    graph = Rewriter(model, "periodic")
    reaches = _reaches(graph)
    cuts = _Cuts(graph, reaches)
    for node in graph.old:
        source = node.input[0] if node.input else ""
        if reaches and INPUT in node.input:
            node.input[list(node.input).index(INPUT)] = cuts.recut(INPUT, None, 1)
        elif source in reaches:
            stride, result = reaches[source].stride, reaches.get(node.output[0])
            if result is None or result.stride != stride:
                node.input[0] = cuts.recut(source, stride, result and result.stride)
        graph.keep(node)
    cycle = helper.make_tensor_value_info(CYCLE, TensorProto.INT64, ["batch", "period"])
    model.graph.input.append(cycle)
    return graph.finish()


class _Cuts:
    """A tensor holds what the model would compute on a shorter text, by the cut for its stride."""

    def __init__(self, graph: Rewriter, reaches: dict[str, Reach]) -> None:
        self._op, self._reaches = graph.op, reaches
        sizes = (graph.op("Gather", graph.op("Shape", name), 1) for name in (CYCLE, INPUT))
        self._period, self._length = sizes
        self._tokens_cut: dict[int | None, str | int] = {None: 0}
        for stride in {reach.stride for reach in reaches.values()}:
            ends = max(r.left + r.right for r in reaches.values() if r.stride == stride)
            cycle = graph.op("Mul", self._cycle(stride), stride)
            spare = graph.op("Max", graph.op("Sub", graph.op("Sub", self._length, ends), cycle), 0)
            self._tokens_cut[stride] = graph.op("Sub", spare, graph.op("Mod", spare, cycle))

    def recut(self, tensor: str, have: int | None, want: int | None) -> str:
        """From the cut for one stride to that for another. None stands for the whole text."""
        op, (axis, stride, extra, left, _) = self._op, self._reaches[tensor]
        shift = op("Div", op("Sub", self._tokens_cut[want], self._tokens_cut[have]), stride)
        tokens = op("Sub", op("Add", self._length, extra), self._tokens_cut[want])
        position = op("Range", 0, op("Div", tokens, stride), 1)
        first = -(-left // stride)  # the first position that does not see the text's start
        from_end = op("Add", position, shift)
        in_cycle = op("Add", op("Mod", op("Sub", position, first), self._cycle(stride)), first)
        rows = op("Where", op("Less", position, first), position, op("Max", from_end, in_cycle))
        return op("Gather", tensor, op("Reshape", rows, [-1]), axis=axis)

    def _cycle(self, stride: int) -> str:
        """After how many positions a tensor of this stride repeats."""
        divisors = np.gcd(np.arange(stride), stride)
        divisor = self._op("Gather", divisors, self._op("Mod", self._period, stride))
        return self._op("Div", self._period, divisor)


def _reaches(graph: Rewriter) -> dict[str, Reach]:
    """Of every tensor that has positions. Empty unless all of them have one."""
    reaches = {INPUT: Reach()}
    means: set[str] = set()
    for node in graph.old:
        if means & inputs_of(node):
            return {}
        if not reaches.keys() & inputs_of(node):
            continue
        if graph.is_layer_mean(node) and reaches[node.input[0]].axis == POSITIONS:
            means.add(node.output[0])
        elif len(node.output) == 1 and (reach := _reach_of(graph, node, reaches)):
            reaches[node.output[0]] = reach
        else:
            return {}
    return reaches if means >= {output.name for output in graph.model.graph.output} else {}


def _reach_of(graph: Rewriter, node: onnx.NodeProto, reaches: dict[str, Reach]) -> Reach | None:
    """None for a step that is not known to be local. Its other inputs do not depend on the text."""
    kind, attributes = node.op_type, attributes_of(node)
    first, *others = (reaches.get(name) for name in node.input)
    if kind == "Gather" and others == [Reach()] and not attributes.get("axis"):
        return Reach() if graph.constant(node.input[0]) is not None else None  # an embedding
    if first is None:
        return None
    if kind in ("Add", "Mul") and (second := others[0]) and first[:3] == second[:3]:
        return Reach(*map(max, first, second))
    if any(others):
        return None
    if kind in ELEMENTWISE or kind == "Cast":
        return first
    if kind == "Transpose" and attributes.get("perm") == [0, 2, 1]:
        return first._replace(axis=3 - first.axis)
    if first.axis != POSITIONS:
        return None
    if kind == "BatchNormalization":
        return first
    if kind not in ("Conv", "MaxPool", "AveragePool") or attributes.get("ceil_mode"):
        return None
    weight = graph.constant(node.input[1]) if kind == "Conv" else None
    widths = attributes.get("kernel_shape", ()) if weight is None else weight.shape[2:]
    if len(widths) != 1 or attributes.get("auto_pad", b"NOTSET") != b"NOTSET":
        return None
    [step], [dilation] = attributes.get("strides", [1]), attributes.get("dilations", [1])
    before, after = attributes.get("pads", [0, 0])
    span = (widths[0] - 1) * dilation
    return Reach(
        POSITIONS,
        first.stride * step,
        first.extra + first.stride * (before + after - span + step - 1),
        first.left + first.stride * before,
        first.right + first.stride * max(span - before, 0),
    )

"""Computing a repetitive text's activations once for each place in its cycle.

A convolution sees only a few tokens. Away from both ends of a replicated text, its activations
repeat as the text does. So each layer runs on the text less as many whole cycles as it can spare,
and they are put back before its mean. A layer of stride 1 repeats sooner than one of stride 8, so
the text is cut anew before each strided step.
"""

from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper

from ..model import INPUT
from .reach import Reach, fewest_tokens, reaches_of
from .rewriter import Rewriter

CYCLE = "cycle"


def is_local(model: onnx.ModelProto, min_length: int) -> bool:
    """Whether every output is a mean over positions that each see a fixed window of tokens, on
    any text of `min_length` or more."""
    return bool(_reaches(Rewriter(deepcopy(model), "local"), min_length))


def skip_cycles(model: onnx.ModelProto, min_length: int) -> onnx.ModelProto:
    """If the graph `is_local`, add the input `cycle` [batch, period]: the tokens that repeat.

    Only its shape is read. That keeps Triton from merging requests with different periods.
    """
    graph = Rewriter(model, "periodic")
    reaches = _reaches(graph, min_length)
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
    """How many tokens are cut from the text at each stride. A tensor holds what the model would
    compute on the text less that many."""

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
        op, (_, axis, stride, extra, left, _) = self._op, self._reaches[tensor]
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


def _reaches(graph: Rewriter, min_length: int) -> dict[str, Reach]:
    """Empty unless the layers are [batch, channels, positions], which a narrow graph expects."""
    means = (graph.producers[output.name] for output in graph.model.graph.output)
    reaches = reaches_of(graph) if all(map(graph.is_layer_mean, means)) else {}
    return reaches if reaches and fewest_tokens(reaches) <= min_length else {}

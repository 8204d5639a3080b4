"""A convolutional graph that takes several texts in each row, and gives each its own means.

A text starts at a multiple of every stride, so windows fall on it as they would if it were alone.
Before each step that pads, a mask makes the gaps between texts look like that step's padding.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..model import Model
from ..packing import SIZES, SLOTS, STARTS, Spacing
from . import Graph
from .reach import WINDOWED, Reach, fewest_tokens, reaches_of, window_of
from .rewriter import Rewriter, attributes_of

MASK = "unitgloss.mask"  # starts the name of each mask
SUM = "unitgloss.sum"  # starts the name of each node that must stay in float32


@dataclass(frozen=True)
class Packed(Graph):
    """Its outputs are layers, each as [rows, texts in the fullest row, units].

    Beside the tokens, it takes the STARTS and SIZES of each row's texts.
    """

    def spacing(self, model: Model) -> Spacing | None:
        """How far apart texts must lie. None if packing them would not be exact."""
        graph = Rewriter(self.plain(model), "spacing")
        reaches = reaches_of(graph)
        if not reaches or not all(map(_can_be_masked, graph.model.graph.initializer)):
            return None
        gaps = set()
        for node in graph.old:
            if padding := _padding(graph, node, reaches):
                if not _pads_with_one_value(node):
                    return None
                source = reaches[node.input[0]]
                gaps.add((source.stride, source.extra, padding))
        alignment = math.lcm(*(reach.stride for reach in reaches.values()))
        return Spacing(alignment, frozenset(gaps), fewest_tokens(reaches))

    def derive(self, model: Model) -> onnx.ModelProto:
        return pack(super().derive(model))

    def covers(self, other: Graph) -> bool:
        return isinstance(other, Packed) and set(other.outputs) <= set(self.outputs)


def pack(model: onnx.ModelProto) -> onnx.ModelProto:
    """Add the inputs STARTS and SIZES, the masks, and a mean for each text."""
    graph = Rewriter(model, "packed")
    reaches, outputs = reaches_of(graph), {output.name: output for output in model.graph.output}
    texts = _Texts(graph, reaches)
    for node in graph.old:
        if node.output[0] in outputs:
            texts.average(node.input[0], node.output[0])
        elif not _padding(graph, node, reaches):
            graph.keep(node)
        elif node.op_type == "MaxPool" and not _is_rectified(graph, node.input[0]):
            pooled = graph.like(node, texts.fill_gaps(node.input[0], -np.inf))
            reaches[pooled] = reaches[node.output[0]]
            graph.op("Identity", texts.fill_gaps(pooled, 0.0), output=node.output[0])
        else:
            node.input[0] = texts.zero_gaps(node.input[0])
            graph.keep(node)
    for name in (STARTS, SIZES):
        model.graph.input.append(
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", SLOTS])
        )
    for name, output in outputs.items():
        units = output.type.tensor_type.shape.dim[1].dim_value
        output.CopyFrom(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", "texts", units])
        )
    return graph.finish()


class _Texts:
    """Adds the nodes that say where the texts lie in a tensor. Tensors of one length share them."""

    def __init__(self, graph: Rewriter, reaches: dict[str, Reach]) -> None:
        op = self._op = graph.op
        self._reaches = reaches
        in_use = op("ReduceSum", op("Min", SIZES, 1), [1], keepdims=0)
        most = op("Max", op("ReduceMax", in_use, keepdims=1), 1)
        self._starts, self._sizes = (
            op("Unsqueeze", op("Slice", name, [0], most, [1]), [2]) for name in (STARTS, SIZES)
        )
        self._owners: dict[tuple[int, int], str] = {}
        self._masks: dict[tuple[int, ...], str] = {}
        self.zero_gaps = cache(lambda tensor: op("Mul", tensor, self._mask(tensor)))

    def fill_gaps(self, tensor: str, value: float) -> str:
        """Slower than `zero_gaps`, but it also replaces what is not finite."""
        return self._op("Where", self._op("Greater", self._mask(tensor), 0.0), tensor, value)

    def average(self, tensor: str, output: str) -> None:
        op, owners = self._op, self._owners_of(tensor)
        if self._reaches[tensor].axis == 2:
            tensor = op("Transpose", tensor, perm=[0, 2, 1])
        counts = op("Max", op("ReduceSum", owners, [2], name=f"{SUM}.{output}.count"), 1.0)
        sums = op("MatMul", owners, tensor, name=f"{SUM}.{output}")
        op("Div", sums, counts, output=output, name=f"{SUM}.{output}.mean")

    def _owners_of(self, tensor: str) -> str:
        """[rows, texts, positions]: 1 where the position is that text's, and else 0."""
        op, (_, axis, stride, extra, *_) = self._op, self._reaches[tensor]
        if (stride, extra) not in self._owners:
            position = op("Range", 0, op("Gather", op("Shape", tensor), axis), 1)
            first = op("Div", self._starts, stride)
            count = op("Div", op("Add", self._sizes, extra), stride)
            end = op("Add", first, op("Mul", count, op("Min", self._sizes, 1)))
            inside = op("And", op("GreaterOrEqual", position, first), op("Less", position, end))
            self._owners[stride, extra] = op("Cast", inside, to=TensorProto.FLOAT)
        return self._owners[stride, extra]

    def _mask(self, tensor: str) -> str:
        """1 at the positions of any text and 0 in the gaps, with the tensor's rank."""
        reach = self._reaches[tensor]
        if (key := reach[:4]) not in self._masks:
            flat = self._op("ReduceMax", self._owners_of(tensor), [1], keepdims=0)
            others = [axis for axis in range(reach.rank) if reach.spares(axis)]
            name = f"{MASK}.{len(self._masks)}"
            self._masks[key] = self._op("Unsqueeze", flat, others, output=name)
        return self._masks[key]


def _padding(graph: Rewriter, node: onnx.NodeProto, reaches: dict[str, Reach]) -> int:
    """The most positions that the node adds at either end of a text."""
    if node.op_type not in WINDOWED or node.input[0] not in reaches:
        return 0
    window = window_of(graph, node, reaches[node.input[0]])
    assert window is not None
    return max(window.before, window.after, 0)


def _pads_with_one_value(node: onnx.NodeProto) -> bool:
    """An average that leaves its padding out would count the gap, and a dilated maximum can have
    nothing but padding in its window."""
    attributes = attributes_of(node)
    if node.op_type == "AveragePool":
        return bool(attributes.get("count_include_pad"))
    return node.op_type != "MaxPool" or set(attributes.get("dilations", [1])) == {1}


def _is_rectified(graph: Rewriter, tensor: str) -> bool:
    """Whether no value is negative, so that zeros in the gaps win no maximum."""
    node = graph.producers[tensor]
    return (
        _is_rectified(graph, node.input[0])
        if node.op_type == "Identity"
        else node.op_type == "Relu"
    )


def _can_be_masked(weight: TensorProto) -> bool:
    """The masks are float32, and multiplying by 0 does not remove a NaN or an infinity."""
    values = numpy_helper.to_array(weight)
    return values.dtype.kind != "f" or (values.dtype == np.float32 and np.isfinite(values).all())

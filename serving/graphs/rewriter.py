"""What the passes over a graph share: looking its parts up, and writing a new list of nodes."""

from collections import Counter
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from ..session import Session
from .edits import inputs_of, keep_outputs, needed_for

# Functions of one value, which give the same in any layout and on any subset of channels.
ELEMENTWISE = {
    *("Identity", "Relu", "LeakyRelu", "Elu", "Selu", "Celu", "Gelu", "Mish", "Clip"),
    *("Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Softplus", "Softsign", "ThresholdedRelu"),
}


class Rewriter:
    """Changes `model` in place. A pass adds nodes freely: `finish` drops the unread ones."""

    def __init__(self, model: onnx.ModelProto, prefix: str) -> None:
        self.model, self._prefix, self._count = model, prefix, 0
        graph = model.graph
        self.old = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
        self.producers = {name: node for node in self.old for name in node.output}
        self.readers = Counter(name for node in self.old for name in inputs_of(node))
        self.readers.update(output.name for output in graph.output)
        self._weights = {weight.name: weight for weight in graph.initializer}
        del graph.node[:]

    def constant(self, name: str) -> NDArray[Any] | None:
        """A tensor's value, if it is a plain constant."""
        if name in self._weights:
            return numpy_helper.to_array(self._weights[name])
        node = self.producers.get(name)
        if node is not None and node.op_type == "Identity":
            return self.constant(node.input[0])
        if node is not None and node.op_type == "Constant" and node.attribute[0].name == "value":
            return numpy_helper.to_array(node.attribute[0].t)
        return None

    def evaluate(self, name: str) -> NDArray[Any] | None:
        """A tensor's value, if it depends on none of the graph's inputs."""
        if (value := self.constant(name)) is not None:
            return value
        needed = needed_for(onnx.GraphProto(node=self.old), [name])
        if any(each.name in needed for each in self.model.graph.input):
            return None
        weights = [weight for key, weight in self._weights.items() if key in needed]
        part = onnx.ModelProto(
            ir_version=self.model.ir_version,
            opset_import=self.model.opset_import,
            graph=onnx.GraphProto(name="constant", node=self.old, initializer=weights),
        )
        return Session(keep_outputs(part, [name]).SerializeToString(), optimise=False)({})[name]

    def convolution(self, node: onnx.NodeProto | None) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """The weight [out, in, ...] and bias of a convolution that has constant float32 ones."""
        if node is None or node.op_type != "Conv":
            return None
        weight = self.constant(node.input[1])
        if weight is None or weight.dtype != np.float32:
            return None
        has_bias = len(node.input) > 2 and node.input[2]
        bias = self.constant(node.input[2]) if has_bias else np.zeros(len(weight), np.float32)
        return None if bias is None else (weight, bias)

    def is_layer_mean(self, node: onnx.NodeProto) -> bool:
        """Whether the node averages [batch, channels, positions] over its positions."""
        if node.op_type != "ReduceMean" or len(node.input) < 2:
            return False
        axes = self.constant(node.input[1])
        return (
            axes is not None and axes.tolist() == [2] and attributes_of(node).get("keepdims") == 0
        )

    def picks_positions(self, node: onnx.NodeProto) -> bool:
        """Whether the node takes a flat list of positions from [batch, channels, positions]."""
        if node.op_type != "Gather" or attributes_of(node).get("axis") != 2:
            return False
        rows = self.producers.get(node.input[1])
        shape = self.constant(rows.input[1]) if rows and rows.op_type == "Reshape" else None
        return shape is not None and shape.size == 1

    def keep(self, *nodes: onnx.NodeProto) -> None:
        self.model.graph.node.extend(nodes)

    def op(self, kind: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node, and return its output. An input that is not a name becomes a constant."""
        names = [value if isinstance(value, str) else self._add(value) for value in inputs]
        output = output or self._name()
        self.keep(helper.make_node(kind, names, [output], **attributes))
        return output

    def split(self, tensor: str, parts: int, axis: int = 0) -> list[str]:
        """`tensor` cut into equal parts along an axis."""
        names = [self._name() for _ in range(parts)]
        self.keep(helper.make_node("Split", [tensor], names, axis=axis, num_outputs=parts))
        return names

    def like(self, node: onnx.NodeProto, first_input: str) -> str:
        """Apply `node` to another tensor."""
        return self.op(node.op_type, first_input, *node.input[1:], **attributes_of(node))

    def finish(self) -> onnx.ModelProto:
        return keep_outputs(self.model, [output.name for output in self.model.graph.output])

    def _add(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        name = self._name()
        self.model.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _name(self) -> str:
        self._count += 1
        return f"unitgloss.{self._prefix}.{self._count}"


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}

"""Where a graph's tensors come from."""

from collections.abc import Iterator, Mapping

import onnx

RECURRENT = {"LSTM", "GRU", "RNN"}

Producers = Mapping[str, onnx.NodeProto]


def producers_of(graph: onnx.GraphProto) -> Producers:
    return {name: node for node in graph.node for name in node.output}


def constants_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    inline = (node for node in graph.node if node.op_type == "Constant")
    return {tensor.name: tensor for tensor in graph.initializer} | {
        node.output[0]: node.attribute[0].t for node in inline if node.attribute[0].name == "value"
    }


def lineage(tensor: str, producers: Producers) -> Iterator[onnx.NodeProto]:
    """The node that makes a tensor, the one that makes that node's first input, and so on."""
    while (node := producers.get(tensor)) is not None:
        yield node
        tensor = node.input[0] if node.input else ""


def unaliased(tensor: str, producers: Producers) -> str:
    """The tensor that this one only copies, or itself."""
    while tensor in producers and producers[tensor].op_type == "Identity":
        tensor = producers[tensor].input[0]
    return tensor

"""Where a graph's tensors come from."""

from collections.abc import Iterator, Mapping

import onnx

Producers = Mapping[str, onnx.NodeProto]


def producers_of(graph: onnx.GraphProto) -> Producers:
    return {name: node for node in graph.node for name in node.output}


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

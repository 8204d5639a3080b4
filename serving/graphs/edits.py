"""Small operations on ONNX graphs."""

from collections.abc import Iterable, Iterator
from typing import Any

import onnx


def keep_outputs(model: onnx.ModelProto, names: Iterable[str]) -> onnx.ModelProto:
    """A copy with these tensors as its outputs, and without the nodes that they do not need."""
    names = list(dict.fromkeys(names))
    needed = needed_for(model.graph, names)
    declared = {output.name: output for output in model.graph.output}
    graph = onnx.helper.make_graph(
        [node for node in model.graph.node if needed.intersection(node.output)],
        model.graph.name,
        [value for value in model.graph.input if value.name in needed],
        [declared.get(name, onnx.ValueInfoProto(name=name)) for name in names],
        [weight for weight in model.graph.initializer if weight.name in needed],
    )
    return onnx.helper.make_model(
        graph, ir_version=model.ir_version, opset_imports=model.opset_import
    )


def needed_for(graph: onnx.GraphProto, names: Iterable[str]) -> set[str]:
    """These tensors, and all that they are computed from."""
    needed = set(names)
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed |= inputs_of(node)
    return needed


def inputs_of(node: onnx.NodeProto) -> set[str]:
    """The tensors that a node reads, those inside its branches or loop body included."""
    names = {name for name in node.input if name}
    for body in bodies(node):
        names.update(*map(inputs_of, body.node))
    return names


def rename_tensors(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for body in bodies(node):
            rename_tensors(body, names)
    values: list[Any] = [*graph.input, *graph.output, *graph.initializer, *graph.value_info]
    for value in values:
        value.name = names.get(value.name, value.name)


def bodies(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (attribute.g for attribute in node.attribute if attribute.HasField("g"))

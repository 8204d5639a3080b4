"""Dropping the outputs of a Scan that nothing reads, so that they are not kept for every step."""

import onnx

from .rewriter import Rewriter, attributes_of


def prune_scans(model: onnx.ModelProto) -> onnx.ModelProto:
    """Expects Scans as `recurrent_graph` writes them, with an Identity for each stacked output."""
    graph = Rewriter(model, "pruned")
    for node in graph.old:
        if node.op_type == "Scan":
            attributes = attributes_of(node)
            body, states = attributes["body"], len(node.input) - attributes["num_scan_inputs"]
            for index in reversed(range(states, len(node.output))):
                if not graph.readers[node.output[index]]:
                    [copy] = (each for each in body.node if body.output[index].name in each.output)
                    body.node.remove(copy)
                    del node.output[index], body.output[index]
        graph.keep(node)
    return graph.finish()

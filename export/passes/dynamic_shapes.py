"""Freeing a graph from the batch size and length with which it was traced."""

from itertools import takewhile

import onnx

from ...serving.graphs.origins import RECURRENT
from ...serving.graphs.rewriter import Rewriter
from ...serving.session import Arrays
from .tensor_samples import Part


def thaw(model: onnx.ModelProto, example: Arrays) -> None:
    """Make the inputs' sizes variable, with the reshapes and initial states that depend on them.

    `example` holds inputs of the sizes that the model declares, for which its results stay the
    same. Other operators may still need those sizes: the parity check finds that out.
    """
    dims = [dim for value in model.graph.input for dim in value.type.tensor_type.shape.dim]
    frozen = any(dim.dim_value for dim in dims)
    for dim in dims:
        dim.Clear()
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    read = [name for node in model.graph.node for name in _sized_inputs(node)]
    if not (frozen and read):
        return
    values = Part(model, read)(example)
    graph = Rewriter(model, "thawed")
    for node in graph.old:
        if node.op_type == "Reshape" and graph.constant(node.input[1]) is not None:
            shape = _relative(values[node.input[0]].shape, values[node.input[1]].tolist())
            graph.op("Reshape", node.input[0], shape, output=node.output[0])
            continue
        if node.op_type in RECURRENT:  # with no first state, it starts from zeros of any size
            node.input[5:7] = [
                name if name and values[name].any() else "" for name in node.input[5:7]
            ]
        graph.keep(node)


def _sized_inputs(node: onnx.NodeProto) -> list[str]:
    if node.op_type in RECURRENT:
        return [name for name in node.input[5:7] if name]
    return node.input[:] if node.op_type == "Reshape" else []


def _relative(before: tuple[int, ...], after: list[int]) -> list[int]:
    """The leading sizes that stay become 0, "as before", and the next one -1, "the rest"."""
    kept = len(
        list(takewhile(lambda sizes: sizes[1] in (0, sizes[0]), zip(before, after, strict=False)))
    )
    shape = [0] * kept + after[kept:]
    free = [axis for axis in range(kept, len(after)) if after[axis] > 1 or axis == 0]
    if free and -1 not in shape:
        shape[free[0]] = -1
    return shape

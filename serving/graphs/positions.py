"""A layer's activations before their mean is taken."""

from collections.abc import Sequence

import onnx
from onnx import TensorProto, helper

from ..model import Layer


def positions_of(layer: str) -> str:
    return f"{layer}.per_position"


def peak_of(layer: str) -> str:
    """The output that holds each unit's highest value in a text. Only PyTorch's runtime has it."""
    return f"{layer}.peak"


def expose_positions(model: onnx.ModelProto, layers: Sequence[Layer]) -> None:
    """Add an output [batch, positions, units] for each of the layers."""
    for layer in layers:
        name = positions_of(layer.name)
        order = [0, 2, 1] if layer.channel_axis == 1 else [0, 1, 2]
        model.graph.node.append(helper.make_node("Transpose", [layer.tensor], [name], perm=order))
        shape: list[str | int] = ["batch", f"{name}.length", layer.units]
        model.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

"""From a source to a model whose outputs are its layers' means."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from ..common import UserError
from ..common.progress import note
from ..serving.graphs.editing import keep_outputs
from ..serving.model import INPUT, Layer, Model
from ..serving.session import RUNTIME_ERRORS
from .shapes import Probe, Shape
from .source import Source


def average_layers(source: Source, name: str) -> Model:
    body = Probe(source.graph, source.tensors.values(), source.tokenizer.size - 1)
    shapes = body.shapes(source.max_length)
    task_outputs = _task_outputs(source)

    stored = onnx.load_model_from_string(source.graph.SerializeToString())
    graph = stored.graph
    graph.input[0].CopyFrom(
        helper.make_tensor_value_info(INPUT, TensorProto.INT64, ["batch", "length"])
    )
    del graph.output[:]
    layers = [
        _add_mean(graph, layer, tensor, shapes[tensor]) for layer, tensor in source.tensors.items()
    ]
    graph.output.extend(task_outputs)
    return Model(
        name=name,
        graph_bytes=keep_outputs(stored, (out.name for out in graph.output)).SerializeToString(),
        tokenizer=source.tokenizer,
        layers=tuple(layers),
        default_layers=source.default_layers,
        task_outputs=tuple(output.name for output in task_outputs),
        min_length=body.min_length(source.max_length),
        max_length=source.max_length,
        classes=source.classes,
        origin=source.origin,
        target_tokenizer=source.target_tokenizer,
    )


def _add_mean(graph: onnx.GraphProto, name: str, tensor: str, shape: Shape) -> Layer:
    if not shape.batched or shape.channel_axis is None:
        raise UserError(f"Layer {name} has the shape {shape.longer}, not [batch, channels, ...].")
    units = shape.units
    axes = [axis for axis in range(1, len(shape.longer)) if axis != shape.channel_axis]
    graph.initializer.append(numpy_helper.from_array(np.array(axes, np.int64), f"{name}.axes"))
    values = tensor
    if shape.dtype != np.float32:
        values = f"{name}.float"
        graph.node.append(helper.make_node("Cast", [tensor], [values], to=TensorProto.FLOAT))
    graph.node.append(helper.make_node("ReduceMean", [values, f"{name}.axes"], [name], keepdims=0))
    graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", units]))
    return Layer(
        name, units, tensor, shape.channel_axis, shape.stride, 0, tensor, shape.channel_axis
    )


def _task_outputs(source: Source) -> list[onnx.ValueInfoProto]:
    """The source's own outputs, where they hold for any batch size and for more than one length."""
    outputs = []
    for name in (output.name for output in source.graph.graph.output):
        try:
            probe = Probe(source.graph, [name], source.tokenizer.size - 1)
            shape = probe.shapes(source.max_length)[name]
        except RUNTIME_ERRORS:
            shape = None
        if shape is None or not shape.batched:
            note(f'The output "{name}" is left out: it needs one fixed length or batch size.')
            continue
        sizes = [None if axis in shape.position_axes else n for axis, n in enumerate(shape.longer)]
        kind = helper.np_dtype_to_tensor_dtype(shape.dtype)
        outputs.append(helper.make_tensor_value_info(name, kind, ["batch", *sizes[1:]]))
    return outputs

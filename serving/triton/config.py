"""The config.pbtxt that lets Triton's onnxruntime backend serve a graph."""

import json

import onnx

CONFIG = "config.pbtxt"
MAX_BATCH = 256

_TRITON_TYPES = {"FLOAT": "FP32", "FLOAT16": "FP16", "DOUBLE": "FP64"}


def triton_config(graph: onnx.ModelProto) -> str:
    """It has no `name`, so the model takes its folder's, whatever that is renamed to."""
    lines = ['backend: "onnxruntime"', f"max_batch_size: {MAX_BATCH}"]
    lines += [f"input {_describe(tensor)}" for tensor in graph.graph.input]
    lines += [f"output {_describe(tensor)}" for tensor in graph.graph.output]
    return "\n".join(lines) + "\n"


def _describe(tensor: onnx.ValueInfoProto) -> str:
    kind = onnx.TensorProto.DataType.Name(tensor.type.tensor_type.elem_type)
    dims = [dim.dim_value or -1 for dim in tensor.type.tensor_type.shape.dim[1:]]
    shape = f"dims: {dims}" if dims else "dims: [1] reshape { shape: [] }"
    name = json.dumps(tensor.name, ensure_ascii=False)
    return f"{{ name: {name} data_type: TYPE_{_TRITON_TYPES.get(kind, kind)} {shape} }}"

"""The config.pbtxt that lets Triton's onnxruntime backend serve a graph."""

import json

import onnx

CONFIG = "config.pbtxt"
HASH = "unitgloss_hash"
THREADS = "intra_op_thread_count"

_TEMPLATE = """\
# With no `name`, the model takes its folder's. {placement}
backend: "onnxruntime"
max_batch_size: 256
{tensors}

# Merges waiting requests of one length. With no delay set, a request never waits for company.
dynamic_batching {{}}
instance_group {{ count: {instances}{kind} }}

# By default, every instance would take every core.
parameters {{ key: "{threads_key}" value {{ string_value: "{threads}" }} }}
# Texts come in many lengths. By default, cuDNN would time all of its algorithms for each, and
# ONNX Runtime would keep a memory plan for each.
parameters {{ key: "cudnn_conv_algo_search" value {{ string_value: "1" }} }}
parameters {{ key: "enable_mem_pattern" value {{ string_value: "0" }} }}
parameters {{ key: "{hash_key}" value {{ string_value: "{model_hash}" }} }}
"""
_PLACEMENTS = {
    "cpu": "With no `kind`, it runs on any GPUs, else the CPU.",
    "cuda": "With KIND_GPU, it does not load without a GPU.",
}
_TRITON_TYPES = {"FLOAT": "FP32", "FLOAT16": "FP16", "DOUBLE": "FP64"}


def triton_config(
    graph: onnx.ModelProto,
    model_hash: str,
    instances: int = 2,
    threads: int = 1,
    device: str = "cpu",
) -> str:
    tensors = [f"input {_describe(tensor)}" for tensor in graph.graph.input]
    tensors += [f"output {_describe(tensor)}" for tensor in graph.graph.output]
    return _TEMPLATE.format(
        tensors="\n".join(tensors),
        placement=_PLACEMENTS[device],
        kind=" kind: KIND_GPU" * (device == "cuda"),
        instances=instances,
        threads_key=THREADS,
        threads=threads,
        hash_key=HASH,
        model_hash=model_hash,
    )


def _describe(tensor: onnx.ValueInfoProto) -> str:
    kind = onnx.TensorProto.DataType.Name(tensor.type.tensor_type.elem_type)
    dims = [dim.dim_value or -1 for dim in tensor.type.tensor_type.shape.dim[1:]]
    shape = f"dims: {dims}" if dims else "dims: [1] reshape { shape: [] }"
    name = json.dumps(tensor.name, ensure_ascii=False)
    return f"{{ name: {name} data_type: TYPE_{_TRITON_TYPES.get(kind, kind)} {shape} }}"

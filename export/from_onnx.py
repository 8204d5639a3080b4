"""An ONNX text CNN, made anywhere, as a source."""

from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from ..common import UserError
from ..common.errors import first_line
from ..common.progress import note
from ..serving.graphs.editing import keep_outputs, rename_tensors
from ..serving.model import INPUT
from ..serving.session import Arrays, Session
from ..text.tokenizers import Integers, Tokenizer
from .convolutions import activate_before_pooling, convolution_chains
from .shapes import Probe, Shape
from .source import IR_VERSION, OPSET, Source

DEFAULT_MAX_LENGTH = 1014
NEWEST_OPSET = 22  # of IR version 10


def onnx_source(path: Path, tokenizer: Tokenizer, max_length: int | None) -> Source:
    original = _load(path)
    [tokens] = original.graph.input
    declared = tokens.type.tensor_type.shape.dim[1].dim_value
    if declared and max_length is None:
        note(f"{path} declares {declared} tokens, so texts are cut there. See --max-length.")
    max_length = max_length or declared or DEFAULT_MAX_LENGTH
    _free_shapes(original.graph)
    activate_before_pooling(original.graph)

    if not (chains := convolution_chains(original.graph)):
        raise UserError(f"{path} has no convolution of its tokens (no Conv operator).")
    names = [f"conv{index}" for index in range(len(chains))]
    graph, renamed = _standardise(original, reserved=[INPUT, *names])
    chains = [[renamed.get(tensor, tensor) for tensor in chain] for chain in chains]
    probe = Probe(graph, (tensor for chain in chains for tensor in chain), tokenizer.size - 1)
    shapes = probe.shapes(max_length)
    tensors = {name: _end(chain, shapes) for name, chain in zip(names, chains, strict=True)}

    in_original = {new: old for old, new in renamed.items()}
    dtype = helper.tensor_dtype_to_np_dtype(tokens.type.tensor_type.elem_type)

    @cache
    def session(outputs: tuple[str, ...]) -> Session:
        return Session(keep_outputs(original, outputs).SerializeToString(), optimise=False)

    def reference(ids: Integers, wanted: tuple[str, ...]) -> Arrays:
        found = [tensors.get(name, name) for name in wanted]
        outputs = tuple(in_original.get(tensor, tensor) for tensor in found)
        values = session(outputs)({tokens.name: np.asarray(ids, dtype)})
        return {name: values[output] for name, output in zip(wanted, outputs, strict=True)}

    origin = {"architecture": "onnx", "file": path.name}
    return Source(graph, tensors, reference, tuple(names), tokenizer, max_length, (), origin)


def _end(chain: list[str], shapes: dict[str, Shape]) -> str:
    """The furthest tensor that still has the convolution's positions and channels (gated: half)."""
    first = shapes[chain[0]]

    def whole(shape: Shape) -> bool:
        positions = bool(shape.position_axes) and shape.stride == first.stride
        return shape.batched and positions and first.units in (shape.units, 2 * shape.units)

    return next((tensor for tensor in reversed(chain) if whole(shapes[tensor])), chain[0])


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.inliner.inline_local_functions(onnx.load(path, format="protobuf"))
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise UserError(f"{path} is not a whole ONNX model: {first_line(error)}") from error
    weights = {weight.name for weight in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    kinds = [(v.type.tensor_type.elem_type, len(v.type.tensor_type.shape.dim)) for v in inputs]
    if kinds not in ([(TensorProto.INT64, 2)], [(TensorProto.INT32, 2)]):
        raise UserError(
            f"{path} must take one input, of integer token ids [batch, length]. It takes: "
            + (", ".join(map(helper.printable_value_info, inputs)) or "nothing")
        )
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)  # before 4, weights had to be inputs too
    return model


def _free_shapes(graph: onnx.GraphProto) -> None:
    """Drop the sizes that a graph declares. Running it shows whether it really depends on them."""
    batch, length = graph.input[0].type.tensor_type.shape.dim
    batch.dim_param, length.dim_param = "batch", "length"
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")


def _standardise(
    original: onnx.ModelProto, reserved: list[str]
) -> tuple[onnx.ModelProto, dict[str, str]]:
    """A copy with our versions and input, and the tensors renamed to free the `reserved` names."""
    model = _convert_opset(original)
    model.ir_version = IR_VERSION
    renamed = {name: f"{name}.source" for name in reserved}
    rename_tensors(model.graph, renamed)
    [tokens] = model.graph.input
    cast = helper.make_node("Cast", [INPUT], [tokens.name], to=tokens.type.tensor_type.elem_type)
    model.graph.node.insert(0, cast)
    tokens.name, tokens.type.tensor_type.elem_type = INPUT, TensorProto.INT64
    for node in model.graph.node:
        del node.metadata_props[:]  # exporters put stack traces here
        node.doc_string = ""
    return model, renamed


def _convert_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    try:
        return onnx.version_converter.convert_version(model, OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        opset = max(
            entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")
        )
        if not OPSET < opset <= NEWEST_OPSET:
            raise UserError(
                f"Cannot convert the model from opset {opset} to {OPSET}: {first_line(error)}. "
                f"Save it with opset {OPSET}."
            ) from error
    note(f"The model has operators that opset {OPSET} lacks, so it keeps opset {opset}.")
    return onnx.load_model_from_string(model.SerializeToString())

"""Loading an ONNX file from any exporter, and finding its inputs and layers."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper

from ...common import UserError
from ...common.errors import first_line
from ...common.progress import note
from ...serving.graphs.edits import rename_tensors
from ...serving.model import INPUT, IR_VERSION, OPSET
from ...serving.session import RUNTIME_ERRORS, Arrays
from ...text.tokenizers import Tokenizer
from ..passes.dynamic_shapes import thaw
from ..passes.inputs import Feed, Input, known_role, one_hot_sizes, role_of
from ..passes.layer_search import feature_steps, find_layers
from ..passes.layer_tensors import activate_before_pooling, join_directions
from ..passes.tensor_samples import BATCH, Inspector, Part
from .source import DEFAULT_MAX_LENGTH, Source, matching, require_storable

NEWEST_OPSET = 22  # of IR version 10


def onnx_source(
    path: Path, tokenizer: Tokenizer, max_length: int | None, patterns: Sequence[str]
) -> Source:
    original = _load(path)
    inputs, batch, declared = _describe_inputs(original.graph, tokenizer)
    if declared and max_length is None:
        note(f"{path} declares {declared} tokens, so texts are cut there. See --max-length.")
    feed = Feed(inputs, tokenizer, declared or max_length or DEFAULT_MAX_LENGTH)
    thaw(original, feed(feed.sample(batch or BATCH, feed.max_length)))
    feed = replace(feed, width=max_length or feed.width)
    activate_before_pooling(original.graph)
    join_directions(original)

    converted = _convert_opset(original)
    graph = feed.before(converted)
    found = _numbered(find_layers(graph.graph))
    features = (node.output[0] for node, _ in feature_steps(graph.graph))
    layers = {name: [name] for name in matching(features, patterns)} | found
    if not layers:
        raise UserError(
            f"{path} has no convolution or recurrent layer, and --layers names no other. "
            "--list-layers shows the choices."
        )
    if not Inspector(graph, chain(*layers.values()), feed).takes(feed.other_length):
        feed = replace(feed, width=declared or feed.width, padded=True)
        graph = feed.before(converted)

    @cache
    def part(tensors: tuple[str, ...]) -> Part:
        return Part(original, tensors)

    def reference(inputs: Arrays, tensors: Collection[str]) -> Arrays:
        try:
            return part(tuple(tensors))(feed(inputs))
        except RUNTIME_ERRORS:
            return {}

    witnesses = {name: tensors[-1] for name, tensors in layers.items()}
    origin = {"architecture": "onnx", "file": path.name}
    return Source(graph, feed, layers, tuple(found), witnesses, reference, origin=origin)


def _numbered(found: list[tuple[onnx.NodeProto, list[str]]]) -> dict[str, list[str]]:
    """conv0, conv1, lstm0 and so on."""
    layers, counts = {}, Counter[str]()
    for node, tensors in found:
        kind = node.op_type.removesuffix("Transpose").lower()
        layers[f"{kind}{counts[kind]}"] = tensors
        counts[kind] += 1
    return layers


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        require_storable(sum(map(_bytes, model.graph.initializer)))
        onnx.load_external_data_for_model(model, str(path.parent))
        model = onnx.inliner.inline_local_functions(model)
    except (DecodeError, onnx.checker.ValidationError, ValueError) as error:
        raise UserError(f"{path} is not a whole ONNX model: {first_line(error)}") from error
    weights = {weight.name for weight in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)  # before 4, weights had to be inputs too
    rename_tensors(model.graph, {INPUT: f"{INPUT}.source"})
    return model


def _bytes(weight: TensorProto) -> int:
    return math.prod(weight.dims) * helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize


def _describe_inputs(
    graph: onnx.GraphProto, tokenizer: Tokenizer
) -> tuple[tuple[Input, ...], int, int]:
    """The inputs, and the batch size and length that they declare: 0 for any."""
    ids = next(
        (value for value in graph.input if not known_role(value.name)), onnx.ValueInfoProto()
    )
    dtype = ids.type.tensor_type.elem_type
    sizes = [dim.dim_value for dim in ids.type.tensor_type.shape.dim]
    rows = [axis for axis in (1, 2) if len(sizes) == 3 and sizes[axis] in one_hot_sizes(tokenizer)]
    one_hot = (rows[0], sizes.pop(rows[0])) if rows else None
    if len(sizes) != 2 or not (one_hot or dtype in (TensorProto.INT64, TensorProto.INT32)):
        raise UserError(
            "The model must take integer token ids [batch, length], or one-hot rows for the "
            f"tokenizer's {tokenizer.size} ids. It takes: "
            + (", ".join(map(helper.printable_value_info, graph.input)) or "nothing")
        )
    others = (
        Input(value.name, role_of(value.name), value.type.tensor_type.elem_type)
        for value in graph.input
        if value.name != ids.name
    )
    return (Input(ids.name, dtype=dtype, one_hot=one_hot), *others), sizes[0], sizes[1]


def _convert_opset(original: onnx.ModelProto) -> onnx.ModelProto:
    try:
        model = onnx.version_converter.convert_version(original, OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        imports = original.opset_import
        opset = max(entry.version for entry in imports if entry.domain in ("", "ai.onnx"))
        if not OPSET < opset <= NEWEST_OPSET:
            raise UserError(
                f"Cannot convert the model from opset {opset} to {OPSET}: {first_line(error)}. "
                f"Save it with opset {OPSET}."
            ) from error
        note(f"The model has operators that opset {OPSET} lacks, so it keeps opset {opset}.")
        model = onnx.load_model_from_string(original.SerializeToString())
    model.ir_version = IR_VERSION
    for node in model.graph.node:
        del node.metadata_props[:]  # exporters put stack traces here
        node.doc_string = ""
    return model

"""A model's untrained twin: the stored graph, with fresh weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from ...text.batches import equal_length_batches
from ..model import INPUT, Model
from ..pytorch.recipe import Twin
from ..session import Session
from .edits import bodies, keep_outputs
from .origins import RECURRENT, constants_of

WEIGHTED = {"Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", *RECURRENT}
NORMS = {"BatchNormalization", "GroupNormalization", "InstanceNormalization", "LayerNormalization"}
RESHAPING = {
    *("Cast", "Concat", "GatherND", "Identity", "Reshape"),
    *("Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
}
FITTING_TEXTS = 256  # enough for batch normalisation
FITTING_TOKENS = 2048  # in a batch


def untrained_twin(model: Model, texts: Sequence[str], seed: int) -> Model:
    """The statistics of batch normalisation are fitted to `texts`, as training would begin to."""
    origin = {"architecture": "untrained twin", "of": model.hash, "seed": seed}
    # A twin is a fair control only if texts and layers are read as the model's are.
    origin |= {"start": model.start_tokens, "like": model.origin.get("architecture")}
    twin = replace(model, name=f"{model.name}.twin", origin=origin)
    if model.recipe is not None:  # its weights are drawn each time that it is loaded
        return replace(twin, recipe=replace(model.recipe, twin=Twin(seed, [*texts]), sample=None))
    proto = model.stored_graph()
    rng = np.random.default_rng(seed)
    uses = _uses(proto.graph)
    for name, stored in constants_of(proto.graph).items():
        values = numpy_helper.to_array(stored)
        if values.dtype.kind == "f" and values.size > 1:
            _assign(stored, _fresh(values, uses.get(name, set()), rng))
    _fit_norms(proto, model, texts)
    return replace(twin, graph_bytes=proto.SerializeToString())


def _fresh(
    values: NDArray[Any], uses: set[tuple[str, int]], rng: np.random.Generator
) -> NDArray[Any]:
    """Redraw each matrix at the scale that it had. Set each gain to 1 and each bias to 0."""
    if sum(size > 1 for size in values.shape) > 1 or any(
        operator in WEIGHTED and index < 2 for operator, index in uses
    ):
        weighs = any(operator in WEIGHTED for operator, _ in uses)
        if not weighs and len(np.unique(values)) <= 2:  # a one-hot table, or a mask
            return values
        return rng.normal(0, np.sqrt(np.mean(np.square(values, dtype=float))), values.shape)
    if any(operator == "Mul" or (operator in NORMS and index == 1) for operator, index in uses):
        return np.ones_like(values)
    if any(operator in WEIGHTED | NORMS | {"Add"} for operator, _ in uses):
        return np.zeros_like(values)
    return values


def _fit_norms(proto: onnx.ModelProto, model: Model, texts: Sequence[str]) -> None:
    """Fit each batch norm in turn, as its input depends on those before it."""
    tokens = model.tokenizer.encode(texts, model.max_length)
    batches = list(
        equal_length_batches(tokens, FITTING_TOKENS, model.min_length, model.tokenizer.padding)
    )
    for index, node in enumerate(proto.graph.node):
        if node.op_type != "BatchNormalization":
            continue
        before = keep_outputs(proto, node.input[:1])
        if [value.name for value in before.graph.input] != [INPUT]:
            continue  # in a decoder, on which no layer depends
        session = Session(before.SerializeToString())
        outputs = (session({INPUT: ids})[node.input[0]] for _, ids in batches)
        values = np.concatenate([x.swapaxes(0, 1).reshape(x.shape[1], -1) for x in outputs], axis=1)
        # Exporters share equal tensors between nodes, so each statistic gets one of its own.
        for place, statistic in ((3, np.mean), (4, np.var)):
            node.input[place] = f"unitgloss.twin.{index}.{place}"
            fitted = statistic(values, axis=1, dtype=float).astype(values.dtype)
            proto.graph.initializer.append(numpy_helper.from_array(fitted, node.input[place]))


def _uses(graph: onnx.GraphProto) -> dict[str, set[tuple[str, int]]]:
    """The operators that read each tensor, with its place among their inputs, past reshaping."""
    uses: dict[str, set[tuple[str, int]]] = {}
    for node in reversed(graph.node):
        for body in bodies(node):
            for name, inside in _uses(body).items():
                uses.setdefault(name, set()).update(inside)
        for index, name in enumerate(node.input):
            passed_on = uses.get(node.output[0], set()) if node.op_type in RESHAPING else None
            uses.setdefault(name, set()).update(
                {(node.op_type, index)} if passed_on is None else passed_on
            )
    return uses


def _assign(tensor: onnx.TensorProto, values: NDArray[Any]) -> None:
    kind = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    tensor.CopyFrom(numpy_helper.from_array(values.astype(kind), tensor.name))

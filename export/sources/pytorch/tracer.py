"""A PyTorch module as a plain ONNX graph."""

import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr

import onnx
import onnx_ir.passes.common as passes
import onnxscript.optimizer
import torch

from ....common.errors import first_line
from ....serving.graphs.edits import keep_outputs
from ....serving.model import IR_VERSION, OPSET
from ..source import OnnxLimitError
from .packed_sequences import unpacked_recurrences
from .substitutes import Substitutes


def trace(
    module: torch.nn.Module,
    examples: dict[str, torch.Tensor],
    outputs: Sequence[str] | None = None,
) -> onnx.ModelProto:
    """Export with normalisation unfolded and weights under their PyTorch names.

    Each axis of an example that is longer than 1 may have any size, unless the module fixes it.
    """
    arguments = tuple(examples.values())
    dynamic = torch.export.ShapesCollection()
    for example in arguments:
        axes = (axis for axis, size in enumerate(example.shape) if size > 1)
        dynamic[example] = dict.fromkeys(axes, torch.export.Dim.AUTO)
    try:
        with _quietly(), Substitutes(), unpacked_recurrences():
            program = torch.onnx.export(
                module.eval(),
                arguments,
                input_names=list(examples),
                output_names=outputs,
                dynamic_shapes=dynamic.dynamic_shapes(module, arguments),
                opset_version=OPSET,
                optimize=False,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise OnnxLimitError(f"The model cannot be exported: {_cause(error)}") from error
    assert program is not None
    weights = {
        name
        for name, _ in (*module.named_parameters(remove_duplicate=False), *module.named_buffers())
    }
    onnxscript.optimizer.fold_constants(
        program.model,
        should_fold=lambda node: (
            False if any(v and v.name in weights for v in node.inputs) else None
        ),
    )
    passes.RemoveUnusedNodesPass()(program.model)  # and unused outputs, such as pooling's indices
    passes.ClearMetadataAndDocStringPass()(program.model)  # stack traces, with local paths
    graph = program.model_proto
    graph.ir_version = IR_VERSION
    return keep_outputs(graph, (output.name for output in graph.graph.output))


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter, which lists absent packages, and prints whole graphs when it fails."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _cause(error: BaseException) -> str:
    """The innermost error, with the operation at which it arose if the exporter names one."""
    operation = None
    while error.__cause__ is not None:
        error = error.__cause__
        operation = re.search(r"target=torch\.ops\.(\w+\.\w+)", str(error)) or operation
    if operation is None:
        return first_line(error)
    if "No ONNX function found" in str(error):
        return f"ONNX lacks its operation {operation[1]}."
    return f"its operation {operation[1]} fails when traced: {first_line(error):.200}"

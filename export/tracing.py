"""A PyTorch module as a plain ONNX graph."""

import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir.passes.common as passes
import onnxscript.optimizer
import torch

from ..serving.graphs.editing import keep_outputs
from .source import IR_VERSION, OPSET


class _PoolAnyLength(torch.overrides.TorchFunctionMode):
    """Tracing `max_pool1d` freezes the length. Its twin that also returns indices does not."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.max_pool1d:
            return func(*args, **{**(kwargs or {}), "return_indices": True})[0]
        return func(*args, **(kwargs or {}))


def trace(
    module: torch.nn.Module, examples: dict[str, torch.Tensor], outputs: Sequence[str]
) -> onnx.ModelProto:
    """Export with normalisation unfolded and weights under their PyTorch names.

    Each axis of an example that is longer than 1 may have any size.
    """
    dynamic: list[Any] = [
        {axis: torch.export.Dim.DYNAMIC for axis, size in enumerate(example.shape) if size > 1}
        for example in examples.values()
    ]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists each absent optional package
    with warnings.catch_warnings(action="ignore", category=FutureWarning), _PoolAnyLength():
        program = torch.onnx.export(
            module.eval(),
            tuple(examples.values()),
            input_names=list(examples),
            output_names=list(outputs),
            dynamic_shapes=tuple(dynamic),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    weights = set(module.state_dict())
    onnxscript.optimizer.fold_constants(
        program.model,
        should_fold=lambda node: (
            False if any(v and v.name in weights for v in node.inputs) else None
        ),
    )
    passes.RemoveUnusedNodesPass()(program.model)  # and unused outputs, such as those indices
    passes.ClearMetadataAndDocStringPass()(program.model)  # stack traces, with local paths
    graph = keep_outputs(program.model_proto, outputs)
    graph.ir_version = IR_VERSION
    return graph

"""Which of a model's own outputs are kept, and what they are called."""

from collections.abc import Sequence
from dataclasses import replace

import onnx
from onnx import helper

from ...common import UserError
from ...common.progress import note
from ...serving.graphs.edits import rename_tensors
from ...serving.graphs.origins import lineage
from ...serving.graphs.rewriter import Rewriter
from ...serving.model import LOGITS, NEXT_WORD, Model
from ..sources.source import Source
from .tensor_samples import BATCH, Inspector


def settle_outputs(source: Source) -> None:
    """Keep the outputs that work at any batch size and several lengths, and declare them."""
    graph = source.graph.graph
    declared = {output.name: _declare(source, output.name) for output in graph.output}
    del graph.output[:]
    for name, output in declared.items():
        if output is None:
            note(
                f'The output "{name}" is left out: it needs one fixed length or batch size. '
                "In PyTorch, len(x) fixes a size, and x.size(0) does not."
            )
        elif name != LOGITS or _is_by_class(output):  # a language model's are by position too
            graph.output.append(output)


def name_logits(graph: Rewriter) -> None:
    """Call the one output with a score for each class `logits`, and take it before any softmax."""
    outputs = [output for output in graph.model.graph.output if _is_by_class(output)]
    outputs = [output for output in outputs if output.name == LOGITS] or outputs
    if len(outputs) != 1:
        return
    tensor, after = outputs[0].name, list[onnx.NodeProto]()
    for node in lineage(tensor, graph.producers):
        if node.op_type in ("Softmax", "LogSoftmax", "Sigmoid"):
            tensor = node.input[0]
            for rearranging in reversed(after):
                tensor = graph.like(rearranging, tensor)
        if node.op_type not in ("Identity", "Squeeze", "Unsqueeze", "Reshape"):
            break
        after.append(node)
    outputs[0].name = scores = "unitgloss.logits"
    graph.op("Identity", tensor, output=scores)
    rename_tensors(graph.model.graph, {LOGITS: f"{LOGITS}.source", scores: LOGITS})


def name_classes(model: Model, names: Sequence[str]) -> Model:
    if not (count := model.class_count):
        raise UserError(
            "The export has no `logits`, so it has no classes. Leave out --class-names."
        )
    if len(names) != count:
        raise UserError(f"--class-names has {len(names)} names, and the model has {count} classes.")
    return replace(model, classes=tuple(names))


def _declare(source: Source, name: str) -> onnx.ValueInfoProto | None:
    inspector = Inspector(source.graph, [name], source.feed)
    lengths = (source.feed.max_length, source.feed.other_length)
    if not all(map(inspector.takes, lengths)) or not inspector.takes(lengths[1], BATCH + 1):
        return None
    shape, other = (inspector.shapes(length).get(name, ()) for length in lengths)
    if not shape[:1] == other[:1] == (BATCH,) or len(shape) != len(other):
        return None
    sizes = [size if size == same else None for size, same in zip(shape, other, strict=True)]
    kind = helper.np_dtype_to_tensor_dtype(inspector.dtypes[name])
    return helper.make_tensor_value_info(name, kind, ["batch", *sizes[1:]])


def _is_by_class(output: onnx.ValueInfoProto) -> bool:
    kind = output.type.tensor_type
    fixed = [dim.dim_value > 0 for dim in kind.shape.dim]
    return (
        output.name != NEXT_WORD
        and fixed == [False, True]
        and kind.elem_type == onnx.TensorProto.FLOAT
    )

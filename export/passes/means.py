"""Adding an output for each layer: its mean over a text's positions."""

from itertools import chain

import onnx
from onnx import TensorProto, helper

from ...common.progress import note
from ...serving.graphs.edits import keep_outputs, rename_tensors
from ...serving.graphs.origins import producers_of
from ...serving.graphs.rewriter import Rewriter
from ...serving.model import INPUT, LOGITS, Layer, Model
from ..parity import min_length
from ..sources.source import Source
from .heads import name_logits, settle_outputs
from .inputs import Feed
from .layouts import Layout, check_layers, find_layouts
from .tensor_samples import Inspector


def average_layers(source: Source, name: str) -> Model:
    feed = source.feed
    note("Finding each layer's units and positions.")
    inspector = Inspector(source.graph, chain(*source.layers.values()), feed)
    inspector.shapes(feed.max_length)  # a graph that does not run fails here, with the reason
    shortest = min_length(source, inspector, source.witnesses.values())
    layouts = find_layouts(inspector, shortest)
    ends = _ends(source, layouts)
    if feed.padded:
        note(f"The model takes only {feed.width:,} tokens. Means leave out the padding to that.")
    settle_outputs(source)
    head = [output.name for output in source.graph.graph.output]
    head_length = min_length(source, Inspector(source.graph, head, feed), head) if head else 1

    stored = onnx.ModelProto()
    stored.CopyFrom(source.graph)
    freed = {layer: f"{layer}.source" for layer in ends}
    rename_tensors(stored.graph, freed)
    graph = Rewriter(stored, "mean")
    graph.keep(*graph.old)
    layers = [
        _add_mean(graph, layer, freed.get(end, end), layouts[end], feed)
        for layer, end in ends.items()
    ]
    name_logits(graph)
    tasks = tuple(output.name for output in stored.graph.output)
    stored.graph.output.extend(
        helper.make_tensor_value_info(layer.name, TensorProto.FLOAT, ["batch", layer.units])
        for layer in layers
    )
    return Model(
        name=name,
        graph_bytes=keep_outputs(stored, [*ends, *tasks]).SerializeToString(),
        tokenizer=feed.tokenizer,
        layers=tuple(layers),
        default_layers=tuple(layer for layer in ends if layer in source.default_layers),
        task_outputs=tasks,
        min_length=shortest,
        max_length=feed.max_length,
        classes=source.classes if LOGITS in tasks else (),
        origin=source.origin,
        target_tokenizer=feed.target_tokenizer,
        min_head_length=head_length,
    )


def _ends(source: Source, layouts: dict[str, Layout]) -> dict[str, str]:
    """The tensor of each layer that has positions, in the graph's order."""
    ends = {
        layer: _end(tensors, layouts)
        for layer, tensors in source.layers.items()
        if tensors[0] in layouts
    }
    check_layers(ends, source.default_layers)
    order = {tensor: index for index, tensor in enumerate(producers_of(source.graph.graph))}
    return dict(sorted(ends.items(), key=lambda item: order[item[1]]))


def _end(tensors: list[str], layouts: dict[str, Layout]) -> str:
    """The last tensor with the first one's stride, and its channels or, after a gate, half."""
    first = layouts[tensors[0]]

    def whole(layout: Layout) -> bool:
        return layout.stride == first.stride and first.units in (layout.units, 2 * layout.units)

    return next(
        tensor for tensor in reversed(tensors) if tensor in layouts and whole(layouts[tensor])
    )


def _add_mean(graph: Rewriter, name: str, source: str, layout: Layout, feed: Feed) -> Layer:
    op = graph.op
    tensor = source if layout.single else op("Cast", source, to=TensorProto.FLOAT)
    axes = [layout.batch_axis, layout.channel_axis, layout.position_axis]
    if others := [axis for axis in range(len(layout.shape)) if axis not in axes]:
        flat = all(layout.shape[axis] == 1 for axis in others)
        tensor = (
            op("Squeeze", tensor, others) if flat else op("ReduceMean", tensor, others, keepdims=0)
        )
        axes = [sorted(axes).index(axis) for axis in axes]
    if axes[0] != 0:  # recurrent layers put time first
        tensor, axes = op("Transpose", tensor, perm=axes), [0, 1, 2]
    _, channel_axis, position_axis = axes

    stride, offset = layout.stride, layout.offset
    if feed.adds_tokens:  # keep the positions that are centred on the text, and at least one
        first = max(-offset // stride, 0)
        end = op("Div", op("Add", op("Shape", INPUT, start=1), stride - 1 - offset), stride)
        tensor = op("Slice", tensor, [first], op("Max", end, first + 1), [position_axis])
        offset += first * stride
    op("ReduceMean", tensor, [position_axis], keepdims=0, output=name)
    return Layer(
        name, layout.units, tensor, channel_axis, stride, offset, source, layout.channel_axis
    )

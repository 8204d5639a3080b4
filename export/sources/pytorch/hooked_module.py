"""Tracing a PyTorch module whose layers are marked by hooks."""

from collections.abc import Collection
from dataclasses import replace
from unittest.mock import patch

import onnx
import torch
from torch import Tensor

from ....common import UserError
from ....common.progress import note
from ....serving.graphs.edits import keep_outputs, rename_tensors
from ....serving.graphs.origins import producers_of, unaliased
from ....serving.session import Arrays
from ...passes.dynamic_shapes import thaw
from ...passes.inputs import Feed
from ...passes.layer_tensors import activate_before_pooling, join_directions
from ...passes.tensor_samples import BATCH
from ..source import OnnxLimitError, Source, require_storable
from .hooks import Hooks, Pass, evaluating
from .tracer import trace


def hooked_source(hooks: Hooks, feed: Feed, needed: Collection[str]) -> Source:
    """Trace a module, with a layer for each hook.

    The module must run as far as the `needed` layers. If it fails after them, as a head that takes
    one length does, the rest is left out with a note.
    """
    require_storable(sum(weight.nbytes for weight in hooks.module.parameters()))
    longest = hooks.evaluate(feed(feed.sample(BATCH, feed.max_length)))
    if not longest.got_past(needed):
        raise UserError(
            f"On {feed.width:,} tokens, the model fails {longest.failure}\n"
            "It must take [batch, length] ids of this tokenizer, up to --max-length."
        )
    shorter = hooks.evaluate(feed(feed.sample(BATCH, feed.other_length)))
    feed = replace(feed, padded=not shorter.has_the_layers_of(longest))

    # The tracer does not check that sizes fit, so it is stopped where the eager run failed.
    eager = longest if feed.padded else shorter
    note("Tracing the model to ONNX. A large one takes minutes.")
    model, traced = _trace(hooks, feed(feed.sample(BATCH, feed.other_length)), eager.steps)
    if not traced.got_past(longest.layers):
        raise OnnxLimitError(
            f"The model cannot be exported. When traced, it fails {traced.failure}"
        )
    if longest.failure:
        note(f"The head is cut off. On {feed.width:,} tokens, it fails {longest.failure}")
    elif eager.failure:
        note(f"The head is cut off, as it does not take every length. It fails {eager.failure}")
    elif traced.failure:
        note(f"The head is cut off. When traced, it fails {traced.failure}")
    return _source(model, traced, hooks, feed)


def _source(model: onnx.ModelProto, traced: Pass, hooks: Hooks, feed: Feed) -> Source:
    producers = producers_of(model.graph)
    results = [output.name for output in model.graph.output]
    tensors = {
        name: unaliased(result, producers)
        for name, result in zip(traced.layers, results, strict=False)
    }
    model = keep_outputs(model, [*tensors.values(), *results[len(tensors) :]])
    activate_before_pooling(model.graph)
    join_directions(model)
    graph = feed.before(model)
    del graph.graph.output[:]
    graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in traced.outputs)

    def reference(inputs: Arrays, wanted: Collection[str]) -> Arrays:
        result = hooks.evaluate(feed(inputs))
        layers = {tensors[name]: result.layers[name] for name in tensors.keys() & result.layers}
        found = layers | result.outputs
        return {tensor: found[tensor].numpy() for tensor in wanted if tensor in found}

    layers = {name: [tensor] for name, tensor in tensors.items()}
    return Source(graph, feed, layers, tuple(layers), tensors, reference)


def _trace(hooks: Hooks, example: Arrays, steps: int | None) -> tuple[onnx.ModelProto, Pass]:
    """The graph, and the pass that made it. It outputs the layers, outputs and loose ends."""
    passes, call = [], torch.nn.Module.__call__

    class Traceable(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.module = hooks.module

        def forward(self, *inputs: Tensor) -> list[Tensor]:
            # The tracer's own __call__ keeps a stack of modules, which a failure leaves unbalanced.
            with patch.object(torch.nn.Module, "__call__", call):
                passes.append(result := hooks.run(dict(zip(example, inputs, strict=True)), steps))
            kept = [*result.layers.values(), *result.outputs.values(), *result.loose_ends]
            return [tensor.clone() for tensor in kept or inputs]

    names = {f"input.{name}": name for name in example}  # cannot clash with traced names
    tensors = {traced: torch.from_numpy(example[name]) for traced, name in names.items()}
    with evaluating(hooks.module):
        model = trace(Traceable(), tensors)
    traced = passes[-1]
    outputs = model.graph.output[len(traced.layers) :]
    names |= zip((output.name for output in outputs), traced.outputs, strict=False)
    names |= {each.name: each.name.removeprefix("module.") for each in model.graph.initializer}
    taken = (producers_of(model.graph).keys() - names.keys()) & set(names.values())
    rename_tensors(model.graph, {name: f"{name}.traced" for name in taken} | names)
    thaw(model, example)
    return model, traced

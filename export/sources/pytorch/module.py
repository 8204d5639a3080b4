"""Tracing a user's own PyTorch module: finding how to call it, and its layers."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from onnx import TensorProto
from torch import nn

from ....common import UserError
from ....common.progress import note
from ....serving.graphs.origins import lineage, producers_of
from ....serving.pytorch.factories import unwrapped
from ....text.tokenizers import Tokenizer
from ...passes.inputs import Feed, Input, one_hot_sizes, role_of
from ...passes.layer_search import find_layers
from ...passes.tensor_samples import BATCH
from ..source import DEFAULT_MAX_LENGTH, REPEAT, Source, matching
from .hooked_module import hooked_source
from .hooks import Hooks, numbered

FOUND = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d, nn.RNNBase)
MOST_ROWS = 4096  # no larger vocabulary is tried as one-hot input
# What a module's only argument may hold, by index in a tuple or by key in a dictionary.
BATCHES: tuple[dict[Any, str], ...] = (
    {0: "ids", 1: "lengths"},
    {0: "ids", 1: "mask"},
    {0: "ids", 1: "lengths", 2: "mask"},
    {"input_ids": "ids", "attention_mask": "mask"},
)


def module_source(
    module: nn.Module, tokenizer: Tokenizer, max_length: int | None, patterns: Sequence[str]
) -> Source:
    """Its layers are its convolutions and recurrences, and the modules that `patterns` name."""
    found = {path: each for path, each in module.named_modules() if isinstance(each, FOUND)}
    hooks = Hooks(module, found | chosen_modules(module, patterns))
    if not hooks.layers:
        raise UserError(
            f"{type(module).__name__} has no convolution or recurrent layer, and --layers names "
            "no other. --list-layers shows the choices."
        )
    table = next((each for each in module.modules() if isinstance(each, nn.Embedding)), None)
    if table is not None and tokenizer.size < table.num_embeddings / 2:
        note(
            f"Warning: the tokenizer has {tokenizer.size:,} ids, and the model's embedding has "
            f"{table.num_embeddings:,} rows. Is it the right one?"
        )
    source = hooked_source(
        hooks, module_feed(hooks, tokenizer, max_length or DEFAULT_MAX_LENGTH), found
    )
    layers = _from_the_graph(source, found)
    if unused := [path for path in found if path not in map(_path, layers)]:
        note(f"Left out, because they never ran on a batch of texts: {', '.join(unused)}.")
    chosen = {name: tensors for name, tensors in source.layers.items() if _path(name) not in found}
    origin = {"architecture": "torch", "class": type(module).__name__}
    return replace(source, layers=layers | chosen, default_layers=tuple(layers), origin=origin)


def chosen_modules(module: nn.Module, patterns: Sequence[str]) -> dict[str, nn.Module]:
    modules = {path: each for path, each in module.named_modules() if path}
    return {path: modules[path] for path in matching(modules, list(map(_path, patterns)))}


def plain(module: nn.Module) -> nn.Module:
    """The module inside any wrappers, or a copy of it if it is not on the CPU in float32."""
    if not isinstance(module, nn.Module):
        raise UserError(
            f"A {type(module).__name__} is not a model. Give a torch.nn.Module or a path."
        )
    module = unwrapped(module)
    if isinstance(module, torch.jit.ScriptModule):
        raise UserError(
            "TorchScript does not support hooks. Give the module that was scripted, or ONNX."
        )
    reals = (weight for weight in module.parameters() if weight.is_floating_point())
    if all(weight.is_cpu and weight.dtype == torch.float32 for weight in reals):
        return module
    return deepcopy(module).to("cpu", torch.float32)


def module_feed(hooks: Hooks, tokenizer: Tokenizer, width: int) -> Feed:
    """The first way of calling the module that runs, or else the first that reaches a layer."""
    feeds = [Feed(inputs, tokenizer, width) for inputs in _signatures(hooks.module, tokenizer)]
    partial = []
    for feed in feeds:
        with warnings.catch_warnings(action="ignore"):  # about inputs of the wrong kind
            result = hooks.evaluate(feed(feed.sample(BATCH, feed.max_length)))
        # A module that wants a tuple may run on plain ids, taking their first text for the batch.
        if any(BATCH in values.shape for values in result.layers.values()):
            if not result.failure:
                return feed
            partial.append(feed)
    return (partial or feeds)[0]


def _signatures(module: nn.Module, tokenizer: Tokenizer) -> Iterator[tuple[Input, ...]]:
    """The inputs that a module may want, the likeliest first."""
    first, *others = inspect.signature(module.forward).parameters.values()
    named = (each for each in others if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    rest = [Input(each.name, role_of(each.name)) for each in named if each.default is each.empty]
    yield Input(first.name), *rest
    if any(each.role == "mask" for each in rest):
        flags = (replace(x, dtype=TensorProto.BOOL) if x.role == "mask" else x for x in rest)
        yield Input(first.name), *flags
    for size in one_hot_sizes(tokenizer) if tokenizer.size <= MOST_ROWS else ():
        for axis in (1, 2):
            yield Input(first.name, "ids", TensorProto.FLOAT, (axis, size)), *rest
    for parts in () if rest else BATCHES:
        yield tuple(Input(f"{first.name}.{key}", role) for key, role in parts.items())


def _from_the_graph(source: Source, found: Mapping[str, nn.Module]) -> dict[str, list[str]]:
    """For each convolution and recurrent layer, the graph's tensors at which it may end.

    A hook sees a convolution before its activation, and only the last of stacked recurrent layers,
    so the layers are found in the graph, starting from the operators just before each hook.
    """
    ends = {node.output[0]: tensors for node, tensors in find_layers(source.graph.graph)}
    producers = producers_of(source.graph.graph)
    layers: dict[str, list[str]] = {}
    for path, module in found.items():
        own: list[list[str]] = []
        for call in (tensor for name, tensor in source.witnesses.items() if _path(name) == path):
            behind = [node.output[0] for node in lineage(call, producers) if node.output[0] in ends]
            own += (ends[tensor] for tensor in reversed(behind[: getattr(module, "num_layers", 1)]))
        layers |= zip(numbered(path, len(own)), own, strict=True)
    return layers


def _path(layer: str) -> str:
    return layer.partition(REPEAT)[0]

"""Any PyTorch module as a source."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import islice

import torch
from onnx import TensorProto
from torch import nn

from ..common import UserError
from ..text import Tokenizer
from .feeding import Feed, Input, one_hot_sizes, role_of
from .finding import find_layers
from .from_hooks import hooked_source
from .hooks import Hooks, numbered
from .origins import lineage, producers_of
from .probing import BATCH
from .source import DEFAULT_MAX_LENGTH, REPEAT, Source, matching

FOUND = (nn.Conv1d, nn.Conv2d, nn.ConvTranspose1d, nn.RNNBase)
MOST_ROWS = 4096  # no larger vocabulary is tried as one-hot input


def module_source(
    module: nn.Module, tokenizer: Tokenizer, max_length: int | None, patterns: Sequence[str]
) -> Source:
    """Its layers are its convolutions and recurrences, and the modules that `patterns` name."""
    found = {path: each for path, each in module.named_modules() if isinstance(each, FOUND)}
    hooks = Hooks(module, found | chosen_modules(module, patterns))
    if not hooks.layers:
        raise UserError(
            f"{type(module).__name__} has no convolution or recurrent layer. "
            "Choose among the modules that --list-layers shows with --layers."
        )
    source = hooked_source(hooks, _feed(hooks, tokenizer, max_length or DEFAULT_MAX_LENGTH), found)

    # A hook sees a convolution before its activation, and only the last of stacked recurrences.
    # The graph has the rest.
    graph = source.graph.graph
    ends = {node.output[0]: tensors for node, tensors in find_layers(graph)}
    producers = producers_of(graph)
    layers = {name: tensors for name, tensors in source.layers.items() if _path(name) not in found}
    defaults = []
    for path, each in found.items():
        own: list[list[str]] = []
        for tensor in (tensor for name, tensor in source.witnesses.items() if _path(name) == path):
            behind = (ends[n.output[0]] for n in lineage(tensor, producers) if n.output[0] in ends)
            own += reversed(list(islice(behind, getattr(each, "num_layers", 1))))
        defaults += (names := numbered(path, len(own)))
        layers |= zip(names, own, strict=True)
    origin = {"architecture": "torch", "class": type(module).__name__}
    return replace(source, layers=layers, default_layers=tuple(defaults), origin=origin)


def chosen_modules(module: nn.Module, patterns: Sequence[str]) -> dict[str, nn.Module]:
    modules = {path: each for path, each in module.named_modules() if path}
    return {path: modules[path] for path in matching(modules, list(map(_path, patterns)))}


def plain(module: nn.Module) -> nn.Module:
    """The module inside any wrappers, or a copy of it if it is not on the CPU in float32."""
    while hasattr(module, "_orig_mod") or isinstance(
        module, nn.DataParallel | nn.parallel.DistributedDataParallel
    ):
        module = next(module.children())
    if isinstance(module, torch.jit.ScriptModule):
        raise UserError("TorchScript takes no hooks. Give the module that was scripted, or ONNX.")
    reals = (weight for weight in module.parameters() if weight.is_floating_point())
    if all(weight.is_cpu and weight.dtype == torch.float32 for weight in reals):
        return module
    return deepcopy(module).to("cpu", torch.float32)


def _feed(hooks: Hooks, tokenizer: Tokenizer, width: int) -> Feed:
    """With ids, or else with whichever one-hot rows reach a layer."""
    first, *others = inspect.signature(hooks.module.forward).parameters.values()
    required = (p.name for p in others if p.default is p.empty and p.kind < p.VAR_POSITIONAL)
    rest = tuple(Input(name, role_of(name)) for name in required)
    ids = Feed((Input(first.name), *rest), tokenizer, width)
    one_hot = [
        replace(ids, inputs=(Input(first.name, "ids", TensorProto.FLOAT, (axis, size)), *rest))
        for size in one_hot_sizes(tokenizer)
        for axis in (1, 2)
        if tokenizer.size <= MOST_ROWS
    ]
    sample = ids.sample(BATCH, ids.max_length)
    return next((feed for feed in (ids, *one_hot) if hooks.evaluate(feed(sample)).layers), ids)


def _path(layer: str) -> str:
    return layer.partition(REPEAT)[0]

"""Finding a Hugging Face transformer's layers from the structure of its blocks.

One short text is run to see which modules the model calls, and in what order.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from ....common import UserError
from ....common.errors import first_line
from ....common.progress import note
from ....serving.pytorch.recipe import Tap
from ....serving.pytorch.taps import reals
from .hooks import evaluating

KINDS = ("attention", "ffn", "residual")
TEXT = (3, 4, 5)  # token ids
ATTENTION = re.compile("Attention|Attn")  # in a class's name
ROUTED = re.compile(r"\.experts(\.|$)")  # in a module's path


def find_layers(model: Any) -> dict[str, Tap]:
    """The layers of each block N of a loaded model, with a note on any that are missing.

    `attentionN` is the output of the attention's last projection, `ffnN` the input of the MLP's
    down projection (its neurons), and `residualN` the block's output.
    """
    blocks = _blocks(model)
    layers: dict[str, Tap] = {}
    for index, calls in enumerate(blocks):
        taps = (_attention(model, calls), _neurons(model, calls), calls[-1])
        layers |= {f"{kind}{index}": tap for kind, tap in zip(KINDS, taps, strict=True) if tap}
    if any(ROUTED.search(call.path) for calls in blocks for call in calls):
        note(
            "This model is a mixture of experts. A routed expert sees only some tokens, so its "
            "neurons are not layers. An ffn layer is a block's shared expert or dense MLP."
        )
    for kind, part in (("attention", "attention projection"), ("ffn", "dense MLP")):
        if missing := [f"{kind}{i}" for i in range(len(blocks)) if f"{kind}{i}" not in layers]:
            note(f"Left out, because no {part} was found in the block: {', '.join(missing)}.")
    return layers


def default_layers(layers: Sequence[str]) -> tuple[str, ...]:
    """The MLPs' neurons, or the residual stream of a model that has none."""
    neurons = tuple(name for name in layers if name.startswith("ffn"))
    return neurons or tuple(name for name in layers if name.startswith("residual"))


def _blocks(model: Any) -> list[list[Tap]]:
    """The calls that make up each block, in the order in which they return.

    The blocks are in a list whose members are called once for each depth. XLM has no module for a
    block, but several such lists side by side: one of attentions, one of MLPs and two of norms.
    """
    depth = getattr(model.config.get_text_config(), "num_hidden_layers", None)
    calls = {} if model.config.is_encoder_decoder else _calls(model)
    counts = Counter(_parent(call.path) for call in calls)
    stacks = [
        path
        for path, module in model.named_modules()
        if isinstance(module, nn.ModuleList) and counts[path] == depth
    ]
    if not stacks:
        raise UserError(
            f"{type(model).__name__} is not one stack of blocks, as BERT and GPT-2 are. "
            "Wrap the part to analyse in a module of your own, and export that with --layers."
        )
    inside = tuple(f"{path}." for path in stacks if _parent(path) == _parent(stacks[0]))
    own = [call for call in calls if call.path.startswith(inside)]
    if len(TEXT) not in calls[own[-1]][:-1]:
        raise UserError(
            f"{type(model).__name__} pads or pools a text before its blocks, so their positions "
            "are not the text's tokens. Wrap it in a module of your own that cuts them to those."
        )
    blocks: list[list[Tap]] = [[]]
    for call in own:
        blocks[-1].append(call)
        if _parent(call.path) == _parent(own[-1].path):
            blocks.append([])
    return blocks[:-1]


def _calls(model: Any) -> dict[Tap, tuple[int, ...]]:
    """The shape that each call of a submodule gives for TEXT, in the order in which they return."""
    calls: dict[Tap, tuple[int, ...]] = {}
    counts = Counter[str]()

    def record(path: str, *call: object) -> None:
        calls[Tap(path, call=counts[path])] = next((x.shape for x in reals(call[-1])), ())
        counts[path] += 1

    with ExitStack() as hooks, torch.no_grad(), evaluating(model):
        for path, module in model.named_modules():
            hooks.enter_context(module.register_forward_hook(partial(record, path)))
        try:
            model.base_model(torch.tensor([TEXT], device=model.device))
        except Exception as error:  # each architecture has its own
            raise UserError(
                f"{type(model).__name__} does not run on token ids alone: {first_line(error)}"
            ) from error
    return calls


def _attention(model: Any, calls: list[Tap]) -> Tap | None:
    inside = _attention_paths(model, calls)
    own = [call for call in calls if call.path.startswith(inside) and _sizes(model, call)]
    return own[-1] if own else None


def _neurons(model: Any, calls: list[Tap]) -> Tap | None:
    """The input of the widest projection that reverses the sizes of an earlier one.

    The earlier one is twice as wide where it holds both halves of a gated MLP.
    """
    others = _attention_paths(model, calls) + tuple(
        f"{_parent(path)}."  # a state-space or convolutional mixer, which has such a pair too
        for path, module in model.named_modules()
        if isinstance(module, nn.Conv1d)
    )
    seen, best, widest = set[tuple[int, int]](), None, 0
    for call in calls:
        sizes = _sizes(model, call)
        if sizes is None or call.path.startswith(others) or ROUTED.search(call.path):
            continue
        neurons, width = sizes
        if seen & {(width, neurons), (width, 2 * neurons)} and neurons >= widest:
            best, widest = Tap(call.path, "input", call.call), neurons
        seen.add(sizes)
    return best


def _attention_paths(model: Any, calls: list[Tap]) -> tuple[str, ...]:
    classes = {call.path: type(model.get_submodule(call.path)).__name__ for call in calls}
    named = [path for path, name in classes.items() if ATTENTION.search(name)]
    # A hybrid model may have the word in the name of a whole block, such as JambaAttentionLayer.
    return tuple(f"{path}." for path in named if path != calls[-1].path)


def _sizes(model: Any, call: Tap) -> tuple[int, int] | None:
    """A projection's input and output sizes. None for any other module."""
    module = model.get_submodule(call.path)
    if isinstance(module, nn.Linear):
        return module.in_features, module.out_features
    return (module.nx, module.nf) if isinstance(module, Conv1D) else None


def _parent(path: str) -> str:
    return path.rpartition(".")[0]

"""Tracing a checkpoint that `unitgloss train` wrote."""

from collections.abc import Sequence
from dataclasses import replace

from ....models.checkpoint import Checkpoint
from ....models.recurrent.network import RecurrentNetwork
from ....serving.model import TARGET
from ...passes.inputs import Feed, Input
from ..recurrent import RecurrentSource
from ..source import Source
from .hooked_module import hooked_source
from .hooks import Hooks
from .module import chosen_modules
from .recurrent_weights import trained_source


def checkpoint_source(
    checkpoint: Checkpoint, max_length: int | None, patterns: Sequence[str]
) -> Source | RecurrentSource:
    module = checkpoint.module
    if isinstance(module, RecurrentNetwork):
        return trained_source(checkpoint, max_length)
    named = module.convolutions() | module.blocks()
    feed = checkpoint_feed(checkpoint, max_length)
    return replace(
        hooked_source(Hooks(module, named | chosen_modules(module, patterns)), feed, named),
        default_layers=tuple(module.blocks()),
        classes=tuple(checkpoint.classes),
        origin=checkpoint.origin,
    )


def checkpoint_feed(checkpoint: Checkpoint, max_length: int | None) -> Feed:
    target, width = checkpoint.target_tokenizer, max_length or checkpoint.max_length
    inputs = (Input("ids"), Input(TARGET, TARGET)) if target else (Input("ids"),)
    return Feed(inputs, checkpoint.tokenizer, width, target_tokenizer=target)

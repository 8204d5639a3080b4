"""A checkpoint as a source."""

from collections.abc import Sequence
from dataclasses import replace

from ..models.checkpoint import Checkpoint
from ..serving.model import TARGET
from .feeding import Feed, Input
from .from_hooks import hooked_source
from .from_torch import chosen_modules
from .hooks import Hooks
from .source import Source


def checkpoint_source(
    checkpoint: Checkpoint, max_length: int | None, patterns: Sequence[str]
) -> Source:
    module, target = checkpoint.module, checkpoint.target_tokenizer
    named = module.convolutions() | module.blocks()
    inputs = (Input("ids"), Input(TARGET, TARGET)) if target else (Input("ids"),)
    width = max_length or checkpoint.max_length
    feed = Feed(inputs, checkpoint.tokenizer, width, target_tokenizer=target)
    return replace(
        hooked_source(Hooks(module, named | chosen_modules(module, patterns)), feed, named),
        default_layers=tuple(module.blocks()),
        classes=tuple(checkpoint.classes),
        origin=checkpoint.origin,
    )

"""The form into which every kind of model is brought before it is exported."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import onnx

from ..serving.session import Arrays
from ..text.tokenizers import Integers, Tokenizer

IR_VERSION = 10  # newer ones do not load in Triton's containers
OPSET = 18


@dataclass(frozen=True)
class Source:
    graph: onnx.ModelProto
    """Takes int64 `tokens` of any batch size and length. Its outputs are the task's."""

    tensors: dict[str, str]
    """Each layer's per-position tensor, by the layer's name."""

    reference: Callable[[Integers, tuple[str, ...]], Arrays]
    """Runs the model as the user gave it, for the named layers (per position) or task outputs."""

    default_layers: tuple[str, ...]
    tokenizer: Tokenizer
    max_length: int
    classes: tuple[str, ...]
    origin: dict[str, Any]

    target_tokenizer: Tokenizer | None = None
    loss: Callable[[Integers, Integers], Arrays] | None = None
    """A translator's graph also takes `target`. This runs the model on tokens and a target."""

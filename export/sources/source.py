"""The form into which every kind of model is brought before it is exported."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import onnx

from ...common import UserError
from ...serving.session import Arrays
from ..passes.inputs import Feed

DEFAULT_MAX_LENGTH = 1014
LARGEST = 2**31 - 2**24  # bytes of weights: a protobuf holds 2 GB, and the nodes need some room
REPEAT = "@"  # layers of one module, called twice or stacked, are name@0 and name@1


@dataclass(frozen=True)
class Source:
    graph: onnx.ModelProto
    """The model behind its feed, so it takes `tokens`. Its outputs are the task's."""

    feed: Feed

    layers: dict[str, list[str]]
    """For each layer, the tensors at which it may end, the furthest last."""

    default_layers: tuple[str, ...]

    witnesses: dict[str, str]
    """By name, tensors of the body that `reference` gives."""

    reference: Callable[[Arrays, Collection[str]], Arrays]
    """Runs the model as the user gave it, for those of the named tensors that it can compute."""

    classes: tuple[str, ...] = ()
    origin: dict[str, Any] = field(default_factory=dict)


class OnnxLimitError(UserError):
    """ONNX cannot hold a model that works in PyTorch: it is too large, or cannot be traced."""


def matching(names: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The names that fit any of the shell patterns. A module's path stands for all its layers."""
    return [
        name
        for name in names
        if any(fnmatchcase(name, p) or fnmatchcase(name, p + REPEAT + "*") for p in patterns)
    ]


def require_storable(weight_bytes: int) -> None:
    if weight_bytes > LARGEST:
        raise OnnxLimitError(
            f"The model's weights take {weight_bytes / 2**30:.1f} GB in float32, and an ONNX "
            "graph holds 2 GB."
        )

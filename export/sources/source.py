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
    """The model, after nodes that make its inputs from `tokens`. Its outputs are the head's."""

    feed: Feed

    layers: dict[str, list[str]]
    """For each layer, the tensors at which it may end, the furthest last."""

    default_layers: tuple[str, ...]

    witnesses: dict[str, str]
    """For each layer's name, the tensor of the graph that is compared with `reference`."""

    reference: Callable[[Arrays, Collection[str]], Arrays]
    """Runs the user's own model, and returns as many of the named tensors as it can compute."""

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

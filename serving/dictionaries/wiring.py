"""The vectors inside a transformer's block that are no layers, worked out from those that are.

A transcoder reads an MLP's input, and many autoencoders read its output. Both follow from the
residual stream, the attention's output and the weights of a normalisation, which the export notes.
"""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...common import UserError
from ...common.arrays import Floats
from ..model import Layer, Model

DERIVED = ("attention_out", "middle", "mlp_normalised", "mlp_in", "mlp", "mlp_out")


@dataclass(frozen=True, eq=False)
class Norm:
    """A layer norm if it `centres`, and otherwise an RMS norm."""

    centres: bool
    epsilon: float
    gain: Floats | None = None
    bias: Floats | None = None

    def __call__(self, x: Floats) -> Floats:
        if self.centres:
            x = x - x.mean(axis=-1, keepdims=True)
        x = x / np.sqrt(np.square(x).mean(axis=-1, keepdims=True) + self.epsilon)
        x = x if self.gain is None else x * self.gain
        return x if self.bias is None else x + self.bias

    def to_json(self) -> dict[str, Any]:
        weights = {name: x for name in ("gain", "bias") if (x := getattr(self, name)) is not None}
        packed = {name: base64.b64encode(x.astype("<f4")).decode() for name, x in weights.items()}
        return {"centres": self.centres, "epsilon": self.epsilon, "weights": packed}

    @classmethod
    def from_json(cls, entry: dict[str, Any]) -> Self:
        packed = entry["weights"].items()
        weights = {name: np.frombuffer(base64.b64decode(x), "<f4") for name, x in packed}
        return cls(entry["centres"], entry["epsilon"], **weights)


@dataclass(frozen=True)
class Vector:
    """What stands at one place in a model: a sum of layers or of other vectors, less some."""

    name: str
    added: tuple["Vector | Layer", ...]
    subtracted: tuple["Vector | Layer", ...] = ()
    norm: Norm | None = None  # of that sum
    centred: bool = False  # less its mean over channels

    @property
    def layers(self) -> tuple[Layer, ...]:
        """Those that it is worked out from."""
        parts = (x.layers if isinstance(x, Vector) else [x] for x in self.added + self.subtracted)
        return tuple(dict.fromkeys(layer for part in parts for layer in part))

    @property
    def width(self) -> int:
        return self.layers[0].units

    def of(self, layers: Mapping[str, Floats]) -> Floats:
        """From each layer's values, as [rows, units]."""
        first, *added = (_values(part, layers) for part in self.added)
        total = sum(added, first) - sum(_values(part, layers) for part in self.subtracted)
        total = total if self.norm is None else self.norm(total)
        return total - total.mean(axis=1, keepdims=True) if self.centred else total


def _values(part: Vector | Layer, layers: Mapping[str, Floats]) -> Floats:
    return part.of(layers) if isinstance(part, Vector) else layers[part.name]


def find_vector(model: Model, name: str) -> Vector:
    """A layer of the model, or one of DERIVED with the number of its block."""
    layers = {layer.name: layer for layer in model.layers}
    derived = re.fullmatch(rf"({'|'.join(DERIVED)})(\d{{1,4}})", name)
    if name in layers or not derived:
        return Vector(name, model.select_layers([name]))
    kind, index = derived[1], int(derived[2])

    def layer(kind: str, index: int) -> Layer:
        if index < 0:
            raise UserError(f"{name} needs the first block's input, which is no layer.")
        return model.select_layers([f"{kind}{index}"])[0]

    attention = Vector(name, (layer("attention", index),))
    if not (wiring := model.origin.get("wiring")):
        if kind == "attention_out":
            return attention
        raise UserError(
            f"{name} is no layer, and {model.name} does not say how its blocks are wired: its "
            "architecture is not a known one, or an earlier release exported it."
        )
    norms = {role: Norm.from_json(entry) for role, entry in wiring["norms"][index].items()}
    attention = replace(attention, norm=norms.get("after_attention"))
    if kind == "attention_out":
        return attention
    before = layer("residual", index - 1)
    if kind == "mlp" and "after_attention" in norms:
        raise UserError(
            f"{name} is no layer, and only its normalised form, mlp_out{index}, follows."
        )
    if kind in ("mlp", "mlp_out"):
        return Vector(name, (layer("residual", index),), (before, attention))
    norm = {
        "mlp_in": norms["before_mlp"],
        "mlp_normalised": replace(norms["before_mlp"], gain=None, bias=None),
    }
    return Vector(
        name, (before,) if wiring["parallel"] else (before, attention), (), norm.get(kind)
    )

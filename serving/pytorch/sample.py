"""A few activations from the time of the export, against which each later load is checked.

They were computed on a CPU in float32. So they show what a GPU or a lower precision changes, and
whether a factory's code, a library or a server still gives the same model.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.arrays import Floats, Integers

UNITS = 32  # that are kept of each layer, evenly spaced


@dataclass(frozen=True)
class Sample:
    tokens: list[list[int]]
    activations: dict[str, list[list[float]]]  # by layer: [texts, UNITS]
    scales: dict[str, float]  # each layer's largest value, of all units

    @classmethod
    def of(cls, tokens: Integers, layers: Mapping[str, Floats]) -> Self:
        finite = {name: _finite(values) for name, values in layers.items()}
        return cls(
            tokens.tolist(),
            {name: _kept(values).tolist() for name, values in finite.items()},
            {name: float(np.abs(values).max(initial=1e-2)) for name, values in finite.items()},
        )

    def error(self, layers: Mapping[str, Floats]) -> float:
        """How far off these layers are for `tokens`, as a share of a layer's largest value."""
        return max(
            float(np.abs(_kept(_finite(values)) - self.activations[name]).max()) / self.scales[name]
            for name, values in layers.items()
        )


def _kept(values: Floats) -> Floats:
    return values[:, np.linspace(0, values.shape[1] - 1, UNITS).astype(np.int64)]


def _finite(values: Floats) -> Floats:
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0)

"""What a unit writes into the model."""

from typing import NamedTuple

import numpy as np

from ...common.arrays import Floats, Integers
from ...serving.model import Layer


class Outputs(NamedTuple):
    layer: str  # one of the model's own
    directions: Floats  # [units, that layer's units]: what each adds to it, at an activation of 1


def outputs_of(layer: Layer, units: Integers) -> Outputs | None:
    """A neuron writes to its own place in its layer."""
    return Outputs(layer.name, (units[:, None] == np.arange(layer.units)).astype(np.float32))

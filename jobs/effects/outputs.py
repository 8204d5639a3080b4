"""What a neuron or a dictionary's feature writes into the model."""

import numpy as np

from ...common.arrays import Floats, Integers
from ...serving.dictionaries.layer import FeatureLayer
from ...serving.dictionaries.wiring import Vector
from ...serving.model import Layer


def written_layer(layer: Layer) -> str | None:
    """The model's own layer to which these units add, or None if there is no such layer."""
    place = layer.writes if isinstance(layer, FeatureLayer) else layer
    while isinstance(place, Vector):  # adding to a sum is adding to its last term
        place = None if place.norm else place.added[-1]
    return place.name if place else None


def directions_of(layer: Layer, units: Integers) -> Floats:
    """[units, width]: the direction in which each moves that layer."""
    if not isinstance(layer, FeatureLayer):
        return (units[:, None] == np.arange(layer.units)).astype(np.float32)
    return layer.dictionary.directions[units]

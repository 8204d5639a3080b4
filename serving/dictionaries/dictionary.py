"""A dictionary as its files give it, before it is set on a model."""

from dataclasses import dataclass

import numpy as np

from ...common.arrays import Floats
from .encoder import Encoder


@dataclass(frozen=True, eq=False)
class Decoder:
    weights: Floats  # [features, width]: what each feature writes when its value is 1
    bias: Floats
    skip: Floats | None = None  # [width, input width]: it adds this map of the input


@dataclass(frozen=True)
class Hook:
    """A place in a model, by a file's name for it."""

    name: str
    side: str = "output"  # or "input", of a module


@dataclass(frozen=True, eq=False, kw_only=True)
class Dictionary:
    format: str
    encoder: Encoder
    decoder: Decoder | None = None  # plain directions have none
    reads: Hook | None = None
    transcodes: bool = False  # it predicts another place than the one that it reads:
    predicts: Hook | None = None  # this one
    centred: bool = False  # it expects the residual stream less its mean over channels

    def __len__(self) -> int:
        return len(self.encoder.weights)

    @property
    def width(self) -> int:
        return int(self.encoder.weights.shape[1])

    @property
    def directions(self) -> Floats:
        """[features, width]: what each feature writes."""
        return self.encoder.weights if self.decoder is None else self.decoder.weights

    def reconstruct(self, x: Floats) -> tuple[Floats, float]:
        """Its output for these rows, and the mean number of features that are not 0 in one.

        For plain directions, that is the part of the rows' deviations that lies in their span.
        """
        if self.decoder is None:
            directions = self.encoder.weights.astype(np.float64)
            products = directions.T @ directions
            projection = np.linalg.pinv(products, hermitian=True, rtol=1e-12) @ products
            mean = x.mean(axis=0)
            return ((x - mean) @ projection + mean).astype(np.float32), len(self)
        firings = self.encoder.firings(x, np.arange(len(self)))
        output = firings @ self.decoder.weights + self.decoder.bias
        if not self.transcodes:
            _, scale, shift = self.encoder.normalise(x)
            output = output * scale + shift
        if self.decoder.skip is not None:
            output += x @ self.decoder.skip.T
        return output, firings.nnz / len(x)

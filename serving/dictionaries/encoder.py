"""From a layer's vectors to a dictionary's features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from ...common.arrays import Floats, Integers

VALUES_IN_A_TILE = 2**23  # so rows times features never exist at once
SPARE = 8  # times k: how many candidates a row may have before the lesser ones are dropped
NORMALISATIONS = ("none", "layer_norm", "constant_norm_rescale")  # by their names in SAELens


class Cells(NamedTuple):
    """Some entries of a matrix [rows, features]."""

    rows: Integers
    features: Integers
    values: Floats

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Encoder:
    """A feature's input is p = (normalised x - centre) · weights + bias.

    Its value is p where that is above 0 and its `threshold`, and among the `k` largest.
    """

    weights: Floats  # [features, width]
    bias: Floats
    centre: Floats | None = None
    normalisation: str = "none"
    threshold: Floats | None = None
    k: int | None = None
    grouped: bool = False  # in place of the k largest, the largest in each of k equal runs
    magnitude: tuple[Floats, Floats] | None = None  # gated: the value is p * first + second
    linear: bool = False  # the value is p everywhere, whatever its sign

    def normalise(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The normalised rows, and the scale and shift with which SAELens undoes that."""
        scale, shift = np.ones((len(x), 1), np.float32), np.zeros((len(x), 1), np.float32)
        if self.normalisation == "layer_norm":
            scale, shift = x.std(axis=1, ddof=1, keepdims=True), x.mean(axis=1, keepdims=True)
            return (x - shift) / (scale + 1e-5), scale, shift
        if self.normalisation == "constant_norm_rescale":
            lengths = np.linalg.norm(x, axis=1, keepdims=True)
            scale = np.where(lengths > 0, lengths / x.shape[1] ** 0.5, scale)
        return x / scale, scale, shift

    def values(self, x: Floats, features: Integers) -> Floats:
        """[rows, features], densely. A row of `x` that is not finite gives NaN."""
        finite = np.isfinite(x).all(axis=1, keepdims=True)
        x = np.where(finite, x, 0)
        if self.linear:
            values = np.hstack([inputs for _, inputs in self._tiles(x, features)])
        else:
            values = self.firings(x, features).toarray()
        return np.where(finite, values, np.nan)

    def firings(self, x: Floats, features: Integers) -> sparse.csr_array:
        """[rows, features]: the values above 0, for finite rows and increasing features."""
        if self.k is None:
            found = Cells.joined([self._fired(*tile) for tile in self._tiles(x, features)])
        else:
            found = self._group_maxima(x, self.k) if self.grouped else self._top_k(x, self.k)
        cells = found.rows.astype(np.int32), found.features.astype(np.int32)
        matrix = sparse.csr_array((found.values, cells), shape=(len(x), len(self.bias)))
        return matrix if len(features) == len(self.bias) else matrix[:, features]

    def _tiles(
        self, x: Floats, features: Integers, size: int | None = None
    ) -> Iterator[tuple[Integers, Floats]]:
        """A few of the features at a time, with their inputs as [rows, those features]."""
        x = self.normalise(x)[0]
        if self.centre is not None:
            x -= self.centre
        size = size or max(VALUES_IN_A_TILE // len(x), 1)
        for first in range(0, len(features), size):
            some = features[first : first + size]
            inputs = x @ self.weights[some].T
            inputs += self.bias[some]
            yield some, inputs

    def _fired(self, features: Integers, inputs: Floats) -> Cells:
        floor = np.float32(0) if self.threshold is None else self.threshold[features].clip(0)
        rows, fired, values = _above(features, inputs, floor)
        if self.magnitude is not None:
            values = values * self.magnitude[0][fired] + self.magnitude[1][fired]
        return Cells(rows[values > 0], fired[values > 0], values[values > 0])

    def _top_k(self, x: Floats, k: int) -> Cells:
        """Only what beats a row's k-th largest so far is kept, which after one tile is little."""
        found: list[Cells] = []
        floor = np.zeros((len(x), 1), np.float32)
        for features, inputs in self._tiles(x, np.arange(len(self.bias))):
            if not found and len(features) > k:
                kth = np.partition(inputs, -k, axis=1)[:, -k, None]
                floor = np.nextafter(kth, -np.inf).clip(0)
            found.append(_above(features, inputs, floor))
            if sum(len(each.rows) for each in found) > SPARE * k * len(x):
                best, ranks = _largest(Cells.joined(found), k)
                found, last = [best], ranks == k - 1
                floor[best.rows[last], 0] = best.values[last]
        return _largest(Cells.joined(found), k)[0]

    def _group_maxima(self, x: Floats, k: int) -> Cells:
        found = []
        for features, inputs in self._tiles(x, np.arange(len(self.bias)), len(self.bias) // k):
            best = inputs.argmax(axis=1)
            values = inputs[np.arange(len(x)), best]
            rows = np.flatnonzero(values > 0)
            found.append(Cells(rows, features[best[rows]], values[rows]))
        return Cells.joined(found)


def _above(features: Integers, inputs: Floats, floor: Floats | np.float32) -> Cells:
    cells = np.flatnonzero(inputs > floor)
    rows, columns = np.divmod(cells, inputs.shape[1])
    return Cells(rows, features[columns], inputs.ravel()[cells])


def _largest(cells: Cells, k: int) -> tuple[Cells, Integers]:
    """Each row's k largest values, which are positive, and their ranks from 0."""
    # Positive floats are in the order of their bits, so one sort goes by row and by value.
    order = np.argsort((cells.rows << 32) - cells.values.view(np.int32), kind="stable")
    counts = np.bincount(cells.rows)
    ranks = np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts)
    return Cells(*(each[order[ranks < k]] for each in cells)), ranks[ranks < k]

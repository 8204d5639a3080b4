"""Linear probes: ridge regression for numbers, and logistic regression for classes.

The tests check that the results are scikit-learn's. It is not used because it is slower where units
are correlated, as a network's are: on 10,000 synthetic states of 256 such units, its best solver
took 2 times the CPU time for 2 classes, and 8 times for 12. Whitening the states saves those steps.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Integers
from ...common.progress import note

Array = NDArray[Any]  # as targets, integers are classes and floats are numbers

RESOLUTION = 1e-6  # of float32 states: what varies less than this share of its size is rounding
CURVATURE = 0.05  # a typical p(1 - p), which only steers the search
MOST_STEPS = 500
CHUNK = 8192  # rows that are held in float64 at once


@dataclass(frozen=True)
class Probe:
    """A linear map from raw, uncentred states. `classes` has the class of each output."""

    weights: Array  # [units, outputs]
    bias: Array  # [outputs]
    classes: Integers | None

    def outputs(self, states: Array) -> Array:
        return np.asarray(states @ self.weights.astype(states.dtype) + self.bias)

    def predict(self, states: Array) -> Array:
        outputs = self.outputs(states)
        return outputs[:, 0] if self.classes is None else self.classes[outputs.argmax(axis=1)]

    def keeping(self, units: Integers, means: Array) -> "Probe":
        """The same probe, with every unit but `units` fixed at its mean."""
        weights = np.zeros_like(self.weights)
        weights[units] = self.weights[units]
        return replace(self, weights=weights, bias=self.bias + means @ (self.weights - weights))


class Design:
    """Training states [samples, units], prepared once for any targets and subsets of units."""

    def __init__(self, states: Array) -> None:
        self.means = states.mean(axis=0, dtype=float)
        self._centred = states - self.means.astype(states.dtype)
        chunks = (states[i : i + CHUNK] - self.means for i in range(0, len(states), CHUNK))
        self._gram = sum((chunk.T @ chunk for chunk in chunks), np.zeros((states.shape[1],) * 2))
        self.deviations = np.sqrt(np.diag(self._gram) / len(states))

    @cached_property
    def typical_variance(self) -> float:
        """The median unit's variance. A penalty scaled by it does not depend on the scale."""
        varying = self.deviations[self.deviations > RESOLUTION * np.abs(self.means)]
        return float(np.median(varying) ** 2) if len(varying) else 1.0

    def fit(self, targets: Array, penalty: float, units: Integers | None = None) -> Probe:
        """Minimise the summed loss plus penalty * |w|² / 2. The loss of a number is error² / 2."""
        chosen = slice(None) if units is None else units
        states = self._centred[:, chosen]
        spectrum, axes = self._whole if units is None else self._axes(units)
        if targets.dtype.kind == "f":
            classes, bias = None, targets.mean(keepdims=True)
            moments = np.einsum("su,s->u", states, targets - bias, dtype=float)
            found = (axes @ (moments @ axes / (spectrum + penalty)))[:, None]
        else:
            classes, codes = np.unique(targets, return_inverse=True)
            whitening = axes / np.sqrt(CURVATURE * spectrum + penalty)
            found, bias = _logistic(states, codes, penalty, whitening)
        weights = np.zeros((len(self.means), len(bias)))
        weights[chosen] = found
        return Probe(weights, bias - self.means @ weights, classes)

    @cached_property
    def _whole(self) -> tuple[Array, Array]:
        return self._axes(np.arange(len(self.means)))

    def _axes(self, units: Integers) -> tuple[Array, Array]:
        """The directions in which the states vary, and their sums of squares."""
        spectrum, axes = np.linalg.eigh(self._gram[np.ix_(units, units)])
        rounding = RESOLUTION**2 * len(self._centred) * (self.means**2 + self.deviations**2)[units]
        real = spectrum > np.maximum(rounding @ axes**2, 1e-14 * spectrum.max(initial=0))
        return spectrum[real], axes[:, real]


def sigmoid(x: Array) -> Array:
    return np.asarray((1 + np.tanh(x / 2)) / 2)


def score_of(targets: Array, predicted: Array) -> float | None:
    """Accuracy, or Pearson's r: 0 for constant predictions, and None for constant targets."""
    if targets.dtype.kind != "f":
        return float(np.mean(targets == predicted))
    if not np.ptp(targets):
        return None
    return float(np.corrcoef(targets, predicted)[0, 1]) if np.ptp(predicted) else 0.0


def _logistic(states: Array, codes: Integers, penalty: float, basis: Array) -> tuple[Array, Array]:
    """L-BFGS on whitened weights, which takes far fewer steps. Of two classes the first has a
    logit of 0, so that the second has p = sigmoid(w . s + b)."""
    from scipy.optimize import minimize

    counts = np.bincount(codes)
    fixed = int(len(counts) <= 2)
    prior, stride = np.log(counts / counts[0]), 1 / np.sqrt(CURVATURE * len(codes))
    samples = np.arange(len(codes))

    def unpack(flat: Array) -> tuple[Array, Array]:
        free = np.pad(flat.reshape(basis.shape[1] + 1, -1), ((0, 0), (fixed, 0)))
        return basis @ free[:-1], prior + stride * free[-1]

    def objective(flat: Array) -> tuple[float, Array]:
        weights, bias = unpack(flat)
        logits = np.zeros((len(counts), len(codes)), states.dtype)
        logits[fixed:] = (states @ weights[:, fixed:].astype(states.dtype)).T
        logits += bias[:, None].astype(states.dtype)
        logits -= logits.max(axis=0)
        loss = penalty / 2 * np.sum(weights**2) - logits[codes, samples].sum(dtype=float)
        errors = np.exp(logits.clip(-60, out=logits), out=logits)  # subnormal numbers are slow
        totals = errors.sum(axis=0)
        errors /= totals
        errors[codes, samples] -= 1
        slopes = (errors[fixed:] @ states).T + penalty * weights[:, fixed:]
        gradient = np.vstack([basis.T @ slopes, stride * errors[fixed:].sum(axis=1, dtype=float)])
        return loss + np.log(totals).sum(dtype=float), gradient.ravel()

    if len(counts) == 1:
        return np.zeros((len(basis), 1)), prior
    start = np.zeros((basis.shape[1] + 1) * (len(counts) - fixed))
    options = {"maxiter": MOST_STEPS, "ftol": 1e-6, "gtol": 1e-4}
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
    if found.nit >= MOST_STEPS:
        note(f"Warning: a probe had not converged after {MOST_STEPS} steps. Raise --penalty.")
    return unpack(found.x)

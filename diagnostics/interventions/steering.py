"""From a layer's probe to the edit that moves a state towards one value of the feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa

from ...common.arrays import Integers, as_lists
from ...text.suites import PLURAL
from ..probes.regression import Array, Design, sigmoid


class Axis(NamedTuple):
    """What one layer's probe reads of each item, as a single number, and how that is moved."""

    weights: Array  # [items, units]
    bias: Array  # [items]
    direction: Array  # [items, units]
    goals: dict[str, Array]  # for the edits "true" and "wrong": [items]
    squashed: bool = False  # the goals are probabilities

    def read(self, states: Array) -> Array:
        return np.asarray(np.sum(self.weights * states, axis=1) + self.bias)

    def edit(self, goal: str, reading: Array, eta: float) -> Array:
        error = self.goals[goal] - (sigmoid(reading) if self.squashed else reading)
        return np.asarray(eta * error[:, None] * self.direction)


class Steering(Protocol):
    def axis(self, folds: Integers, true: Sequence[str], wrong: Sequence[str]) -> Axis:
        """For items of these folds, with these values of the feature."""


@dataclass(frozen=True)
class Gradient:
    """s + eta (y - p) w, for grammatical number in a recurrent network (Giulianelli et al.)."""

    weights: Array  # [folds, units]
    bias: Array  # [folds]

    @classmethod
    def of(cls, rows: pa.Table) -> Self:
        """From one layer's rows of `intervention_probes`."""
        return cls(np.array(rows["weights"].to_pylist()), np.asarray(rows["bias"]))

    def axis(self, folds: Integers, true: Sequence[str], wrong: Sequence[str]) -> Axis:
        goals = {"true": np.equal(true, PLURAL) * 1.0, "wrong": np.equal(wrong, PLURAL) * 1.0}
        return Axis(self.weights[folds], self.bias[folds], self.weights[folds], goals, True)


@dataclass(frozen=True)
class Setting:
    """Moves a state the way that training states differ between two values, and with an eta of 1
    just so far that the probe reads the goal. It does not depend on the layer's scale."""

    classes: Sequence[str] | None
    weights: Array  # [folds, classes, units]; a number counts as one class
    bias: Array  # [folds, classes]
    patterns: Array  # [folds, classes, units]: a class's mean, or the covariance with a number

    @classmethod
    def of(cls, rows: pa.Table, classes: Sequence[str] | None) -> Self:
        """From one layer's rows of `intervention_features`, in the order of `fit_feature`."""
        shape = -1, len(classes or [None])
        weights, patterns = (np.array(rows[name].to_pylist()) for name in ("weights", "pattern"))
        wide = (*shape, weights.shape[1])
        bias = np.asarray(rows["bias"]).reshape(shape)
        return cls(classes, weights.reshape(wide), bias, patterns.reshape(wide))

    def axis(self, folds: Integers, true: Sequence[str], wrong: Sequence[str]) -> Axis:
        parts, values = (self.weights, self.bias, self.patterns), {"true": true, "wrong": wrong}
        if self.classes is None:
            weights, bias, pattern = (part[folds, 0] for part in parts)
            goals = {name: np.array(each, float) for name, each in values.items()}
        else:
            codes = {name: list(map(self.classes.index, each)) for name, each in values.items()}
            one, other = ([1], [0]) if len(self.classes) == 2 else codes.values()
            weights, bias, pattern = (part[folds, one] - part[folds, other] for part in parts)
            goals = {
                name: np.sum(weights * self.patterns[folds, each], axis=1) + bias
                for name, each in codes.items()
            }
        slope = np.sum(weights * pattern, axis=1, keepdims=True)
        direction = np.divide(pattern, slope, out=np.zeros_like(pattern), where=slope != 0)
        return Axis(weights, bias, direction, goals)


def fit_feature(
    states: Array, values: Array, classes: Sequence[str] | None, penalty: float
) -> pa.Table:
    """A probe as `probe` fits it, with a row for each class. `values` are numbers or indices."""
    design = Design(states)
    probe = design.fit(values, penalty * design.typical_variance)
    if classes is None:
        patterns = [(values - values.mean()) @ (states - design.means) / len(values)]
    else:
        patterns = [
            states[values == code].mean(axis=0, dtype=float) for code in range(len(classes))
        ]
    return pa.table(
        {
            "class": pa.array(classes, pa.string()) if classes else pa.nulls(1, pa.string()),
            "weights": as_lists(probe.weights.T),
            "bias": probe.bias,
            "pattern": as_lists(np.array(patterns)),
        }
    )

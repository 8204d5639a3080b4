"""Generalised contextual decomposition (Jumelet, Zuidema and Hupkes 2019).

Every state is split into beta, which is due to a focus, and gamma, the rest. The method was
published for LSTMs. SRNs and GRUs get the same rules for sums, activations and products.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Integers
from ...serving.graphs.cells import CELLS
from ...serving.network import EMBEDDING, WARM_STATE, LayerWeights, Network
from ..probes.regression import Array, sigmoid

ZERO = np.zeros(1, np.float32)


class Foci(NamedTuple):
    """What enters beta, in each of several decompositions."""

    start: NDArray[np.bool_]  # [foci]: the state before the first token
    tokens: NDArray[np.bool_]  # [foci, length]: the embedding
    biases: NDArray[np.bool_]  # [foci, length]: what the biases give on their own


class Parts(NamedTuple):
    """A value split into parts that sum to it. Each is [foci, units], or broadcasts to that."""

    beta: Array
    gamma: Array
    bias: Array = ZERO

    @property
    def whole(self) -> Array:
        whole: Array = self.beta + self.gamma + self.bias
        return whole

    def plus(self, other: "Parts") -> "Parts":
        return Parts(*map(np.add, self, other))

    def times(self, factor: Array | float) -> "Parts":
        return Parts(*(part * factor for part in self))

    def where(self, in_focus: Array) -> "Parts":
        """The same parts, with beta moved into gamma in the rows that are not `in_focus`."""
        return Parts(self.beta * in_focus, self.gamma + self.beta * ~in_focus)

    def split(self, gates: int) -> list["Parts"]:
        cut = (np.split(part, gates, axis=-1) for part in self)
        return [Parts(*gate) for gate in zip(*cut, strict=True)]


States = dict[str, Parts]


def split_states(network: Network, tokens: Integers, foci: Foci) -> Iterator[States]:
    """For each step of `tokens` [foci, length], the parts of every layer's h and c."""
    weights, letters = network.weights, CELLS[network.cell].states
    states = {
        name: Parts(weights[WARM_STATE][columns], ZERO).where(foci.start[:, None])
        for name, columns in network.columns.items()
    }
    begun = np.logical_or.accumulate(foci.start[:, None] | foci.tokens | foci.biases, axis=1)
    for step in range(tokens.shape[1]):
        below = Parts(weights[EMBEDDING][tokens[:, step]], ZERO).where(foci.tokens[:, [step]])
        for depth, layer in enumerate(network.sizes):
            w, u, w_bias, u_bias = (weights[name] for name in LayerWeights.at(depth))
            names = [f"{layer}.{letter}" for letter in letters]
            before = [states[name] for name in names]
            fed, recalled = _linear(below, w, w_bias), _linear(before[0], u, u_bias)
            after = STEPS[network.cell](fed, recalled, before, foci.biases[:, [step]])
            states = states | {
                name: parts.where(begun[:, [step]])
                for name, parts in zip(names, after, strict=True)
            }
            below = states[names[0]]
        yield states


def shapley(activation: Callable[[Array], Array], parts: Parts) -> Parts:
    """Split activation(sum of parts) into each part's Shapley value. The empty set is worth 0."""
    a, b, c = parts
    alone = [activation(part) for part in parts]
    without = [activation(pair) for pair in (b + c, a + c, a + b)]
    common = (2 * activation(parts.whole) + sum(without) - sum(alone)) / 6
    return Parts(*(common + (own - others) / 2 for own, others in zip(alone, without, strict=True)))


def product(gate: Parts, source: Parts, with_biases: Array) -> Parts:
    whole = gate.whole
    beta = whole * source.beta + (gate.beta + with_biases * gate.bias) * source.bias
    return Parts(beta, whole * source.whole - beta)


def _linear(parts: Parts, weight: Array, bias: Array) -> Parts:
    return Parts(parts.beta @ weight.T, parts.gamma @ weight.T, bias)


def _lstm(fed: Parts, recalled: Parts, before: list[Parts], with_biases: Array) -> list[Parts]:
    i, f, g, o = fed.plus(recalled).split(4)
    written = product(shapley(sigmoid, i), shapley(np.tanh, g), with_biases)
    c = before[1].times(sigmoid(f.whole)).plus(written)
    return [shapley(np.tanh, c).times(sigmoid(o.whole)), c]


def _gru(fed: Parts, recalled: Parts, before: list[Parts], with_biases: Array) -> list[Parts]:
    r, z, _ = fed.plus(recalled).split(3)
    reset = product(shapley(sigmoid, r), recalled.split(3)[2], with_biases)
    n = shapley(np.tanh, fed.split(3)[2].plus(reset))
    written = product(shapley(sigmoid, z.times(-1)), n, with_biases)
    return [before[0].times(sigmoid(z.whole)).plus(written)]


def _srn(
    activation: Callable[[Array], Array],
    fed: Parts,
    recalled: Parts,
    _: list[Parts],
    with_biases: Array,
) -> list[Parts]:
    open_gate = Parts(ZERO, ZERO, ZERO + 1)
    return [product(open_gate, shapley(activation, fed.plus(recalled)), with_biases)]


STEPS: dict[str, Callable[[Parts, Parts, list[Parts], Array], list[Parts]]] = {
    "srn": partial(_srn, np.tanh),
    "relu": partial(_srn, partial(np.maximum, 0)),
    "gru": _gru,
    "lstm": _lstm,
}

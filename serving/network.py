"""A recurrent network as its weights, and where its units lie in a state and in a mask."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

from onnx import numpy_helper

from ..common import UserError
from ..common.arrays import Floats
from .graphs.cells import CELLS
from .model import Model

# The names of the weights are those of `models.recurrent.network.RecurrentNetwork`.
EMBEDDING, UNTIED, BIAS = "embedding.weight", "untied.weight", "bias"
WARM_STATE = "warm_state"  # [width]: where every text starts


class LayerWeights(NamedTuple):
    input: str  # [gates * units, inputs]
    state: str  # [gates * units, units]
    input_bias: str
    state_bias: str

    @classmethod
    def at(cls, depth: int) -> Self:
        kinds = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        return cls(*(f"rnn.{kind}_l{depth}" for kind in kinds))


@dataclass(frozen=True)
class Network:
    cell: str
    weights: dict[str, Floats]

    @classmethod
    def of(cls, model: Model) -> Self:
        if model.cell is None:
            raise UserError(
                f"{model.name} has no gates or states to reach. Give a recurrent network from "
                "`unitgloss train`, or export a language model made of an embedding, torch.nn's "
                "RNN, GRU or LSTM, and one linear layer."
            )
        stored = model.stored_graph().graph.initializer
        named = (each for each in stored if not each.name.startswith("unitgloss."))
        return cls(model.cell, {each.name: numpy_helper.to_array(each) for each in named})

    @property
    def readout(self) -> str:
        return UNTIED if UNTIED in self.weights else EMBEDDING

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The layers, from the lowest, with their numbers of units."""
        sizes: dict[str, int] = {}
        while (name := LayerWeights.at(len(sizes)).state) in self.weights:
            sizes[f"{CELLS[self.cell].name}{len(sizes)}"] = self.weights[name].shape[1]
        return sizes

    @cached_property
    def components(self) -> dict[str, int]:
        """The states and gates, such as lstm0.h and lstm1.f, with their numbers of units."""
        return self._named(CELLS[self.cell].states + CELLS[self.cell].gates)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where each layer's h, and any c, lie in a state."""
        return _side_by_side(self._named(CELLS[self.cell].states))

    @cached_property
    def units(self) -> dict[str, slice]:
        """Where each layer lies in a mask."""
        return _side_by_side(self.sizes)

    @property
    def size(self) -> int:
        """The length of a mask."""
        return sum(self.sizes.values())

    @property
    def width(self) -> int:
        """The length of a state."""
        return self.size * len(CELLS[self.cell].states)

    def _named(self, letters: str) -> dict[str, int]:
        return {f"{layer}.{x}": size for layer, size in self.sizes.items() for x in letters}


def _side_by_side(sizes: dict[str, int]) -> dict[str, slice]:
    edges = pairwise(accumulate(sizes.values(), initial=0))
    return {name: slice(*edge) for name, edge in zip(sizes, edges, strict=True)}

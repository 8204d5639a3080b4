"""How to build a model's PyTorch module, what to give it, and where to read its layers."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self

from .sample import Sample
from .trust import is_trusted
from .weights import Weights

TRANSFORMERS, UNITGLOSS, FACTORY = "transformers", "unitgloss", "factory"

Padding = Literal["none", "plain", "masked"]
"""Whether a batch may be padded on the right: never, as it is, or under an attention mask."""


@dataclass(frozen=True)
class Tap:
    """Where a layer is read: the first tensor that a module takes or returns.

    A transformer's is [batch, length, units], or [batch * length, units] in models such as OPT.
    """

    path: str  # for model.get_submodule
    side: Literal["input", "output"] = "output"
    call: int = 0  # which of the module's calls in one pass. ALBERT calls one block at each depth.


@dataclass(frozen=True)
class Reading:
    """How the tensor at a tap becomes a layer, [batch, positions, units]."""

    tap: Tap
    axes: tuple[int, ...] = (0, 1, 2)  # those of the batch, the positions and the units
    first: int = 0  # the positions before this one belong to special tokens
    relu: bool = False  # the model applies it next, as a function, which takes no hook
    ablatable: bool = False  # the task's outputs depend on it


@dataclass(frozen=True)
class Argument:
    """One argument of the module's `forward`."""

    name: str
    role: str = "ids"  # or "mask", "types", "positions", "lengths" or "target"
    dtype: str = "int64"
    one_hot: tuple[int, ...] | None = None  # its axis and size. Only the highest ids have a row.


@dataclass(frozen=True)
class Twin:
    """The weights are drawn afresh after loading, and batch norms are fitted to `texts`."""

    seed: int
    texts: list[str]


@dataclass(frozen=True)
class Recipe:
    builder: str  # TRANSFORMERS, UNITGLOSS or FACTORY
    weights: Weights
    parameters: int
    arguments: tuple[Argument, ...]
    readings: dict[str, Reading]  # by layer
    factory: str | None = None  # FOLDER/package.module:name, or FOLDER/file.py:name
    network: dict[str, Any] | None = None  # one of ours: its `architecture` and `arguments`
    width: int | None = None  # of a module that takes only one length
    padding: Padding = "none"
    classes: int = 0  # the number of logits
    sample: Sample | None = None
    twin: Twin | None = None
    trusted: bool = True  # whether this user has named the factory. It is never stored.

    def identity(self) -> str:
        """All that decides the activations, and nothing that says where files are."""
        entry = self.to_json() | {"weights": self.weights.identity(), "factory": None}
        if self.builder != FACTORY:  # only a factory's code can change while its weights stay
            del entry["sample"]
        return json.dumps(entry, sort_keys=True)

    def to_json(self) -> dict[str, Any]:
        entry = asdict(self) | {"weights": self.weights.to_json()}
        del entry["trusted"]
        return entry

    @classmethod
    def from_json(cls, entry: dict[str, Any], directory: Path) -> Self:
        """`directory` is the model's."""
        if entry["builder"] not in (TRANSFORMERS, UNITGLOSS, FACTORY):
            raise KeyError(entry["builder"])
        readings = {
            name: Reading(**each | {"tap": Tap(**each["tap"]), "axes": tuple(each["axes"])})
            for name, each in entry["readings"].items()
        }
        parts: dict[str, Any] = {
            "weights": Weights.from_json(entry["weights"], directory),
            "arguments": tuple(Argument(**each) for each in entry["arguments"]),
            "readings": readings,
            "sample": entry["sample"] and Sample(**entry["sample"]),
            "twin": entry["twin"] and Twin(**entry["twin"]),
            "trusted": entry["builder"] != FACTORY or is_trusted(entry["factory"]),
        }
        return cls(**entry | parts)

"""The direct path from a language model's layer to its logits.

It is what the layer adds to the residual stream, read by the final normalisation and the read-out
as if the stream held nothing else. What later blocks make of it is left out.
"""

from collections.abc import Callable
from threading import Lock
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ..common.arrays import Floats, Integers
from ..common.errors import require_extra
from .backend import Backend
from .graphs.parts import GraphParts
from .inference import Inference
from .model import NEXT_WORD, Model
from .network import Network

MOST_LOGITS = 2**24  # at once
CHUNK = 128  # tokens, of which the highest stands for all in a first search

Map = Callable[[Floats], Floats]  # of each row


class Parts(Protocol):
    """Pieces of a model, each of which is None if it cannot be taken out."""

    def writer(self, layer: str) -> Map | None:
        """From a layer's values to the residual stream that holds only them."""

    def read_out(self) -> Map | None:
        """From the last residual stream to the logits."""


class DirectPath:
    def __init__(self, model: Model, parts: Parts) -> None:
        self._size, self._parts = model.tokenizer.size, parts
        self._writers: dict[str, Map | None] = {}
        self._read_out, self._lock = parts.read_out(), Lock()

    def reaches(self, layer: str) -> bool:
        with self._lock:
            if layer not in self._writers:
                self._writers[layer] = self._read_out and self._parts.writer(layer)
        return self._writers[layer] is not None

    def logits(self, layer: str, directions: Floats) -> Floats:
        """[directions, tokens], for `directions` [n, units] in a layer that the path `reaches`.

        A neuron's direction is 1 at its own place. Biases are left out, and each row has a mean of
        0, as adding a constant changes no probability.
        """
        assert self.reaches(layer)
        for part in (self._writers[layer], self._read_out):
            assert part is not None
            found = part(np.pad(np.asarray(directions, np.float32), ((0, 1), (0, 0))))
            directions = found[:-1]
            directions -= found[-1]
        logits = directions[:, : self._size]
        logits -= logits.mean(axis=1, keepdims=True)
        return logits

    def top_tokens(self, layer: str, directions: Floats, k: int) -> tuple[Integers, Floats]:
        """Ids and logits [directions, 2, k]: the highest from the top, and the lowest from the
        bottom."""
        ids, values, step = [], [], max(MOST_LOGITS // self._size, 1)
        for first in range(0, len(directions), step):
            logits = self.logits(layer, directions[first : first + step])
            ends = np.concatenate([_highest(logits, k), _highest(-logits, k)], axis=1)
            ids.append(ends.reshape(len(ends), 2, -1))
            values.append(np.take_along_axis(logits, ends, axis=1).reshape(ids[-1].shape))
        return np.concatenate(ids), np.concatenate(values)


_OPENED: WeakKeyDictionary[Inference, DirectPath] = WeakKeyDictionary()
_OPENING = Lock()


def direct_path(inference: Inference) -> DirectPath:
    """It is computed in this process, from the model's weights, even if Triton runs the model."""
    with _OPENING:
        if inference not in _OPENED:
            model = inference.model
            _OPENED[inference] = DirectPath(model, _parts_of(model, inference.backend))
        return _OPENED[inference]


def _parts_of(model: Model, backend: Backend) -> Parts:
    assert NEXT_WORD in model.task_outputs
    if model.cell is not None:
        return _RecurrentParts(Network.of(model))
    if model.recipe is None:
        return GraphParts(model)
    require_extra("torch", f"Finding the tokens that {model.name}'s units promote")
    from .pytorch.backend import TorchBackend
    from .pytorch.parts import ModuleParts

    return ModuleParts(backend if isinstance(backend, TorchBackend) else TorchBackend(model))


class _RecurrentParts:
    """Only the top layer's h is read out."""

    def __init__(self, network: Network) -> None:
        self._top, self._weights = f"{[*network.sizes][-1]}.h", network.weights[network.readout]

    def writer(self, layer: str) -> Map | None:
        return np.copy if layer == self._top else None

    def read_out(self) -> Map:
        return lambda states: states @ self._weights.T


def _highest(values: Floats, k: int) -> Integers:
    """Each row's k highest columns, in order. They lie in the k chunks with the highest maxima."""
    count, size = values.shape
    maxima = np.maximum.reduceat(values, np.arange(0, size, CHUNK), axis=1)
    chunks = np.sort(np.argsort(-maxima, axis=1, kind="stable")[:, :k], axis=1)
    columns = (chunks[:, :, None] * CHUNK + np.arange(CHUNK)).reshape(count, -1)
    found = np.take_along_axis(values, columns.clip(max=size - 1), axis=1)
    order = np.argsort(np.where(columns < size, -found, np.inf), axis=1, kind="stable")
    return np.take_along_axis(columns, order[:, : min(k, size)], axis=1)

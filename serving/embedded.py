"""The backend in this process: ONNX Runtime."""

import threading
from functools import lru_cache

from ..common import UserError
from ..common.errors import first_line
from ..common.progress import note
from .graphs import Graph
from .graphs.parity import HALF_TOLERANCE, TOLERANCE, error_of
from .graphs.tuner import to_half, tune
from .model import Layer, Model
from .session import RUNTIME_ERRORS, Arrays, Session

SESSIONS = 4  # each has its own weights; work comes sorted by graph, so few are in use at once


def cpu_batch_tokens(model: Model) -> int:
    """Enough to pay for reading the weights, and few enough for a layer to stay in the cache."""
    values_per_token = max(-(-layer.units // layer.stride) for layer in model.layers)
    return min(max(2**19 // values_per_token, 2048), 8192)


class EmbeddedBackend:
    """On a CPU, each core runs a batch of its own, so no core waits for another. On a GPU, one
    large batch runs while the next is copied in."""

    def __init__(self, model: Model, cores: int, device: str = "cpu", fp16: bool = False) -> None:
        self.concurrency = cores if device == "cpu" else 2
        self.batch_tokens = cpu_batch_tokens(model) if device == "cpu" else 262_144
        self._model, self._device, self._fp16 = model, device, fp16
        self._session = lru_cache(SESSIONS)(self._open)
        self._lock = threading.Lock()

    def check(self, layers: tuple[Layer, ...]) -> None:
        if self._device == "cpu":
            return  # `tune` checks each graph on the CPU as it makes it
        graph = Graph(tuple(layer.name for layer in layers))
        error = error_of(lambda inputs: self.run(graph, inputs), self._model, graph)
        message = f"On this GPU, activations are off by up to {error:.1e} of a layer's largest."
        if error > (HALF_TOLERANCE if self._fp16 else TOLERANCE):
            raise UserError(f"{message} Leave out {'--fp16' if self._fp16 else '--device cuda'}.")
        note(message)

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        try:
            with self._lock:
                session = self._session(graph)
            return session(inputs)
        except RUNTIME_ERRORS as error:
            raise UserError(f"{self._model.name} failed: {first_line(error)}") from error

    def close(self) -> None:
        self._session.cache_clear()

    def _open(self, graph: Graph) -> Session:
        tuned, session = tune(self._model, graph, self._device)
        if self._device == "cpu":
            return session
        tuned = to_half(tuned) if self._fp16 else tuned
        return Session(tuned.SerializeToString(), device=self._device)

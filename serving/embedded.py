"""The backend in this process: ONNX Runtime."""

import math
import threading
from contextlib import suppress
from functools import lru_cache, partial

from ..common import UserError
from ..common.errors import first_line
from ..common.progress import note
from .graphs import Graph
from .graphs.packed import Packed
from .graphs.parity import HALF_TOLERANCE, TOLERANCE, error_of
from .graphs.tuner import Inexact, to_half, tune
from .memory import OutOfMemory, cpu_batch_tokens, free_gpu_bytes, gpu_batch_tokens
from .model import Layer, Model
from .session import RUNTIME_ERRORS, Arrays, Session, is_out_of_memory, require_cuda

SESSIONS = 4  # each has its own weights; work comes sorted by graph, so few are in use at once
SMALL_BYTES = 2**24  # on a CPU, a smaller model gets twice as many, and keeps them between stages
# On a CPU, reading a layer's weights for a batch takes about as long as computing this many of its
# positions, unless the model is small enough to stay in the cache.
READING_COST, CACHED_BYTES = 50, 2**20


class EmbeddedBackend:
    """On a CPU, each core runs a batch of its own, so no core waits for another. On a GPU, one
    large batch runs while the next is copied in."""

    def __init__(self, model: Model, cores: int, device: str = "cpu", fp16: bool = False) -> None:
        if device == "cpu":
            self.concurrency, self.batch_tokens = cores, cpu_batch_tokens(model)
        else:
            require_cuda()
            free = free_gpu_bytes() - SESSIONS * len(model.graph_bytes)
            self.concurrency, self.batch_tokens = 2, gpu_batch_tokens(model, free, batches=2)
        self.pads = False
        self._model, self._device, self._fp16 = model, device, fp16
        small = device == "cpu" and len(model.graph_bytes) < SMALL_BYTES
        self._session = lru_cache(2 * SESSIONS if small else SESSIONS)(self._open)
        self._lock = threading.Lock()

    def check(self, layers: tuple[Layer, ...]) -> None:
        if self._device == "cpu":
            return  # `tune` checks each graph on the CPU as it makes it
        names = tuple(layer.name for layer in layers)
        error = error_of(partial(self.run, Graph(names)), self._model, Graph(names))
        if (packed := Packed(names)).spacing(self._model):
            with suppress(Inexact):  # it will not be used
                error = max(error, error_of(partial(self.run, packed), self._model, packed))
        message = f"On this GPU, activations are off by up to {error:.1e} of a layer's largest."
        if error > (HALF_TOLERANCE if self._fp16 else TOLERANCE):
            raise UserError(f"{message} Leave out {'--fp16' if self._fp16 else '--device cuda'}.")
        note(message)

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        try:
            with self._lock:
                session = self._session(graph)
            return session(inputs)
        except (*RUNTIME_ERRORS, RuntimeError, MemoryError) as error:
            name, where = self._model.name, " on the GPU" * (self._device == "cuda")
            if is_out_of_memory(error):
                raise OutOfMemory(f"{name} ran out of memory{where}.") from error
            raise UserError(f"{name} failed{where}: {first_line(error)}") from error

    def packing_gain(self, graph: Packed) -> float:
        if self._device == "cuda":
            return math.inf
        if len(self._model.graph_bytes) < CACHED_BYTES:
            return 0
        return READING_COST * max(x.stride for x in self._model.select_layers(graph.outputs))

    def close(self) -> None:
        self._session.cache_clear()

    def _open(self, graph: Graph) -> Session:
        tuned, session = tune(self._model, graph, self._device)
        if self._device == "cpu":
            return session
        tuned = to_half(tuned) if self._fp16 else tuned
        return Session(tuned.SerializeToString(), device=self._device, tensor_cores=self._fp16)

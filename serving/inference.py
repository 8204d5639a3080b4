"""From texts to their activations, on any backend."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from ..text.batching import equal_length_batches
from ..text.tokenizers import Integers
from .backend import Backend
from .graphs import Graph
from .model import INPUT, Layer, Model


class Inference:
    """A model on a backend. Its callers share one pool, which keeps the backend just busy."""

    def __init__(self, model: Model, backend: Backend) -> None:
        self.model, self.backend = model, backend
        self._pool = ThreadPoolExecutor(backend.concurrency)

    def activations(
        self, texts: Sequence[str], layers: Sequence[Layer], length: int | None = None
    ) -> NDArray[np.float32]:
        """a(u, s) as [texts, units], the layers side by side, for texts cut at `length` tokens."""
        model = self.model
        tokens = model.tokenizer.encode(texts, length or model.max_length)
        graph = Graph(tuple(layer.name for layer in layers))
        result = np.empty((len(texts), sum(layer.units for layer in layers)), np.float32)

        def run(batch: tuple[Integers, Integers]) -> None:
            rows, ids = batch
            outputs = self.backend.run(graph, {INPUT: ids})
            result[rows] = np.concatenate([outputs[name] for name in graph.outputs], axis=1)

        budget, padding = self.backend.batch_tokens, model.tokenizer.padding
        list(self._pool.map(run, equal_length_batches(tokens, budget, model.min_length, padding)))
        return result

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        self.backend.close()

"""From texts to their activations, on any backend."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from ..text.batching import equal_length_batches
from ..text.tokenizers import Integers, Tokens
from .backend import Backend
from .graphs import UNITS, Graph
from .model import INPUT, Layer, Model
from .session import Arrays

Floats = NDArray[np.float32]
Request = tuple[Integers, Graph, Arrays]  # the rows of the result that it fills, and what to run

NARROW_SHARE = 4  # computing single units stops paying at about a quarter of the layer


class Inference:
    """A model on a backend. Its callers share one pool, which keeps the backend just busy."""

    def __init__(self, model: Model, backend: Backend) -> None:
        self.model, self.backend = model, backend
        self._pool = ThreadPoolExecutor(backend.concurrency)

    def activations(self, texts: Sequence[str], layers: Sequence[Layer]) -> Floats:
        """a(u, s) as [texts, units], with the layers side by side."""
        tokens = self.model.tokenizer.encode(texts, self.model.max_length)
        graph = Graph(tuple(layer.name for layer in layers))
        requests = ((rows, graph, {INPUT: ids}) for rows, ids in self._batches(tokens))
        return self._run(requests, len(texts), layers)

    def wanted_activations(
        self,
        texts: Sequence[str],
        layers: Sequence[Layer],
        wanted: tuple[Integers, Integers, Integers],
        length: int | None = None,
    ) -> Floats:
        """a(u, s) for each (text, depth, unit) that is `wanted`, with texts cut at `length` tokens.

        A text runs only to the deepest layer that wants it, and for only the wanted units of that.
        """
        text, depth, unit = wanted
        tokens = self.model.tokenizer.encode(texts, length or self.model.max_length)
        sizes = [layer.units for layer in layers]
        deepest = np.zeros(len(texts), np.int64)
        np.maximum.at(deepest, text, depth)
        in_last = np.zeros((len(texts), max(sizes)), bool)
        last = depth == deepest[text]
        in_last[text[last], unit[last]] = True
        # Rounded up to a power of 4, so that many texts share a shape.
        widths = 4 ** np.ceil(np.log2(in_last.sum(axis=1).clip(2)) / 2).astype(np.int64)

        def requests() -> Iterator[Request]:
            for end, width in np.unique(np.stack([deepest, widths], axis=1), axis=0).tolist():
                group = np.flatnonzero((deepest == end) & (widths == width))
                names = tuple(layer.name for layer in layers[: end + 1])
                graph = Graph(names, narrow=width * NARROW_SHARE <= sizes[end])
                for batch, ids in self._batches(tokens.take(group)):
                    rows, inputs = group[batch], {INPUT: ids}
                    if graph.narrow:  # the wanted units, and then any others to fill the width
                        order = np.argsort(~in_last[rows, : sizes[end]], axis=1, kind="stable")
                        inputs[UNITS] = np.ascontiguousarray(order[:, :width])
                    yield rows, graph, inputs

        return self._run(requests(), len(texts), layers)[text, np.cumsum([0, *sizes])[depth] + unit]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self.backend.close()

    def _batches(self, tokens: Tokens) -> Iterator[tuple[Integers, Integers]]:
        shortest, padding = self.model.min_length, self.model.tokenizer.padding
        return equal_length_batches(tokens, self.backend.batch_tokens, shortest, padding)

    def _run(self, requests: Iterator[Request], texts: int, layers: Sequence[Layer]) -> Floats:
        """[texts, units]. What no request computes is NaN."""
        edges = np.cumsum([0, *(layer.units for layer in layers)])
        result = np.full((texts, edges[-1]), np.nan, np.float32)

        def run(request: Request) -> None:
            rows, graph, inputs = request
            outputs = self.backend.run(graph, inputs)
            for depth, name in enumerate(graph.outputs):
                if graph.narrow and name == graph.outputs[-1]:
                    result[rows[:, None], edges[depth] + inputs[UNITS]] = outputs[name]
                else:
                    result[rows, edges[depth] : edges[depth + 1]] = outputs[name]

        list(self._pool.map(run, requests))
        return result

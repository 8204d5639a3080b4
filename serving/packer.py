"""Computing activations with texts packed, where the model allows it and the backend gains."""

import math
import threading
from concurrent.futures import Executor

import numpy as np

from ..common.arrays import Floats
from ..common.progress import note
from ..text.tokenizers import Tokens
from .backend import Backend
from .graphs.packed import Packed
from .graphs.tuner import Inexact
from .halver import Halver
from .model import Model
from .packing import NO_SPACING, Pack, Spacing, originals, packed_batches, worth_packing


class Packer:
    def __init__(self, model: Model, backend: Backend, halver: Halver, pool: Executor) -> None:
        self._model, self._backend, self._halver, self._pool = model, backend, halver, pool
        self._spacings: dict[Packed, Spacing | None] = {}
        self._lock = threading.Lock()

    def packs_all(self, graph: Packed) -> bool:
        """Whether the backend needs fixed shapes, and the model can have them."""
        return math.isinf(self._backend.packing_gain(graph)) and self._spacing(graph) is not None

    def fill(self, result: Floats, tokens: Tokens, graph: Packed) -> None:
        """Write into `result` [texts, units] the rows of those texts that it pays to pack."""
        gain, budget = self._backend.packing_gain(graph), self._backend.batch_tokens
        shortest, padding = self._model.min_length, self._model.tokenizer.padding
        lengths = tokens.lengths.clip(shortest)
        # First as if texts needed no gaps, which saves reading the graph.
        if not len(worth_packing(lengths, NO_SPACING, gain, budget)):
            return
        if (spacing := self._spacing(graph)) is None:
            return
        # Equal texts run once, and so tie exactly. Rounding differs from place to place in a row.
        wanted, original = worth_packing(lengths, spacing, gain, budget), originals(tokens)
        chosen = np.unique(original[wanted])

        def run(pack: Pack) -> None:
            for rows, outputs in self._halver.parts(graph, pack.inputs):
                texts = pack.texts[rows]
                slots = np.nonzero(texts >= 0)
                means = [outputs[name][slots] for name in graph.outputs]
                result[chosen[texts[slots]]] = np.concatenate(means, axis=1)

        fixed = math.isinf(gain)
        packs = packed_batches(tokens.take(chosen), spacing, budget, shortest, padding, fixed)
        try:
            list(self._pool.map(run, packs))
        except Inexact:
            note(f"Packing texts would change {self._model.name}'s activations, so it is not used.")
            self._spacings[graph] = None
        result[wanted] = result[original[wanted]]

    def _spacing(self, graph: Packed) -> Spacing | None:
        with self._lock:
            if graph not in self._spacings:
                self._spacings[graph] = graph.spacing(self._model)
            return self._spacings[graph]

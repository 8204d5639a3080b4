"""From texts to their activations, on any backend."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats, Integers
from ..common.threads import cores
from ..text.batches import equal_length_batches, padded_batches, periods_of, split_batches
from ..text.tokenizers import Tokens
from .backend import Backend, BackendOptions
from .graphs import CYCLE, FILL, KEEP, LENGTHS, UNITS, Graph, positions_of
from .graphs.ablation import first_columns
from .graphs.packed import Packed
from .graphs.positions import peak_of
from .halver import Halver
from .model import INPUT, LOGITS, LOSS, TARGET, Layer, Model
from .packer import Packer
from .session import Arrays

Request = tuple[Integers, Graph, Arrays]  # the rows of the result that it fills, and what to run
Texts = Sequence[str] | Tokens

NARROW_SHARE = 4  # computing single units stops paying at about a quarter of the layer
MOST_VALUES = 2**26  # by position, in the outputs of one batch
LONGEST_TARGET = 2  # times the longest source


class Ablation(NamedTuple):
    """Text `text[i]` has unit `unit[i]` of `layers[depth[i]]` set to `value[i]` throughout."""

    layers: Sequence[Layer]
    text: Integers
    depth: Integers
    unit: Integers
    value: Floats


class Inference:
    """A model on a backend. Callers share one pool, with as many threads as the backend can use."""

    def __init__(self, model: Model, backend: Backend) -> None:
        self.model, self.backend = model, backend
        self.pool = ThreadPoolExecutor(backend.concurrency)
        self._takes_cycle = cache(lambda graph: graph.takes_cycle(model))
        self._halver = Halver(backend)
        self._packer = Packer(model, backend, self._halver, self.pool)

    def run(self, graph: Graph, inputs: Arrays) -> Arrays:
        """The graph's outputs for one batch, which is split if it does not fit in memory."""
        parts = [outputs for _, outputs in self._halver.parts(graph, inputs)]
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def activations(self, texts: Texts, layers: Sequence[Layer]) -> Floats:
        """Each unit's activation on each text, as [texts, units], with the layers side by side."""
        tokens = self.encode(texts)
        graph = Graph(tuple(layer.name for layer in layers))
        result = _unknown(tokens, layers)
        if layers[0].pool == "mean":
            self._packer.fill(result, tokens, Packed(graph.outputs))
        elif self.model.recipe is not None:
            graph = Graph(tuple(map(peak_of, graph.outputs)))
        else:

            def peaks(rows: Integers, outputs: list[Floats]) -> None:
                result[rows] = np.concatenate([each.max(axis=1) for each in outputs], axis=1)

            self.visit_positions(tokens, layers, peaks)
            return result
        # Those that were not packed, or whose row had a text that overflowed and made them all NaN.
        rest = np.flatnonzero(~np.isfinite(result).all(axis=1))
        batches = self._inputs(tokens.take(rest), graph)
        self._fill(result, ((rest[rows], graph, inputs) for rows, inputs in batches), layers)
        return result

    def wanted_activations(
        self,
        texts: Texts,
        layers: Sequence[Layer],
        wanted: tuple[Integers, Integers, Integers],
    ) -> Floats:
        """The activation for each (text, depth, unit) that is `wanted`.

        A text runs only to the deepest layer that wants it, and for only the wanted units of that.
        """
        text, depth, unit = wanted
        tokens = self.encode(texts)
        count = len(tokens.lengths)
        sizes = [layer.units for layer in layers]
        deepest = np.zeros(count, np.int64)
        np.maximum.at(deepest, text, depth)
        result, edges = _unknown(tokens, layers), np.cumsum([0, *sizes])
        packed = Packed(tuple(layer.name for layer in layers))
        # A narrow graph gives only means, and would need many shapes.
        if layers[0].pool == "max" or self._packer.packs_all(packed):
            for end in np.unique(deepest).tolist():
                group = np.flatnonzero(deepest == end)
                found = self.activations(tokens.take(group), layers[: end + 1])
                result[group, : edges[end + 1]] = found
            return result[text, edges[depth] + unit]

        in_last = np.zeros((count, max(sizes)), bool)
        last = depth == deepest[text]
        in_last[text[last], unit[last]] = True
        # Rounded up to a power of 4, so that many texts share a shape.
        widths = 4 ** np.ceil(np.log2(in_last.sum(axis=1).clip(2)) / 2).astype(np.int64)
        if self.model.recipe is not None:  # a module computes whole layers
            widths[:] = max(sizes)

        def requests() -> Iterator[Request]:
            for end, width in np.unique(np.stack([deepest, widths], axis=1), axis=0).tolist():
                group = np.flatnonzero((deepest == end) & (widths == width))
                names = tuple(layer.name for layer in layers[: end + 1])
                graph = Graph(names, narrow=width * NARROW_SHARE <= sizes[end])
                for batch, inputs in self._inputs(tokens.take(group), graph):
                    rows = group[batch]
                    if graph.narrow:  # the wanted units, and then any others to fill the width
                        order = np.argsort(~in_last[rows, : sizes[end]], axis=1, kind="stable")
                        inputs[UNITS] = np.ascontiguousarray(order[:, :width])
                    yield rows, graph, inputs

        self._fill(result, requests(), layers)
        return result[text, edges[depth] + unit]

    def positions(self, text: str, layer: Layer) -> Floats:
        """The layer's activations along a text that has tokens, as [positions, units]."""
        [(_, ids)] = self._batches(self.encode([text]))
        output = positions_of(layer.name)
        return np.asarray(self.run(Graph((output,)), {INPUT: ids})[output][0])

    def visit_positions(
        self, texts: Texts, layers: Sequence[Layer], visit: Callable[[Integers, list[Floats]], None]
    ) -> None:
        """Give `visit` each batch's rows, and each layer as [batch, positions, units].

        Several threads call it at once. All of the batches would not fit in memory.
        """
        graph = Graph(tuple(positions_of(layer.name) for layer in layers))

        def run(batch: tuple[Integers, Arrays]) -> None:
            rows, inputs = batch
            outputs = self.run(graph, inputs)
            if LENGTHS not in inputs:
                visit(rows, [outputs[name] for name in graph.outputs])
                return
            for length in np.unique(inputs[LENGTHS]):
                alike = inputs[LENGTHS] == length
                visit(rows[alike], [outputs[name][alike, :length] for name in graph.outputs])

        per_token = sum(-(-layer.units // layer.stride) for layer in layers)
        budget = min(self.backend.batch_tokens, MOST_VALUES // per_token)
        list(self.pool.map(run, self._inputs(self.encode(texts), graph, budget)))

    def predict(
        self, texts: Texts, targets: Sequence[str] | None = None, ablation: Ablation | None = None
    ) -> Floats:
        """A classifier's logits [texts, classes]; or a translator's loss [texts] for `targets`."""
        tokens = self.encode(texts)
        output = LOGITS if targets is None else LOSS
        graph = Graph((output,), ablating=ablation is not None)

        def run(batch: tuple[Integers, Arrays]) -> tuple[Integers, Floats]:
            rows, inputs = batch
            masks = {} if ablation is None else self._masks(rows, ablation)
            return rows, self.run(graph, inputs | masks)[output]

        batches: Iterator[tuple[Integers, Arrays]]
        if targets is None:
            batches = ((rows, {INPUT: ids}) for rows, ids in self._batches(tokens, LOGITS))
        else:
            batches = self._pairs(tokens, targets)
        parts = list(self.pool.map(run, batches))
        shape = parts[0][1].shape[1:] if parts else ()
        result = np.full((len(tokens.lengths), *shape), np.nan, np.float32)
        for rows, values in parts:
            result[rows] = values
        return result

    def encode(self, texts: Texts, length: int | None = None) -> Tokens:
        if isinstance(texts, Tokens):
            return texts
        return self.model.tokenizer.encode(texts, length or self.model.max_length)

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)
        self.backend.close()

    def _batches(self, tokens: Tokens, *task: str) -> Iterator[tuple[Integers, Integers]]:
        shortest, padding = self.model.min_length_for(task), self.model.tokenizer.padding
        return equal_length_batches(tokens, self.backend.batch_tokens, shortest, padding)

    def _inputs(
        self, tokens: Tokens, graph: Graph, budget: int | None = None
    ) -> Iterator[tuple[Integers, Arrays]]:
        """Batches for a graph of layers. They are padded if the backend can take that, and have
        one period if the graph can skip cycles."""
        budget = self.backend.batch_tokens if budget is None else budget
        shortest, padding = self.model.min_length, self.model.tokenizer.padding
        if self.backend.pads:
            for rows, ids, lengths in padded_batches(tokens, budget, shortest, padding):
                yield rows, {INPUT: ids, LENGTHS: lengths}
            return
        if not self._takes_cycle(graph):
            for rows, ids in equal_length_batches(tokens, budget, shortest, padding):
                yield rows, {INPUT: ids}
            return
        for rows, ids in equal_length_batches(tokens, sys.maxsize, shortest, padding):
            periods = periods_of(ids)
            for period in np.unique(periods):
                alike = np.flatnonzero(periods == period)
                for batch in split_batches(alike, ids.shape[1], budget):
                    yield rows[batch], {INPUT: ids[batch], CYCLE: ids[batch, :period]}

    def _pairs(self, tokens: Tokens, targets: Sequence[str]) -> Iterator[tuple[Integers, Arrays]]:
        """Batches in which the targets too have one length. An empty target is left out."""
        assert self.model.target_tokenizer is not None
        wanted = self.model.target_tokenizer.encode(targets, LONGEST_TARGET * self.model.max_length)
        for group, target in equal_length_batches(wanted, self.backend.batch_tokens):
            if not wanted.lengths[group[0]]:
                continue
            for batch, ids in self._batches(tokens.take(group), LOSS):
                yield group[batch], {INPUT: ids, TARGET: target[batch]}

    def _masks(self, rows: Integers, ablation: Ablation) -> Arrays:
        columns = first_columns(self.model)
        starts = np.array([columns[layer.name] for layer in ablation.layers])
        here = np.isin(ablation.text, rows)
        cells = (
            np.searchsorted(rows, ablation.text[here]),
            starts[ablation.depth[here]] + ablation.unit[here],
        )
        keep = np.ones((len(rows), sum(layer.units for layer in self.model.layers)), np.float32)
        fill = np.zeros_like(keep)
        keep[cells], fill[cells] = 0, ablation.value[here]
        return {KEEP: keep, FILL: fill}

    def _fill(self, result: Floats, requests: Iterator[Request], layers: Sequence[Layer]) -> None:
        """Run the requests, and write their outputs into `result` [texts, units]."""
        edges = np.cumsum([0, *(layer.units for layer in layers)])

        def run(request: Request) -> None:
            rows, graph, inputs = request
            outputs = self.run(graph, inputs)
            for depth, name in enumerate(graph.outputs):
                if graph.narrow and name == graph.outputs[-1]:
                    result[rows[:, None], edges[depth] + inputs[UNITS]] = outputs[name]
                else:
                    result[rows, edges[depth] : edges[depth + 1]] = outputs[name]

        list(self.pool.map(run, requests))


def _unknown(tokens: Tokens, layers: Sequence[Layer]) -> Floats:
    """[texts, units], all NaN."""
    return np.full((len(tokens.lengths), sum(layer.units for layer in layers)), np.nan, np.float32)


@contextmanager
def open_inference(
    model: Model, layers: tuple[Layer, ...], options: BackendOptions
) -> Iterator[Inference]:
    """On a backend that has been checked for these layers."""
    with closing(Inference(model, options.open(model, cores()))) as inference:
        inference.backend.check(layers)
        yield inference

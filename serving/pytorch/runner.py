"""Answering a request for a derived graph with a PyTorch module."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from ...common import UserError
from ..graphs import FILL, KEEP, STRENGTH, Graph, positions_of
from ..graphs.ablation import first_columns
from ..graphs.next_words import NO_WORD, WORD_LOGITS, WORD_SCORES, WORDS
from ..graphs.positions import peak_of
from ..model import INPUT, LOGITS, LOSS, NEXT_WORD, Layer, Model
from ..session import Arrays
from .batch import Batch
from .fusion import fused
from .heads import class_scores
from .recipe import TRANSFORMERS, Reading, Tap
from .taps import Visit, call_with, reals, tapped

MOST_LOGITS = 2**26  # of a language model, in one pass


class Runner:
    """Its results are float32 tensors on the module's device. One thread may use it at a time."""

    def __init__(self, model: Model, module: nn.Module, dtype: torch.dtype = torch.float32) -> None:
        assert model.recipe is not None
        self.model, self.module, self._recipe, self.dtype = model, module, model.recipe, dtype
        self.device = next(module.parameters(), torch.empty(0)).device

    @torch.inference_mode()
    def run(self, graph: Graph, inputs: Arrays, compiled: bool = False) -> dict[str, Tensor]:
        """A narrow graph gives all of its last layer's units, for the caller to select from.

        `compiled` applies only to a graph of layers that does not ablate.
        """
        results: dict[str, Tensor] = {}
        if set(graph.outputs) & {NEXT_WORD, *WORD_SCORES}:
            results |= self._score_words(graph, inputs)
        if results.keys() < set(graph.outputs):
            results |= self._run_layers(graph, inputs, compiled and not graph.ablating)
        if missing := [name for name in graph.outputs if name not in results]:
            raise UserError(f"{self.model.name} did not compute {missing[0]} for some text.")
        return {name: results[name] for name in graph.outputs}

    def batch(self, inputs: Arrays) -> Batch:
        return Batch(self.model, inputs, self.device, self.dtype)

    @torch.inference_mode()
    def visit(self, batch: Batch, visits: Sequence[tuple[Tap, Visit]]) -> None:
        """Run the module only as far as the last of these taps."""
        with tapped(self.module, visits, stop=True):
            self.forward(batch)

    def forward(self, batch: Batch) -> Any:
        return call_with(self.module, batch.arguments())

    def unflattened(self, batch: Batch, tensor: Tensor) -> Tensor:
        """Some transformers put a batch's texts end to end."""
        flat = tensor.dim() == 2 and len(tensor) == batch.size * batch.width
        if flat and self._recipe.builder == TRANSFORMERS:
            return tensor.view(batch.size, batch.width, -1)
        return tensor

    def _run_layers(self, graph: Graph, inputs: Arrays, compiled: bool) -> dict[str, Tensor]:
        batch, results = self.batch(inputs), dict[str, Tensor]()
        counts = cache(lambda: batch.send(batch.lengths[:, None]))
        mask = cache(lambda: torch.arange(batch.length, device=self.device) < counts())

        def read(layer: Layer, tensor: Tensor) -> None:
            values = self._positions(batch, layer, tensor)
            if layer.name in graph.outputs:
                results[layer.name] = (
                    _masked_sum(values, mask()) / counts()
                    if batch.ragged
                    else values.mean(1, dtype=torch.float32)
                )
            if (name := peak_of(layer.name)) in graph.outputs:
                own = values.where(mask()[..., None], -torch.inf) if batch.ragged else values
                results[name] = own.amax(1).float()
            if (name := positions_of(layer.name)) in graph.outputs:
                results[name] = values.to(
                    torch.float32, copy=True, memory_format=torch.contiguous_format
                )

        visits: list[tuple[Tap, Visit]] = [
            (self._recipe.readings[layer.name].tap, partial(read, layer))
            for layer in self.model.layers
            if {layer.name, peak_of(layer.name), positions_of(layer.name)} & set(graph.outputs)
        ]
        with self._ablating(batch, inputs) if graph.ablating else nullcontext():
            if not {LOGITS, LOSS} & set(graph.outputs):
                with (
                    fused(self.module, {tap.path for tap, _ in visits})
                    if compiled
                    else nullcontext()
                ):
                    self.visit(batch, visits)
                return results
            with tapped(self.module, visits, stop=False):
                if LOSS in graph.outputs:
                    results[LOSS] = self.forward(batch).float()
                else:
                    results[LOGITS] = class_scores(partial(self.forward, batch)).float()
        return results

    def _positions(self, batch: Batch, layer: Layer, tensor: Tensor) -> Tensor:
        """[batch, positions, units], with only the positions that are centred on the text."""
        reading = self._recipe.readings[layer.name]
        values = _arranged(self.unflattened(batch, tensor), reading)
        values = values.relu() if reading.relu else values
        if values.dim() > 3:
            values = values.flatten(0, -4).mean(0)
        if not batch.framed:
            return values
        count = max(-((layer.offset - batch.length) // layer.stride), 1)
        return values[:, reading.first : reading.first + count]

    @contextmanager
    def _ablating(self, batch: Batch, inputs: Arrays) -> Iterator[None]:
        """In place, so that everything that reads a layer sees the change."""

        def ablate(reading: Reading, keep: Tensor, fill: Tensor, tensor: Tensor) -> None:
            values = _arranged(self.unflattened(batch, tensor), reading)
            keep, fill = keep[:, None], fill[:, None]
            if STRENGTH in inputs:
                share = batch.send(inputs[STRENGTH])[..., None]
                keep, fill = (keep - 1) * share + 1, fill * share
            values.mul_(keep).add_(fill)

        def ablate_last_state(keep: Tensor, fill: Tensor, rnn: nn.RNNBase, *call: Any) -> None:
            """A recurrent layer returns its last state again, and many heads read only that."""
            directions = 1 + rnn.bidirectional
            state = reals(call[-1])[1][-directions:].transpose(0, 1)
            state.mul_(keep.view(state.shape)).add_(fill.view(state.shape))

        columns, visits = first_columns(self.model), list[tuple[Tap, Visit]]()
        with ExitStack() as hooks:
            for layer in self.model.layers:
                own = slice(columns[layer.name], columns[layer.name] + layer.units)
                if (inputs[KEEP][:, own] == 1).all() and not inputs[FILL][:, own].any():
                    continue
                masks = batch.send(inputs[KEEP][:, own]), batch.send(inputs[FILL][:, own])
                reading = self._recipe.readings[layer.name]
                visits.append((reading.tap, partial(ablate, reading, *masks)))
                if isinstance(part := self.module.get_submodule(reading.tap.path), nn.RNNBase):
                    hooks.enter_context(
                        part.register_forward_hook(partial(ablate_last_state, *masks))
                    )
            with tapped(self.module, visits, stop=False):
                yield

    def _score_words(self, graph: Graph, inputs: Arrays) -> dict[str, Tensor]:
        """From the model's own logits, a few texts at a time, as a vocabulary is large."""
        outputs, (count, length) = graph.outputs, inputs[INPUT].shape
        step = max(MOST_LOGITS // (max(length, 1) * self.model.tokenizer.size), 1)
        parts = []
        for first in range(0, count, step):
            some = {name: values[first : first + step] for name, values in inputs.items()}
            batch = self.batch(some)
            with self._ablating(batch, some) if graph.ablating else nullcontext():
                logits = self.forward(batch).logits.float()
            logits = logits[:, : batch.width - len(self.model.tokenizer.suffix)]
            part = {NEXT_WORD: logits[:, -1].clone()}
            for name in set(WORD_SCORES) & set(outputs):
                words = batch.send(some[WORDS])
                scores = logits.gather(2, words.clamp(min=0))
                if name != WORD_LOGITS:
                    scores -= logits.logsumexp(2, keepdim=True)
                part[name] = scores.masked_fill(words == NO_WORD, 0)
            parts.append({name: part[name] for name in part.keys() & set(outputs)})
        return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _arranged(tensor: Tensor, reading: Reading) -> Tensor:
    """A view as [..., batch, positions, units]."""
    return tensor.movedim(reading.axes, (-3, -2, -1))


def _masked_sum(values: Tensor, mask: Tensor) -> Tensor:
    """Over the positions, in float32. As a matrix product, it reads the values only once."""
    weights = mask[:, None].to(values.dtype)
    if values.is_cuda and values.dtype != torch.float32:
        return torch.bmm(weights, values, out_dtype=torch.float32)[:, 0]
    return torch.bmm(weights.float(), values.float())[:, 0]

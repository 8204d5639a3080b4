"""A run's model, open for questions whose answers are not stored."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..common import UserError
from ..common.files import PathLike
from ..common.threads import cores, map_ahead
from ..serving.backend import BackendOptions
from ..serving.graphs import Graph, positions_of
from ..serving.inference import Floats, Inference
from ..serving.model import INPUT, Layer
from ..serving.per_position import character_spans
from ..text.batching import equal_length_batches
from ..text.corpus import Preprocess, Row, first_rows
from ..text.tokenizers import Integers
from .running import model_of
from .tasks import replicas_of, replication_for

__all__ = ["Floats", "Integers", "LiveModel", "Preprocess", "clean", "open_live"]


@dataclass(frozen=True)
class LiveModel:
    inference: Inference
    layers: tuple[Layer, ...]  # the run's
    settings: dict[str, str]

    def seen(self, text: str) -> str:
        """As much of the text as the model reads."""
        tokens = self.inference.encode([text])
        if not tokens.lengths[0]:
            raise UserError("That text gives the model no token.")
        return text[: tokens.seen[0]]

    def activations(self, text: str) -> Floats:
        """Every unit's, with the layers side by side."""
        return np.asarray(self.inference.activations([text], self.layers)[0])

    def doa(self, concept: str) -> Floats:
        """Every unit's activation on the concept, replicated as the run's candidates were."""
        model, times = self.inference.model, int(self.settings.get("repeats", 0))
        replication = replication_for(model, int(self.settings["mean_length"]), times)
        tokens = replicas_of(self.inference, [model.tokenizer.fold(concept)], replication)
        return np.asarray(self.inference.activations(tokens, self.layers)[0])

    def along(
        self, texts: Sequence[str], wanted: tuple[Integers, Integers, Integers]
    ) -> list[Floats]:
        """For each (text, depth, unit), the unit's activation under each character of the text.

        A text runs once, however many units want it.
        """
        text, depth, unit = wanted
        model, backend = self.inference.model, self.inference.backend
        graph = Graph(tuple(positions_of(layer.name) for layer in self.layers))
        order = np.argsort(text, kind="stable")
        entries = np.split(order, np.searchsorted(text[order], np.arange(1, len(texts))))
        found: dict[int, Floats] = {}

        def run(batch: tuple[Integers, Integers]) -> None:
            outputs = backend.run(graph, {INPUT: batch[1]})
            for row, index in enumerate(batch[0].tolist()):
                tokens = model.tokenizer.spans(texts[index], model.max_length)
                for each in set(depth[entries[index]].tolist()):
                    here = entries[index][depth[entries[index]] == each]
                    values = outputs[graph.outputs[each]][row].T[unit[here]]
                    spans = character_spans(self.layers[each], tokens, values.shape[1])
                    spread = _under_characters(values, spans, len(texts[index]))
                    found.update(zip(here.tolist(), spread, strict=True))

        batches = equal_length_batches(
            self.inference.encode(texts),
            backend.batch_tokens,
            model.min_length,
            model.tokenizer.padding,
        )
        list(map_ahead(run, batches, backend.concurrency))
        return [found[entry] for entry in range(len(text))]


@contextmanager
def open_live(
    file: Path, settings: dict[str, str], model: PathLike | None = None, **backend: Any
) -> Iterator[LiveModel]:
    """`model` is needed only if it has moved. `backend` takes `device` and the `triton` options."""
    options = BackendOptions.from_flags(**backend)
    loaded = model_of(file, settings, model)
    layers = loaded.select_layers(settings["layers"])
    with closing(Inference(loaded, options.open(loaded, cores()))) as inference:
        inference.backend.check(layers)
        yield LiveModel(inference, layers, settings)


def clean(text: str, preprocess: Preprocess | None) -> str:
    """The text as a corpus would hold it."""
    [row] = first_rows([Row(text, None, None, "The text", 1)], None, preprocess)
    return row.text


def _under_characters(values: Floats, spans: Integers, length: int) -> Floats:
    """From [units, positions] to [units, characters].

    A character under several positions takes the value furthest from 0, and one under none takes 0.
    """
    characters = np.arange(length)
    first = np.searchsorted(spans[:, 1], characters, side="right")
    end = np.searchsorted(spans[:, 0], characters, side="right")
    result = np.zeros((len(values), length), np.float32)
    for step in range((end - first).max(initial=0)):
        under = np.flatnonzero(first + step < end)
        new, old = values[:, first[under] + step], result[:, under]
        result[:, under] = np.where(np.isfinite(new) & (abs(new) > abs(old)), new, old)
    return result

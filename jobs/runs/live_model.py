"""A run's model, open for questions whose answers are not stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...common.arrays import Floats, Integers
from ...common.files import PathLike
from ...common.user_code import Preprocess
from ...concepts.matcher import Matcher
from ...serving.backend import BackendOptions
from ...serving.inference import Inference, open_inference
from ...serving.model import Layer, analysed_columns
from ...serving.per_position import character_spans
from ...text.corpus import clean_text
from ...text.tokenizers.unknown import unknown_warning
from ..tasks import Replication, replicas_of, replication_for
from .finished import layers_of, model_of


@dataclass(frozen=True)
class LiveModel:
    inference: Inference
    layers: tuple[Layer, ...]  # the run's
    settings: dict[str, str]

    def read(self, typed: str, preprocess: Preprocess | None = None) -> tuple[str, str]:
        """The text as a corpus would hold it, and as much of that as the model reads."""
        text = clean_text(typed, preprocess)
        return text, self.inference.model.seen(text)

    def warnings(self, text: str, seen: str, noun: str = "text") -> list[str]:
        """What a reader should know of a text, of which the model is given only `seen`."""
        cut = f"The {noun} is cut: the model reads only its first {len(seen):,} characters."
        unknown = unknown_warning(self.inference.model.unknown_share(seen), noun)
        return [each for each in (cut * (seen != text), unknown) if each]

    def activations(self, text: str) -> Floats:
        """Every unit's, with the layers side by side."""
        return self.inference.activations([text], self.layers)[0, analysed_columns(self.layers)]

    def doa(self, concept: str) -> Floats:
        """Every unit's activation on the concept, replicated as the run's candidates were."""
        folded = self.inference.model.tokenizer.fold(concept)
        tokens = replicas_of(self.inference, [folded], self._replication)
        return self.inference.activations(tokens, self.layers)[0, analysed_columns(self.layers)]

    def replicated_part(self, concept: str) -> str:
        """As much of a concept as fits into a replicated text."""
        tokens = self.inference.model.tokenizer.encode([concept], self._replication[0])
        return concept[: tokens.seen[0]]

    def matcher(self, concept: str, kind: str) -> Matcher:
        tokenizer = self.inference.model.tokenizer
        return Matcher([tokenizer.fold(concept)], [kind], tokenizer)

    def along(
        self, texts: Sequence[str], wanted: tuple[Integers, Integers, Integers]
    ) -> list[Floats]:
        """For each (text, depth, unit), the unit's activation under each character of the text.

        A text runs once, however many units want it.
        """
        text, depth, unit = wanted
        model = self.inference.model
        order = np.argsort(text, kind="stable")
        entries = np.split(order, np.searchsorted(text[order], np.arange(1, len(texts))))
        found: dict[int, Floats] = {}

        def visit(rows: Integers, outputs: list[Floats]) -> None:
            for row, index in enumerate(rows.tolist()):
                tokens = model.tokenizer.spans(texts[index], model.max_length)
                for each in set(depth[entries[index]].tolist()):
                    here = entries[index][depth[entries[index]] == each]
                    values = outputs[each][row].T[unit[here]]
                    spans = character_spans(self.layers[each], tokens, values.shape[1])
                    spread = _under_characters(values, spans, len(texts[index]))
                    found.update(zip(here.tolist(), spread, strict=True))

        self.inference.visit_positions(texts, self.layers, visit)
        return [found[entry] for entry in range(len(text))]

    @property
    def _replication(self) -> Replication:
        length, times = int(self.settings["mean_length"]), int(self.settings.get("repeats", 0))
        return replication_for(self.inference.model, length, times)


@contextmanager
def open_live(
    file: Path, settings: dict[str, str], model: PathLike | None = None, **backend: Any
) -> Iterator[LiveModel]:
    """`model` is needed only if it has moved. `backend` takes `device` and the `triton` options."""
    options = BackendOptions.from_flags(**backend)
    loaded = model_of(file, settings, model)
    layers = layers_of(loaded, settings)
    with open_inference(loaded, layers, options) as inference:
        yield LiveModel(inference, layers, settings)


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

"""Running a causal transformer, with units silenced and vectors added to its layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..common.arrays import Floats, Integers
from .graphs import FILL, KEEP, STRENGTH, Graph, positions_of
from .graphs.ablation import first_columns
from .graphs.next_words import NO_WORD, WORD_LOG_PROBABILITIES, WORD_LOGITS, WORDS
from .inference import Inference
from .model import INPUT
from .session import Arrays

MOST_LOGITS = 2**25  # in a batch
MOST_MASKED = 2**24  # values of KEEP, in a batch


@dataclass(frozen=True)
class Change:
    """What is done to each text of a batch.

    Attributes:
        silenced: For each text, the units that become 0, as columns of KEEP.
        added: By layer, a vector [batch, units] that is added to it.
        strength: [batch, length]: the share of both that is applied at each token. By default, all.
    """

    silenced: Sequence[Integers] = ()
    added: Mapping[str, Floats] = field(default_factory=dict)
    strength: Floats | None = None


class Causal:
    """Its tokens include those that precede every text: the tokenizer's own, or a start token.

    Texts may be padded on the right with any token, which cannot affect the earlier ones.
    """

    def __init__(self, inference: Inference) -> None:
        self._inference, self._model = inference, inference.model
        self.first_columns = first_columns(self._model)
        self._size = sum(layer.units for layer in self._model.layers)

    def run(
        self,
        tokens: Integers,
        words: Integers,
        change: Change | None = None,
        *,
        layers: Sequence[str] = (),
        normalise: bool = True,
    ) -> tuple[Floats, dict[str, Floats]]:
        """Read `tokens` [batch, length], and score `words` [batch, length, k] after each.

        Returns their log-probabilities, or their logits unless `normalise`; and each of the
        `layers` as [batch, length, units], which is 0 at the tokenizer's own tokens.
        """
        model, (batch, length) = self._model, tokens.shape
        score = WORD_LOG_PROBABILITIES if normalise else WORD_LOGITS
        graph = Graph((*map(positions_of, layers), score), ablating=change is not None)
        framed = len(model.tokenizer.prefix)  # the graph adds these itself
        missing = max(framed + model.min_head_length - length, 0)
        tokens = np.pad(tokens, ((0, 0), (0, missing)))[:, framed:]
        words = np.pad(words, ((0, 0), (0, missing), (0, 0)), "edge")

        budget = min(self._inference.backend.batch_tokens, MOST_LOGITS // model.tokenizer.size)
        step = max(min(budget // length, MOST_MASKED // self._size if change else batch), 1)
        parts = []
        for first in range(0, batch, step):
            rows = slice(first, first + step)
            inputs = {INPUT: np.ascontiguousarray(tokens[rows]), WORDS: words[rows]}
            if change is not None:
                inputs |= self._masks(change, rows, words[rows].shape[:2])
            parts.append(self._inference.run(graph, inputs))

        def joined(output: str, before: int = 0) -> Floats:
            values = np.concatenate([part[output] for part in parts])
            return np.pad(values, ((0, 0), (before, 0), (0, 0)))[:, :length]

        return joined(score), {name: joined(positions_of(name), framed) for name in layers}

    def run_texts(
        self, ids: Integers, words: Integers, change: Change, layers: Sequence[str] = ()
    ) -> tuple[Floats, dict[str, Floats]]:
        """As `run`, but every array has only the texts' own tokens. Those before stay intact."""
        start = [*self._model.tokenizer.prefix, *self._model.start_tokens]
        before = (0, 0), (len(start), 0)
        strength = np.ones(ids.shape, np.float32) if change.strength is None else change.strength
        scores, found = self.run(
            np.insert(ids, [0] * len(start), start, axis=1),
            np.pad(words, (*before, (0, 0)), constant_values=NO_WORD),
            replace(change, strength=np.pad(strength, before)),
            layers=layers,
        )
        return scores[:, len(start) :], {name: x[:, len(start) :] for name, x in found.items()}

    def _masks(self, change: Change, rows: slice, shape: Sequence[int]) -> Arrays:
        batch, length = shape
        keep, fill = (np.full((batch, self._size), value, np.float32) for value in (1, 0))
        for mask, columns in zip(keep, change.silenced[rows], strict=False):
            mask[columns] = 0
        for layer, vectors in change.added.items():
            fill[:, self.first_columns[layer] :][:, : vectors.shape[1]] = vectors[rows]
        strength = np.ones((batch, length + len(self._model.tokenizer.suffix)), np.float32)
        if change.strength is not None:
            strength[:, : change.strength.shape[1]] = change.strength[rows]
        return {KEEP: keep, FILL: fill, STRENGTH: strength}

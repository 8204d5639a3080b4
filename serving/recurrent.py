"""Running a recurrent network from any state, with units silenced and states edited."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common import UserError
from ..common.arrays import Floats, Integers
from .graphs import positions_of
from .graphs.next_words import WORD_LOG_PROBABILITIES, WORD_LOGITS, WORDS
from .graphs.recurrence import BELOW, EDITS, LAST_STATE, MASK, STATE
from .graphs.steps import Stepping
from .inference import Inference
from .model import INPUT, NEXT_WORD
from .network import WARM_STATE, Network
from .session import Arrays

FEWEST_STEPS = 8  # that a batch is counted as having, so that one step's gates stay in the cache
MOST_LOGITS = 2**24  # in a batch


class Steps(NamedTuple):
    state: Floats  # [batch, width], after the last token
    components: dict[str, Floats]  # each [batch, length, units]
    scores: Floats  # [batch, length, k]; k is 0 if no words were given


class Recurrent:
    """A state holds each layer's h and c side by side, at `columns`. A mask has them at `units`."""

    def __init__(self, inference: Inference) -> None:
        self._inference, self._model = inference, inference.model
        self.network = network = Network.of(inference.model)
        self.layers, self.columns, self.units = tuple(network.sizes), network.columns, network.units
        self.width, self.size = network.width, network.size

    def warm(self, mask: Floats | None = None) -> Floats:
        """The state in which a text starts: [1, width], or one for each row of `mask`."""
        start = self._model.origin.get("start")
        if mask is None or not start:
            warm = self.network.weights[WARM_STATE]
            return np.tile(warm, (1 if mask is None else len(mask), 1))
        zeros = np.zeros((1, self.width), np.float32)
        return self.run(np.tile(start, (len(mask), 1)), state=zeros, mask=mask).state

    def run(
        self,
        tokens: Integers,
        *,
        state: Floats | None = None,
        mask: Floats | None = None,
        edits: Floats | None = None,
        components: Sequence[str] = (),
        words: Integers | None = None,
        normalise: bool = False,
        first_layer: int = 0,
        below: Floats | None = None,
    ) -> Steps:
        """Read `tokens` [batch, length], from `state` [batch or 1, width].

        After each step, `edits` [batch, length, width] are added to h and c, which `mask`
        [batch or 1, size] then multiplies. The layer above and the read-out see the result.
        `words` [batch, length, k] get their logits after each token, or their log-probabilities
        if `normalise`. Only the layers from `first_layer` run, on the h that is `below` it.
        """
        batch, length = tokens.shape
        given = {
            STATE: self.warm(mask) if state is None else state,
            MASK: np.ones((1, self.size)) if mask is None else mask,
            BELOW: below,
            EDITS: edits,
        }
        inputs: Arrays = {
            name: np.broadcast_to(np.asarray(value, np.float32), (batch, *value.shape[1:]))
            for name, value in given.items()
            if value is not None
        }
        if not first_layer:
            inputs[INPUT] = np.asarray(tokens, np.int64)
        outputs = [LAST_STATE, *map(positions_of, components)]
        budget = self._inference.backend.batch_tokens
        if words is not None:
            if NEXT_WORD not in self._model.task_outputs:
                raise UserError(f"{self._model.name} is not a language model.")
            inputs[WORDS] = np.asarray(words, np.int64)
            outputs.append(WORD_LOG_PROBABILITIES if normalise else WORD_LOGITS)
            if normalise:
                budget = min(budget, MOST_LOGITS // self._model.tokenizer.size)

        graph = Stepping(tuple(outputs), edited=edits is not None, first_layer=first_layer)
        found = self._in_parts(graph, inputs, max(budget // max(length, FEWEST_STEPS), 1))
        return Steps(
            found[LAST_STATE],
            {name: found[positions_of(name)] for name in components},
            np.zeros((batch, length, 0), np.float32) if words is None else found[outputs[-1]],
        )

    def _in_parts(self, graph: Stepping, inputs: Arrays, rows: int) -> Arrays:
        def run(start: int) -> Arrays:
            part = {
                name: np.ascontiguousarray(x[start : start + rows]) for name, x in inputs.items()
            }
            return self._inference.run(graph, part)

        parts = list(self._inference.pool.map(run, range(0, len(inputs[STATE]), rows)))
        return {name: np.concatenate([part[name] for part in parts]) for name in graph.outputs}

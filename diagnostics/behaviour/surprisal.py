"""The surprisal of a tree's nodes, in a recurrent or a transformer language model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Integers
from ...serving.causal import MOST_LOGITS, Causal
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...serving.model import Model
from ...serving.recurrent import Recurrent
from .prefixes import PrefixTree

Bits = NDArray[np.float64]


class Batch(NamedTuple):
    tokens: Integers  # [rows, length]
    words: Integers  # [rows, length, k]: those to score after each token
    nodes: Integers  # that are scored here
    cells: tuple[Integers, Integers, Integers]  # where each of them is in `words`


def start_of(model: Model) -> list[int]:
    """The tokens put before every sentence: a warm-up, or a marker such as <|endoftext|>."""
    framing = () if model.cell else model.tokenizer.prefix  # a recurrent graph adds none
    return list(framing or model.origin.get("start") or ())


def bits(log_probabilities: Floats) -> Bits:
    return log_probabilities.astype(np.float64) / -np.log(2)


class Reader:
    """Scores sequences that begin with `start`.

    For a recurrent model, the rest of the warm-up is already in its initial state.
    """

    def __init__(self, inference: Inference) -> None:
        self._inference, self.start = inference, start_of(inference.model)
        self._recurrent = Recurrent(inference) if inference.model.cell else None
        if self._recurrent is not None:
            self._state = np.zeros((1, self._recurrent.width), np.float32)
            if len(self.start) > 1:
                warm_up, self.start = np.array([self.start[:-1]]), self.start[-1:]
                self._state = self._recurrent.run(warm_up, state=self._state).state

    def surprisals(self, tree: PrefixTree, wanted: Integers) -> Bits:
        """The surprisal of each node, or 0 if it is not `wanted`."""
        result = np.zeros(len(tree))
        for batch in self.batches(tree, wanted):
            scores = self.log_probabilities(batch.tokens, batch.words)
            result[batch.nodes] = bits(scores[batch.cells])
        return result

    def batches(self, tree: PrefixTree, wanted: Integers) -> Iterator[Batch]:
        """What a model must read to score the `wanted` nodes.

        A sequence that is a prefix of another is not read separately, and the softmax after each
        distinct prefix is computed once.
        """
        ends = np.setdiff1d(tree.read, tree.parent[tree.read])
        ends = ends[np.argsort(-tree.depth[ends], kind="stable")]
        paths, reader = tree.paths(ends), np.zeros(len(tree), np.int64)
        reader[paths] = np.arange(len(ends))[:, None]
        rows, positions = reader[tree.parent[wanted]], tree.depth[wanted] - 2
        ranks = tree.ranks(wanted)
        for batch in self._cut(tree.depth[ends]):
            tokens = tree.token[paths[batch, : tree.depth[ends[batch.start]]]]
            here = (batch.start <= rows) & (rows < batch.stop)
            cells = rows[here] - batch.start, positions[here], ranks[here]
            words = np.full((*tokens.shape, ranks[here].max(initial=0) + 1), NO_WORD)
            words[cells] = tree.token[wanted[here]]
            yield Batch(tokens, words, wanted[here], cells)

    def _cut(self, lengths: Integers) -> Iterator[slice]:
        """Cut descending `lengths` into batches. Right padding cannot affect a causal model."""
        most = MOST_LOGITS // self._inference.model.tokenizer.size
        budget, first = min(self._inference.backend.batch_tokens, most), 0
        while first < len(lengths):
            yield slice(first, first := first + max(budget // int(lengths[first]), 1))

    def log_probabilities(self, tokens: Integers, words: Integers) -> Floats:
        if self._recurrent is None:
            return Causal(self._inference).run(tokens, words)[0]
        return self._recurrent.run(tokens, state=self._state, words=words, normalise=True).scores

"""Editing a recurrent network's state once, and reading on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...common.arrays import Integers, as_lists
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...serving.recurrent import Recurrent, Steps
from ...text.suites import PLURAL
from ...text.tokenizers import Tokens
from ..behaviour.surprisal import bits
from ..probes.regression import Array, sigmoid
from ..sequences.recorder import token_spans
from ..sequences.verbs import choice_of

Probes = Mapping[str, tuple[Array, Array]]  # by state: weights [folds, units] and biases [folds]
Edits = dict[str, Array]  # by state: [items, units]


@dataclass(frozen=True)
class Sentences:
    """A batch of sentences, padded on the right, where padding cannot affect earlier steps."""

    net: Recurrent
    tokens: Integers  # [items, length]
    at: Integers  # the token after which each item's state is edited
    probes: Probes  # with a row for each item

    def run(self, edits: Edits, words: Integers | None = None) -> Steps:
        """Run the network with `edits` added. Without `words` to score, stop at the edits."""
        tokens = self.tokens[:, : self.at.max() + 1] if words is None else self.tokens
        added = np.zeros((*tokens.shape, self.net.width), np.float32)
        for name, edit in edits.items():
            added[np.arange(len(tokens)), self.at, self.net.columns[name]] = edit
        return self.net.run(
            tokens, edits=added, components=tuple(self.probes), words=words, normalise=True
        )

    def logits(self, steps: Steps) -> Edits:
        """What each state's probe reads at the edit: [items]."""
        rows = np.arange(len(self.at))
        return {
            name: np.sum(weights * steps.components[name][rows, self.at], axis=1) + bias
            for name, (weights, bias) in self.probes.items()
        }

    def towards(self, labels: Array, eta: float, intact: Edits) -> tuple[Edits, Edits]:
        """The edits s <- s + eta (y - p) w, and each probe's logit just before its edit.

        Layers are edited from the lowest up, since an edit affects the layer above in the same
        step.
        """
        edits, before, logits = Edits(), Edits(), intact
        for layer in self.net.layers:
            names = [name for name in self.probes if name.startswith(f"{layer}.")]
            if names and edits:
                logits = self.logits(self.run(edits))
            for name in names:
                plural = sigmoid(logits[name])
                edits[name] = eta * (labels - plural)[:, None] * self.probes[name][0]
                before[name] = logits[name]
        return edits, before


def edit_and_score(
    inference: Inference,
    shard: pa.Table,
    *,
    probes: Probes,
    etas: Sequence[float],
    step: int,
    seed: int,
) -> pa.Table:
    """Score each item under each edit. Items with an unknown verb, or too few steps, get no row."""
    model = inference.model
    sentences, forms = shard["words"].to_pylist(), choice_of(model, shard).forms
    spans = [token_spans(model, words)[:-1] for words in sentences]
    positions, verbs = np.asarray(shard["anchor"]) + step, np.asarray(shard["verb"])
    usable = [
        row
        for row, position in enumerate(positions)
        if forms[row, 0] >= 0 and 0 <= position < verbs[row] and spans[row][position, 1] >= 0
    ]
    if not usable:
        return shard.select(["item_id"]).slice(0, 0)
    shard, spans, rows = shard.take(usable), [spans[row] for row in usable], np.arange(len(usable))
    at = np.array([span[p, 1] for span, p in zip(spans, positions[usable], strict=True)])
    choosing = np.array([span[v, 0] - 1 for span, v in zip(spans, verbs[usable], strict=True)])
    tokens = _filled(inference.encode([" ".join(sentences[row]) for row in usable]))
    words = np.full((*tokens.shape, 2), NO_WORD)
    words[:, :-1, 0], words[rows, choosing, 1] = tokens[:, 1:], forms[usable, 1]

    folds = np.asarray(shard["fold"])
    own = {name: (weights[folds], bias[folds]) for name, (weights, bias) in probes.items()}
    batch = Sentences(Recurrent(inference), tokens.clip(0), at, own)
    parts = []
    for edit, eta, edits, before in _edits(batch, shard, etas, seed):
        steps = batch.run(edits, words)
        surprisals, after = bits(steps.scores), batch.logits(steps)
        columns = {
            "item_id": shard["item_id"],
            "edit": pa.repeat(edit, len(rows)),
            "eta": pa.repeat(float(eta), len(rows)),
            "position": positions[usable],
            "margin": surprisals[rows, choosing, 1] - surprisals[rows, choosing, 0],
            "surprisals": _by_word(surprisals[:, :, 0], spans),
            "layers": pa.repeat(pa.scalar(list(own)), len(rows)),
            "logits_before": as_lists(np.column_stack([before[name] for name in own])),
            "logits_after": as_lists(np.column_stack([after[name] for name in own])),
        }
        parts.append(pa.table(columns))
    return pa.concat_tables(parts)


def _edits(
    batch: Sentences, shard: pa.Table, etas: Sequence[float], seed: int
) -> Iterator[tuple[str, float, Edits, Edits]]:
    """Each edit's name and eta, what it adds, and the logits before it."""
    intact = batch.logits(batch.run({}))
    labels = (np.asarray(shard["number"]) == PLURAL).astype(float)
    seeds = ([seed, item] for item in shard["item_id"].to_pylist())
    noise = np.stack([np.random.default_rng(each).normal(size=batch.net.width) for each in seeds])
    yield "none", 0, {}, intact
    for eta in etas:
        true, before = batch.towards(labels, eta, intact)
        yield "true", eta, true, before
        yield "wrong", eta, *batch.towards(1 - labels, eta, intact)
        random = {name: noise[:, batch.net.columns[name]] for name in true}
        as_long = {name: x * _length(true[name]) / _length(x) for name, x in random.items()}
        yield "random", eta, as_long, intact


def _length(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=1, keepdims=True))


def _filled(tokens: Tokens) -> Integers:
    """The texts as one array [texts, longest], padded with NO_WORD."""
    filled = np.full((len(tokens.lengths), tokens.lengths.max()), NO_WORD)
    filled[np.arange(filled.shape[1]) < tokens.lengths[:, None]] = tokens.ids
    return filled


def _by_word(surprisals: Array, spans: Sequence[Integers]) -> pa.Array:
    """Sum the tokens' surprisals over each word. A text's first word gets NULL.

    `surprisals[i, t]` is that of token t + 1.
    """
    sizes = [len(span) for span in spans]
    texts, (first, last) = np.arange(len(spans)).repeat(sizes), np.concatenate(spans).T
    sums = np.pad(np.cumsum(surprisals, axis=1, dtype=float), ((0, 0), (1, 0)))
    values = pa.array(
        sums[texts, last] - sums[texts, first - 1], mask=(first == 0) | (last < first)
    )
    return pa.LargeListArray.from_arrays(np.cumsum([0, *sizes]), values)

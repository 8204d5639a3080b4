"""Editing a model's state once, and reading on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ...common.arrays import Floats, Integers, as_lists
from ...serving.graphs.next_words import NO_WORD
from ...serving.inference import Inference
from ...text.tokenizers import Tokens
from ..behaviour.surprisal import bits
from ..probes.regression import Array
from ..sequences.recorder import token_spans
from ..sequences.verbs import choice_of
from .editors import Editor, Edits, editor_for
from .steering import Axis, Steering

Logits = dict[str, Array]  # by layer: what its probe reads of each item


@dataclass(frozen=True)
class Sentences:
    """A batch of sentences, and the probes that read them."""

    editor: Editor
    tokens: Integers  # [items, length]
    at: Integers  # the token after which each item's state is edited
    axes: Mapping[str, Axis]  # by layer

    def run(self, edits: Edits, words: Integers | None = None) -> tuple[Logits, Floats]:
        """The logits after the `edits`, and the words' scores. Without words, it stops there."""
        tokens = self.tokens[:, : self.at.max() + 1] if words is None else self.tokens
        states, scores = self.editor.run(tokens, self.at, edits, words)
        return {name: axis.read(states[name]) for name, axis in self.axes.items()}, scores

    def towards(self, goal: str, eta: float, intact: Logits) -> tuple[Edits, Logits]:
        """The edits, and each probe's logit just before its edit.

        Layers are edited from the lowest up, since an edit affects the layer above in the same
        step.
        """
        edits, before, logits = Edits(), Logits(), intact
        for names in self.editor.depths:
            if names and edits:
                logits, _ = self.run(edits)
            for name in names:
                edits[name] = self.axes[name].edit(goal, logits[name], eta)
                before[name] = logits[name]
        return edits, before


def edit_and_score(
    inference: Inference,
    shard: pa.Table,
    *,
    steering: Mapping[str, Steering],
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
    words = np.full((*tokens[:, 1:].shape, 2), NO_WORD)
    words[:, :, 0], words[rows, choosing, 1] = tokens[:, 1:], forms[usable, 1]

    values = [shard[name].to_pylist() for name in ("true_value", "wrong_value")]
    own = {name: each.axis(np.asarray(shard["fold"]), *values) for name, each in steering.items()}
    batch = Sentences(editor_for(inference, list(own)), tokens[:, :-1].clip(0), at, own)
    parts = []
    for edit, eta, edits, before in _edits(batch, shard, etas, seed):
        after, scores = batch.run(edits, words)
        surprisals = bits(scores)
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
) -> Iterator[tuple[str, float, Edits, Logits]]:
    """Each edit's name and eta, what it adds, and the logits before it."""
    intact, _ = batch.run({})
    seeds = ([seed, item] for item in shard["item_id"].to_pylist())
    noise = [batch.editor.noise(np.random.default_rng(each)) for each in seeds]
    yield "none", 0, {}, intact
    for eta in etas:
        (true, before_true), (wrong, before_wrong) = (
            batch.towards(goal, eta, intact) for goal in ("true", "wrong")
        )
        random = {}
        for name, axis in batch.axes.items():
            length = _length(true[name])
            if not axis.squashed:  # its true edit is short where the state is typical
                length = np.maximum(length, _length(wrong[name]))
            vectors = np.stack([each[name] for each in noise])
            random[name] = vectors * length / _length(vectors)
        yield "true", eta, true, before_true
        yield "wrong", eta, wrong, before_wrong
        yield "random", eta, random, intact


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

"""Running the model on texts in which a concept is occluded."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa

from ...common.arrays import finite_or_null
from ...concepts.matcher import Matcher
from ...serving.inference import Inference
from ...serving.model import Layer, Model
from ...text.tokenizers import Tokens
from ..predictions import outcomes
from ..tasks import wanted_activations


def occlude(model: Model, shard: pa.Table, by_tokens: bool = False) -> Tokens:
    """Each row's text, with the unknown token for every token that overlaps the row's concept.

    `by_tokens` is the rule by which the run found a subword model's concepts: see `Matcher`.
    """
    tokenizer = model.tokenizer
    assert tokenizer.unknown is not None
    rows = shard.select(["text", "seen", "concept", "kind"]).to_pylist()
    tokens = tokenizer.encode([row["text"] for row in rows], model.max_length)
    ids, starts, done = tokens.ids.copy(), tokens.starts, 0
    for (text, seen), group in groupby(rows, itemgetter("text", "seen")):
        concepts, kinds = zip(*map(itemgetter("concept", "kind"), group), strict=True)
        matcher = Matcher(concepts, kinds, tokenizer if by_tokens else None)
        found = matcher.locate(text[:seen], tokenizer.fold)
        concept, start, end = np.array(found, np.int64).reshape(-1, 3).T
        token_start, token_end = tokenizer.spans(text, model.max_length).T
        match, token = np.nonzero((token_start < end[:, None]) & (start[:, None] < token_end))
        ids[starts[done + concept[match]] + token] = tokenizer.unknown
        done += len(concepts)
    return replace(tokens, ids=ids)


def activations(
    inference: Inference, shard: pa.Table, *, layers: Sequence[Layer], by_tokens: bool
) -> pa.Table:
    return wanted_activations(inference, occlude(inference.model, shard, by_tokens), shard, layers)


def losses(inference: Inference, shard: pa.Table, *, by_tokens: bool) -> pa.Table:
    loss, _ = outcomes(inference, occlude(inference.model, shard, by_tokens), shard)
    return shard.select(["concept_id", "text_id"]).append_column("loss", finite_or_null(loss))

"""What is done to a shard. Arrow in and Arrow out: the same here and on Ray."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.reductions import reduce
from ..analysis.shard_files import ShardFiles
from ..common import UserError
from ..common.arrays import finite_or_null
from ..common.progress import note
from ..common.threads import cores
from ..concepts.candidates import find_candidates
from ..concepts.matcher import Matcher
from ..concepts.morphemes import FEW_WORD_TYPES, load_morphemes, train_morphemes
from ..concepts.parsers import load_parser
from ..concepts.replication import repeat, replicate
from ..serving.inference import Inference, Texts
from ..serving.model import Layer, Model, analysed_columns
from ..text.tokenizers import Tokens

Task = Callable[[Inference, pa.Table], pa.Table]
"""A pure function from a shard to its rows. The sweep's are of several tables, by name."""

Replication = tuple[int, int]
"""The length at which a replicated text is cut, and its number of copies, or 0 to fill that."""

SWEEP_SHARD = 512  # texts. It is part of the stored format: see `_activations` in schema.sql.
ACTIVATIONS_PER_CORE = 2**25  # in the shards that are in hand
SWEEP_PIECE = 240  # units, whose rows for a shard fill one of DuckDB's row groups


Function = TypeVar("Function", bound=Callable[..., pa.Table])


def cpu_only(task: Function) -> Function:
    """Marks a task that may use the tokenizer but never runs the model. On Ray it holds no GPU."""
    vars(task)["cpu_only"] = True
    return task


def is_cpu_only(task: Task) -> bool:
    return is_cpu_only(task.func) if isinstance(task, partial) else hasattr(task, "cpu_only")


def replication_for(model: Model, mean_length: int, repeats: int) -> Replication:
    return (model.max_length if repeats else mean_length), repeats


def replicas_of(inference: Inference, concepts: Sequence[str], replication: Replication) -> Tokens:
    texts = repeat(concepts, inference.model.tokenizer, *replication)
    return inference.encode(texts, replication[0])


def sweeps_at_once(layers: Sequence[Layer]) -> int:
    """How many shards a process may have in hand. One of 130,000 units takes half a gigabyte."""
    shard = SWEEP_SHARD * sum(layer.units for layer in layers)
    return max(ACTIVATIONS_PER_CORE * cores() // shard, 2)


def sweep(
    inference: Inference, shard: pa.Table, *, layers: Sequence[Layer], top_k: int
) -> dict[str, pa.Table]:
    """Every unit's sums and extremes over the texts, and its activation on each that is `kept`.

    The rows come in pieces that are transposed and reduced inside the cache, and that DuckDB writes
    on several threads. The pieces share their other columns, which would be most of their memory.
    """
    activations = inference.activations(shard["text"].to_pylist(), layers)
    kept = shard["kept"].to_numpy()
    positions = shard["position"].to_numpy()[kept]
    pieces, keys = [], dict[bytes, list[pa.Array]]()
    by_layer = np.split(activations, np.cumsum([layer.units for layer in layers[:-1]]), axis=1)
    for depth, (layer, values) in enumerate(zip(layers, by_layer, strict=True)):
        analysed = np.asarray(layer.analysed, np.int32)
        depths = pa.array(np.full(SWEEP_PIECE * len(shard), depth, np.int16))
        for units in np.split(analysed, range(SWEEP_PIECE, len(analysed), SWEEP_PIECE)):
            if (key := units.tobytes()) not in keys:
                cells = positions + SWEEP_SHARD * units[:, None]
                keys[key] = [pa.array(units.repeat(len(positions))), pa.array(cells.ravel())]
            piece = np.ascontiguousarray(values[:, units].T)
            column = finite_or_null(piece.compress(kept, axis=1).ravel())
            columns = [depths[: len(column)], *keys[key], column]
            rows = pa.record_batch(columns, ["depth", "unit", "cell", "activation"])
            names = pa.table({"depth": depths[: len(units)], "unit": units})
            pieces.append({"_activations": rows, **reduce(names, shard, piece, top_k)})
    return {name: pa.Table.from_batches(piece[name] for piece in pieces) for name in pieces[0]}


def units_table(layers: Sequence[Layer]) -> pa.Table:
    """The `depth` and `unit` of each unit that is analysed."""
    depths = np.arange(len(layers), dtype=np.int16).repeat([len(x.analysed) for x in layers])
    units = np.concatenate([np.asarray(x.analysed, np.int32) for x in layers])
    return pa.table({"depth": depths, "unit": units})


def means(inference: Inference, shard: pa.Table, *, layers: Sequence[Layer]) -> pa.Table:
    """Each unit's mean over the positions of a text, and then over the texts."""
    layers = [replace(layer, pool="mean") for layer in layers]
    found = inference.activations(shard["text"].to_pylist(), layers)[:, analysed_columns(layers)]
    mean = np.ma.masked_invalid(found).mean(axis=0).filled(0)
    return units_table(layers).append_column("mean", pa.array(mean))


def sweep_to_file(
    inference: Inference, shard: pa.Table, *, layers: Sequence[Layer], top_k: int, files: ShardFiles
) -> dict[str, pa.Table]:
    """The one task that sees a path: it writes its activations itself, and names their file."""
    if not files.reachable():
        raise UserError(
            f"{files.folder} is not the driver's. --shards needs a disk that all share."
        )
    tables = sweep(inference, shard, layers=layers, top_k=top_k)
    name = files.write(shard["position"][0].as_py() // SWEEP_SHARD, tables.pop("_activations"))
    return tables | {"_shard_files": pa.table({"name": [name]})}


@cpu_only
def morphemes(_: Inference, shard: pa.Table) -> pa.Table:
    """Morfessor's segmentations of the corpus's words."""
    [corpus] = shard.to_pylist()
    if (types := len(corpus["words"])) < FEW_WORD_TYPES:
        note(f"Warning: with only {types:,} distinct words, Morfessor will split too much.")
    counts = dict(zip(corpus["words"], corpus["counts"], strict=True))
    return pa.table({"segmentations": [train_morphemes(counts)]})


@cpu_only
def parse(
    inference: Inference,
    shard: pa.Table,
    *,
    parser: str,
    segmentations: str | None,
    replication: Replication,
) -> pa.Table:
    """Each text's candidates, with a hash of their replicated texts."""
    tokenizer = inference.model.tokenizer
    texts = shard["text"].to_pylist()
    found = find_candidates(
        texts, load_parser(parser), load_morphemes(segmentations), tokenizer.fold
    )
    concepts = [concept for candidates in found for concept in candidates]
    distinct = list(set(concepts))
    hashes = {
        concept: blake2b(replica.encode(), digest_size=16).digest()
        for concept, replica in zip(
            distinct, replicate(distinct, tokenizer, *replication), strict=True
        )
        if replica
    }
    rows = pa.table(
        {
            "text_id": shard["text_id"].to_numpy().repeat([len(each) for each in found]),
            "concept": pa.array(concepts, pa.string()),
            "kind": pa.array([kind for each in found for kind in each.values()], pa.string()),
            "replica": pa.array(map(hashes.get, concepts), pa.binary()),
        }
    )
    return rows.drop_null()  # what gives the model no token is no candidate


def concept_activations(
    inference: Inference,
    shard: pa.Table,
    *,
    layers: Sequence[Layer],
    replication: Replication | None,
) -> pa.Table:
    """The wanted units' activations on each concept: replicated, or alone."""
    texts = shard["concept"].to_pylist()
    if replication is None:
        return wanted_activations(inference, texts, shard, layers)
    return wanted_activations(inference, replicas_of(inference, texts, replication), shard, layers)


def text_activations(inference: Inference, shard: pa.Table, *, layers: Sequence[Layer]) -> pa.Table:
    """The wanted units' activations on each text."""
    return wanted_activations(inference, shard["text"].to_pylist(), shard, layers)


def wanted_activations(
    inference: Inference, texts: Texts, shard: pa.Table, layers: Sequence[Layer]
) -> pa.Table:
    """A row for each entry of the shard's `wanted` lists, which name a `depth` and a `unit`, with
    that unit's activation on the text in the list's place."""
    lists = shard["wanted"].combine_chunks()
    rows = pa.Table.from_struct_array(lists.flatten())
    wanted = (
        pc.list_parent_indices(lists).to_numpy(),
        rows["depth"].to_numpy(),
        rows["unit"].to_numpy(),
    )
    activations = inference.wanted_activations(texts, layers, wanted)
    return rows.append_column("activation", finite_or_null(activations))


@cpu_only
def match(
    inference: Inference, shard: pa.Table, *, concepts: pa.Table, by_tokens: bool
) -> pa.Table:
    """Which of the concepts each text contains."""
    tokenizer = inference.model.tokenizer
    strings, kinds = (concepts[name].to_pylist() for name in ("concept", "kind"))
    matcher = Matcher(strings, kinds, tokenizer if by_tokens else None)
    texts = [tokenizer.fold(text) for text in shard["text"].to_pylist()]
    concept, text = matcher.occurrences(texts)
    return pa.table(
        {"concept_id": concepts["concept_id"].take(concept), "text_id": shard["text_id"].take(text)}
    )

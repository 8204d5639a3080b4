"""Storing a model's state at each word in the run, and reading it back."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...common import UserError
from ...common.arrays import Floats, Integers, as_lists
from ...common.files import require_room
from ...common.progress import note
from ...serving.inference import Inference
from ...serving.model import NEXT_WORD, Layer, Model
from ..diagnosis import Diagnosis
from .items import WHOLE

SHARD = 256  # texts


def choose_layers(names: str | Sequence[str] | None, model: Model) -> tuple[Layer, ...]:
    """The layers to record. For a recurrent model the default is all of them, gates included."""
    return model.select_layers("all" if names is None and model.cell else names)


def choose_pool(pool: str | None, model: Model) -> str:
    """How to pool a word's tokens: "last" or "mean".

    A left-to-right model has seen the whole word only at its last token, so that is its default.
    """
    return pool or ("last" if model.cell or NEXT_WORD in model.task_outputs else "mean")


def record(
    diagnosis: Diagnosis,
    layers: Sequence[Layer],
    pool: str,
    untrained: bool = False,
    after_start: bool = False,
) -> None:
    """With `after_start`, a causal transformer first reads its start token, as when it scores."""
    step = "untrained states" if untrained else "states"
    if diagnosis.has_done(step):
        return
    _check_disk(diagnosis, layers, untrained)
    start = diagnosis.model.start_tokens if after_start else ()
    task = partial(word_states, layers=layers, pool=pool, untrained=untrained, start=start)
    diagnosis.shards(
        step,
        work="diagnostics/states",
        writes="_states",
        noun="texts",
        shard_size=SHARD,
        task=task,
        rows=f"untrained = {untrained}",
    )
    if not untrained and (lost := _missing(diagnosis, layers, untrained)):
        limit = f"{diagnosis.model.max_length:,} tokens"
        note(f"Words left out, as they have no token or lie past the model's {limit}: {lost:,}.")


def stored_states(diagnosis: Diagnosis, layer: Layer, untrained: bool = False) -> Floats:
    """[states, units], in order of item and position."""
    rows = diagnosis.database.query(
        "SELECT item_id, position, state FROM _states "
        "WHERE diagnosis = ? AND layer = ? AND untrained = ?",
        *(diagnosis.key, layer.name, untrained),
    )
    order = np.lexsort([rows["position"].to_numpy(), rows["item_id"].to_numpy()])
    flat = pc.list_flatten(rows["state"]).to_numpy()
    if not np.isfinite(flat).all():
        model = "untrained twin" if untrained else "model"
        raise UserError(f"The {model} gives NaN or infinity in {layer.name}. Give other --layers.")
    return np.asarray(flat.reshape(-1, layer.units)[order])


def word_states(
    inference: Inference,
    shard: pa.Table,
    *,
    layers: Sequence[Layer],
    pool: str,
    untrained: bool,
    start: Sequence[int],
) -> pa.Table:
    """A row for each layer and wanted word: the state at its last position, or their mean."""
    model, sentences = inference.model, shard["words"].to_pylist()
    limit = model.max_length - len(start)
    tokens = inference.encode([" ".join(words) for words in sentences], limit).after(start)
    parts = [np.empty((0, 4), np.int64)]
    for row, wanted in enumerate(shard["wanted"].to_pylist()):
        spans = token_spans(model, sentences[row], limit)[wanted] + len(start)
        parts.append(np.column_stack([np.full(len(wanted), row), wanted, spans]))
    samples = np.concatenate(parts)
    text, position, first, last = samples[samples[:, 2] <= samples[:, 3]].T
    states = [np.empty((len(text), layer.units), np.float32) for layer in layers]

    def visit(rows: Integers, outputs: list[Floats]) -> None:
        here = np.flatnonzero(np.isin(text, rows))
        place = np.searchsorted(rows, text[here])
        for layer, found, along in zip(layers, states, outputs, strict=True):
            nearest = np.stack([first[here], last[here]]) - layer.offset + (layer.stride - 1) // 2
            begin, end = np.clip(nearest // layer.stride, 0, along.shape[1] - 1)
            if pool == "last":
                found[here] = along[place, end]
            else:
                sums = np.cumsum(along, axis=1, dtype=float)
                total = sums[place, end] - sums[place, begin] + along[place, begin]
                found[here] = total / (end - begin + 1)[:, None]

    inference.visit_positions(tokens, layers, visit)
    keys = {"item_id": shard["item_id"].take(text), "position": position}
    return pa.concat_tables(
        pa.table(keys | {"state": as_lists(found)})
        .append_column("layer", pa.repeat(layer.name, len(text)))
        .append_column("untrained", pa.repeat(untrained, len(text)))
        for layer, found in zip(layers, states, strict=True)
    )


def token_spans(model: Model, words: Sequence[str], limit: int | None = None) -> Integers:
    """[words + 1, 2]: the first and last token of each word, and at WHOLE those of the text.

    Where there is no token, the first comes after the last.
    """
    tokens = model.tokenizer.spans(" ".join(words), limit or model.max_length)
    sizes = np.array([len(word) for word in words], np.int64)
    ends = np.cumsum(sizes + 1) - 1
    spans = np.empty((len(words) + 1, 2), np.int64)
    spans[:WHOLE, 0] = np.searchsorted(tokens[:, 1], ends - sizes, "right")
    spans[:WHOLE, 1] = np.searchsorted(tokens[:, 0], ends, "left") - 1
    spans[WHOLE] = 0, len(tokens) - 1
    return spans


def _missing(diagnosis: Diagnosis, layers: Sequence[Layer], untrained: bool) -> int:
    return int(
        diagnosis.database.value(
            """
            SELECT coalesce(sum(len(wanted)), 0) - (
                SELECT count(*) FROM _states WHERE diagnosis = $1 AND layer = $2 AND untrained = $3
            )
            FROM _sequences WHERE diagnosis = $1
            """,
            *(diagnosis.key, layers[0].name, untrained),
        )
    )


def _check_disk(diagnosis: Diagnosis, layers: Sequence[Layer], untrained: bool) -> None:
    needed = 4 * _missing(diagnosis, layers, untrained) * sum(layer.units for layer in layers)
    require_room(diagnosis.database.path.resolve().parent, needed, "These states")

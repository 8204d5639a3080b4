"""The activation under each character of the cards' texts, which only the model can give."""

import math
import time
from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..analysis.run import VERDICTS
from ..common.arrays import Floats, Integers
from ..common.option_types import Range, Spelling
from ..common.progress import Progress
from ..jobs.runs.live_model import LiveModel

LEVELS = 15  # on each side of 0
ZERO = ord("n")  # so the levels are the characters from "_" to "}", which JSON need not escape
FIRST_ROUND, LARGEST_ROUND = 4, 1024  # texts

Seconds = Annotated[float, Range(0, math.inf), Spelling("SECONDS")]


def shade(
    model: LiveModel,
    examples: pa.Table,
    texts: Sequence[str],
    seconds: float,
    progress: Progress | None = None,
) -> pa.Table:
    """A `peak` and `levels` for each example, or NULL where the time ran out.

    The texts go in rounds, each sized by the speed so far, and the most useful go first.
    """
    text, depth, unit = (examples[name].to_numpy() for name in ("text", "depth", "unit"))
    queue = _by_usefulness(examples)
    turn = np.argsort(queue)[text]
    parts, taken = [encode([])], [np.empty(0, np.int64)]
    first, size, deadline = 0, FIRST_ROUND, time.monotonic() + seconds
    while size > 0 and first < len(queue):
        started, some = time.monotonic(), queue[first : first + size]
        rows = np.flatnonzero((first <= turn) & (turn < first + size))
        wanted = turn[rows] - first, depth[rows], unit[rows]
        parts.append(encode(model.along([texts[index] for index in some], wanted)))
        taken.append(rows)
        if progress is not None:
            progress.advance(len(some))
        now = time.monotonic()
        affordable = size * (deadline - now) / max(now - started, 1e-6)
        first, size = first + size, math.ceil(min(affordable, 4 * size, LARGEST_ROUND))
    places = pc.index_in(np.arange(len(examples)), pa.array(np.concatenate(taken)))
    return pa.concat_tables(parts).take(places)


def encode(activations: Sequence[Floats]) -> pa.Table:
    """Each text's largest magnitude, and a character for each value as a share of that."""
    offsets = np.cumsum([0, *map(len, activations)])
    return encode_joined(np.concatenate([np.empty(0, np.float32), *activations]), offsets)


def encode_joined(values: Floats, offsets: Integers) -> pa.Table:
    """The same, for texts that are end to end."""
    peaks = np.maximum.reduceat(abs(values), offsets[:-1])
    shares = values / np.where(peaks > 0, peaks, 1).repeat(np.diff(offsets))
    levels = (np.rint(shares * LEVELS) + ZERO).astype(np.uint8)
    buffers = pa.py_buffer(offsets), pa.py_buffer(levels)
    return pa.table(
        {"peak": peaks, "levels": pa.LargeStringArray.from_buffers(len(peaks), *buffers)}
    )


def _by_usefulness(examples: pa.Table) -> Integers:
    """The texts in the order of shading: top texts first, then by their units' evidence."""
    keys = pa.table(
        {
            "other": pc.not_equal(examples["part"], "top"),
            "verdict": pc.index_in(examples["verdict"], pa.array(VERDICTS)),
            "doubt": pc.negate(examples["auc_low"]),
        }
    )
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    return np.asarray(pc.unique(examples["text"].take(order)).to_numpy())

"""Laying texts of any lengths side by side, in batches of a few fixed shapes.

This is only the plan. `graphs/packed.py` makes the graph for it, and `packer.py` runs it.
"""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..common.arrays import Integers
from ..text.tokenizers import Tokens
from .model import INPUT
from .session import Arrays

# Both are [rows, SLOTS]: the place of each text's first token, and its number of tokens, or 0.
STARTS, SIZES = "starts", "sizes"
SLOTS = 128  # the most texts in a row
WIDTH = 4096  # of a row. A wider one leaves less unused at its end, but its masks cost more
SHAPES = 8  # the most that one budget gives
SPARE_ROWS = 1 / 8  # empty ones may add this share, to allow larger batches
MASKED_COST = 1.05  # of a packed position on a CPU, against a plain one
LEAST_SAVING = 0.15  # of the work, to be worth a second graph in memory


class Spacing(NamedTuple):
    """What a graph needs between texts.

    A text starts at a multiple of `alignment`. Each of the `gaps` is (stride, extra, padding): a
    tensor in which a text has (length + extra) // stride positions needs `padding` more after them.
    A text under `min_length` would have no position in some tensor, and is not packed.
    """

    alignment: int
    gaps: frozenset[tuple[int, int, int]]
    min_length: int = 1

    def room_for(self, lengths: Integers) -> Integers:
        """How much of a row each text takes, with the gap after it."""
        needs = [stride * ((lengths + extra) // stride + pad) for stride, extra, pad in self.gaps]
        return np.asarray(-(-np.max([lengths, *needs], axis=0) // self.alignment) * self.alignment)


NO_SPACING = Spacing(1, frozenset())


class Pack(NamedTuple):
    texts: Integers  # [rows, SLOTS]: the index of the text in each slot, or -1
    inputs: Arrays


def row_width(budget: int) -> int:
    return min(WIDTH, budget)


def worth_packing(lengths: Integers, spacing: Spacing, gain: float, budget: int) -> Integers:
    """The indices of the texts to pack, if each batch that is avoided saves `gain` tokens' work.

    They are those with too few others of their length to fill a batch, if the saving adds up.
    """
    room = spacing.room_for(lengths)
    fits = (lengths >= spacing.min_length) & (room <= row_width(budget))
    if math.isinf(gain):
        return np.flatnonzero(fits)
    _, group, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    savings = (gain / counts[group] - (MASKED_COST * room - lengths)).clip(0) * fits
    enough = savings.sum() >= max(LEAST_SAVING * lengths.sum(), budget)
    return np.flatnonzero(savings * enough)


def originals(tokens: Tokens) -> Integers:
    """For each text, the index of the first one with the same tokens."""
    first: dict[bytes, int] = {}
    each = np.split(tokens.ids, tokens.starts[1:])
    return np.array([first.setdefault(ids.tobytes(), index) for index, ids in enumerate(each)])


def packed_batches(
    tokens: Tokens,
    spacing: Spacing,
    budget: int,
    min_length: int = 1,
    padding: int = 0,
    fixed: bool = True,
) -> Iterator[Pack]:
    """Batches of at most `budget` positions. No text may need more room than the `row_width`.

    If `fixed`, all have one shape, of the few that the budget allows: cuDNN plans anew whenever a
    shape changes. Otherwise each is one row, no wider than its texts need.
    """
    sizes = np.maximum(tokens.lengths, min_length)
    room = spacing.room_for(sizes)
    rows = _fill_rows(room, row_width(budget))
    used = [int(room[row].sum()) for row in rows]
    height, width = _shape(used, budget) if fixed and rows else (1, 0)
    ids = np.split(tokens.ids, tokens.starts[1:])
    for first in range(0, len(rows), height):
        batch = np.full((height, width or used[first]), padding, np.int64)
        texts, starts = np.full((height, SLOTS), -1), np.zeros((height, SLOTS), np.int64)
        for index, row in enumerate(rows[first : first + height]):
            texts[index, : len(row)] = row
            starts[index, : len(row)] = np.cumsum(room[row]) - room[row]
            for text, start in zip(row, starts[index], strict=False):
                batch[index, start : start + len(ids[text])] = ids[text]
        inputs = {INPUT: batch, STARTS: starts, SIZES: np.where(texts < 0, 0, sizes[texts])}
        yield Pack(texts, inputs)


def _fill_rows(room: Integers, width: int) -> list[list[int]]:
    """Each row takes the longest texts that are left, and then the shortest, while they fit."""
    waiting, needs, rows = deque(np.argsort(room, kind="stable").tolist()), room.tolist(), []
    while waiting:
        row = [waiting.pop()]
        free = width - needs[row[0]]
        while waiting and len(row) < SLOTS and needs[waiting[0]] <= free:
            row.append(waiting.pop() if needs[waiting[-1]] <= free else waiting.popleft())
            free -= needs[row[-1]]
        rows.append(row)
    return rows


def _shape(used: list[int], budget: int) -> tuple[int, int]:
    """The height and width of the batches, for rows that use this many positions each."""
    width = row_width(budget)
    sizes = [budget >> halvings for halvings in range(SHAPES)]
    if len(used) == 1:
        return 1, min([width, *(size for size in sizes if size >= used[0])])
    heights = [size // width for size in sizes if size >= width]
    fitting = (height for height in heights if -len(used) % height <= SPARE_ROWS * len(used))
    return next(fitting, heights[-1]), width

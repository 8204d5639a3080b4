"""The texts of a diagnosis as a table, and which of them are held out."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.arrays import Integers
from ...common.progress import note
from ...text.annotations import Annotated
from ...text.normalisation import normalise

TRAIN, TEST, UNUSED = "train", "test", "unused"
WHOLE = -1  # as a position: the whole text


def sequences_table(
    items: Sequence[Annotated], wanted: Sequence[Sequence[int]], splits: Sequence[str] | None = None
) -> pa.Table:
    return pa.table(
        {
            "item_id": np.arange(len(items), dtype=np.int32),
            "text": [item.text for item in items],
            "words": [item.words for item in items],
            "anchor": [item.anchor for item in items],
            "subset": pa.array([item.group for item in items], pa.string()),
            "split": splits or pa.nulls(len(items), pa.string()),
            "source": [normalise(item.source) for item in items],
            "line": [item.line for item in items],
            "wanted": pa.array(wanted, pa.list_(pa.int32())),
        }
    )


def within(item: Annotated, steps: tuple[int, int] | None) -> range:
    """The positions of the item's words, from one step to another."""
    if steps is None:
        return range(len(item.words))
    return range(max(item.anchor + steps[0], 0), min(item.anchor + steps[1] + 1, len(item.words)))


def shuffled_ranks(items: Sequence[Annotated], seed: int) -> Integers:
    """Each text's rank in a random order. Duplicates share a rank, and so share a split."""
    texts = list(map(_identity, items))
    distinct = sorted(set(texts))
    ranks = dict(zip(distinct, np.random.default_rng(seed).permutation(len(distinct)), strict=True))
    return np.array([ranks[text] for text in texts], np.int64)


def hold_out(items: Sequence[Annotated], share: float, seed: int) -> list[str]:
    ranks = shuffled_ranks(items, seed)
    if (count := int(ranks.max()) + 1) < 2:
        raise UserError("A probe needs at least two different texts: one is held out.")
    held = min(max(round(share * count), 1), count - 1)
    return [TEST if rank < held else TRAIN for rank in ranks]


def apart_from(items: Sequence[Annotated], tested: Sequence[Annotated]) -> list[str]:
    """The split of each of `items`, then of `tested`. A text that is in both is not trained on."""
    held = set(map(_identity, tested))
    splits = [UNUSED if _identity(item) in held else TRAIN for item in items]
    if TRAIN not in splits:
        raise UserError("Every training text is also a test text. Give other texts.")
    if shared := splits.count(UNUSED):
        note(f"Training texts left out, as they are also test texts: {shared:,}.")
    return splits + [TEST] * len(tested)


def balanced(splits: Sequence[str], classes: Sequence[object], seed: int) -> list[str]:
    """Leave out random training items of the commoner classes, until all are equally many."""
    result, labels = np.array(splits, object), np.array(list(map(str, classes)))
    order = np.random.default_rng(seed).permutation(np.flatnonzero(result == TRAIN))
    names, counts = np.unique(labels[order], return_counts=True)
    for name in names:
        result[order[labels[order] == name][counts.min() :]] = UNUSED
    return list(result)


def _identity(item: Annotated) -> str:
    return " ".join(item.words[: item.telling]).lower()

"""What the sweep keeps of all the activations: each unit's sums, and its highest and lowest texts.

Workers reduce their shards, and SQL merges the results. See sql/reductions/.
"""

import numpy as np
import pyarrow as pa

from ..common.arrays import Floats, Integers
from ..common.progress import note
from .database import Database
from .matrices import matrices

VALUES_AT_ONCE = 2**20


def reduce(
    units: pa.Table, texts: pa.Table, values: Floats, top_k: int
) -> dict[str, pa.RecordBatch]:
    """Rows for `_sums` and `_extremes`. NaN and infinity are left out.

    Args:
        units: `depth` and `unit`.
        texts: `text_id` and `length`.
        values: [units, texts]
    """
    values = np.where(np.isfinite(values), values, np.nan)
    names = {name: units[name].to_numpy() for name in ("depth", "unit")}
    sums = _sums(values, texts["length"].to_numpy())
    sums |= {"top_k": np.full(len(units), top_k), "texts": np.full(len(units), len(texts))}
    text_ids, known, rows = texts["text_id"].to_numpy(), sums["known"], np.arange(len(units))
    rising, count = np.sort(values, axis=1), known.clip(1, top_k)  # NaN comes last
    ends = (
        _least(-values, -rising[rows, known - count], text_ids, top_k),
        _least(values, rising[rows, count - 1], text_ids, top_k),
    )
    row, column = np.divmod(np.concatenate(ends), len(texts))
    extremes = {
        **{name: each[row] for name, each in names.items()},
        "sign": np.array([1, -1], np.int8).repeat([len(each) for each in ends]),
        "text_id": text_ids[column],
        "activation": values[row, column],
    }
    return {"_sums": pa.record_batch(names | sums), "_extremes": pa.record_batch(extremes)}


def _sums(values: Floats, lengths: Integers) -> dict[str, np.ndarray]:
    missing = np.divmod(np.flatnonzero(np.isnan(values)), len(lengths))

    def over_known(of_texts: np.ndarray) -> np.ndarray:
        return np.asarray(
            of_texts.sum() - np.bincount(missing[0], of_texts[missing[1]], len(values))
        )

    known, longer = over_known(np.ones(len(lengths))), lengths - lengths.mean()
    centred = values.astype(np.float64)
    centred[missing] = 0
    mean, shift = centred.sum(axis=1) / known.clip(1), over_known(longer) / known.clip(1)
    centred -= mean[:, None]
    centred[missing] = 0
    return {
        "known": known.astype(np.int64),
        "mean": mean,
        "mean_length": lengths.mean() + shift,
        "squares": np.einsum("ut,ut->u", centred, centred),
        "length_squares": (over_known(longer**2) - known * shift**2).clip(0),
        "products": np.einsum("ut,t->u", centred, longer),
    }


def _least(values: Floats, limits: Floats, text_ids: Integers, count: int) -> Integers:
    """The flat indices of at most `count` values in each row, none of them over the row's limit.
    Of those at the limit, the lower text_id comes first."""
    chosen = values <= limits[:, None]
    surplus = np.count_nonzero(chosen, axis=1) - count
    crowded, last_first = np.flatnonzero(surplus > 0), np.argsort(-text_ids)
    tied = values[crowded][:, last_first] == limits[crowded, None]
    chosen[crowded[:, None], last_first] &= ~tied | (tied.cumsum(axis=1) > surplus[crowded, None])
    return np.flatnonzero(chosen)


def reduced_for(database: Database) -> int:
    """The largest K for which `_extremes` has every unit's top texts of what has been swept."""
    return int(database.value("SELECT coalesce(min(top_k), 0) FROM _sums"))


def complete(database: Database, units: pa.Table, top_k: int) -> None:
    """After the sweep, leave one row of sums for each of the `units`, and its extremes.

    They are made from the stored activations where the sweep has not left them: in a run of format
    version 1, after the loss of a shard's file, and for a larger K.
    """
    counted = "SELECT coalesce(sum(texts), 0) = ? * (SELECT count(*) FROM _texts) FROM _sums"
    if reduced_for(database) < top_k or not database.value(counted, len(units)):
        assert "keep" not in database.settings, "a sample cannot give them"
        note("Reading the stored activations for each unit's sums and top texts.")
        database.run_sql("DELETE FROM _sums; DELETE FROM _extremes")
        texts = database.query("SELECT text_id, length, position FROM _texts ORDER BY position")
        step = max(VALUES_AT_ONCE // len(texts), 1)
        for rows, values in matrices(database, units, texts["position"].to_numpy()):
            parts = [
                reduce(units[rows][at : at + step], texts, values[at : at + step], top_k)
                for at in range(0, len(values), step)
            ]
            for table in parts[0]:
                database.append(table, pa.Table.from_batches(part[table] for part in parts))
    if database.value("SELECT count(*) FROM _sums") > len(units):
        merge(database)


def merge(database: Database) -> None:
    database.run_script("reductions/merge", {"top_k": reduced_for(database)})

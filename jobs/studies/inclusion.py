"""Each unit's mean over the texts that contain each of its candidates, and over the rest.

As a join, that is billions of rows. As a product with the sparse matrix of occurrences, seconds.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...analysis.database import Database

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ACTIVATIONS_AT_ONCE = 1 << 21
MOST_UNITS_AT_ONCE = 64  # a block's product covers the candidates of all its units
IN_BLOCK = "WHERE layer = ? AND unit >= ? AND unit < ?"


def split_means(database: Database) -> None:
    texts = database.value("SELECT count(*) FROM texts")
    contains = _occurrences(database, texts)
    step = np.clip(ACTIVATIONS_AT_ONCE // texts, 1, MOST_UNITS_AT_ONCE).item()
    blocks = """
        SELECT DISTINCT depth, layer, unit // $1 * $1 AS first
        FROM _ranges JOIN layers USING (layer) ORDER BY ALL
    """
    for _, layer, first in zip(*database.query(blocks, step).to_pydict().values(), strict=True):
        block = layer, first, first + step
        rows = database.query(f"SELECT * EXCLUDE (layer) FROM activations {IN_BLOCK}", *block)
        unit, text_id, activation = _arrays(rows)
        activations = np.zeros((texts, step))
        activations[text_id, unit - first] = activation
        pairs = database.query(f"FROM _candidates {IN_BLOCK}", *block)
        _, unit, concept_id = _arrays(pairs)
        concepts, concept = np.unique(concept_id, return_inverse=True)
        means = _means(contains[concepts], activations, concept, unit - first)
        for name, values in zip(("positive", "negative"), means, strict=True):
            pairs = pairs.append_column(name, pa.array(values, mask=~np.isfinite(values)))
        database.append("_split_means", pairs)


def _arrays(table: pa.Table) -> list[NDArray[Any]]:
    return [column.to_numpy() for column in table.columns]


def _occurrences(database: Database, texts: int) -> "csr_array":
    """[concepts, texts]"""
    from scipy.sparse import csr_array

    concept_id, text_id = _arrays(database.query("FROM _all_occurrences"))
    shape = database.value("SELECT count(*) FROM concepts"), texts
    return csr_array((np.ones(len(text_id), bool), (concept_id, text_id)), shape)


def _means(
    contains: "csr_array",
    activations: NDArray[np.float64],
    concept: NDArray[np.intp],
    unit: NDArray[np.intp],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each (concept, unit), from [concepts, texts] and [texts, units]. NaNs are left out."""
    missing = np.isnan(activations)
    known = np.where(missing, 0, activations)
    total = (contains @ known)[concept, unit]
    count = np.diff(contains.indptr)[concept]
    if missing.any():
        count = count - (contains @ missing.astype(np.int32))[concept, unit]
    rest = (~missing).sum(axis=0)[unit] - count
    with np.errstate(divide="ignore", invalid="ignore"):
        return total / count, (known.sum(axis=0)[unit] - total) / rest

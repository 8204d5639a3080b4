"""Each unit's mean over the texts that contain each of its candidates, and over the rest.

As a join, that is billions of rows. As a product with the sparse matrix of occurrences, seconds.
"""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...analysis.database import Database

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ACTIVATIONS_AT_ONCE = 1 << 21
MOST_UNITS_AT_ONCE = 64  # a block's product covers the candidates of all its units


def split_means(database: Database) -> None:
    texts = database.value("SELECT count(*) FROM texts")
    contains = _occurrences(database, texts)
    step = np.clip(ACTIVATIONS_AT_ONCE // texts, 1, MOST_UNITS_AT_ONCE).item()
    for layer in database.query("FROM layers ORDER BY depth").to_pylist():
        for first in range(0, layer["units"], step):
            units = (
                "WHERE layer = ? AND unit >= ? AND unit < ?",
                layer["layer"],
                first,
                first + step,
            )
            pairs = database.query(f"FROM _candidates {units[0]}", *units[1:])
            rows = database.query(
                f"SELECT text_id, unit, activation FROM activations {units[0]}", *units[1:]
            )
            text_id, unit, activation = (column.to_numpy() for column in rows.columns)
            activations = np.zeros((texts, step))
            activations[text_id, unit - first] = activation
            concepts, concept = np.unique(pairs["concept_id"].to_numpy(), return_inverse=True)
            means = _means(
                contains[concepts], activations, concept, pairs["unit"].to_numpy() - first
            )
            for name, values in zip(("positive", "negative"), means, strict=True):
                pairs = pairs.append_column(name, pa.array(values, mask=~np.isfinite(values)))
            database.append("_split_means", pairs)


def _occurrences(database: Database, texts: int) -> "csr_array":
    """[concepts, texts]"""
    from scipy.sparse import csr_array

    concept_id, text_id = (
        each.to_numpy() for each in database.query("FROM _all_occurrences").columns
    )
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

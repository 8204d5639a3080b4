"""Each unit's mean over the texts that contain each of its candidates, and over the rest.

As a join, that is billions of rows. As a product with the sparse matrix of occurrences, seconds.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ...analysis.database import Database
from ...analysis.matrices import matrices

ACTIVATIONS_AT_ONCE = 1 << 21
MOST_UNITS_AT_ONCE = 64  # a block's product covers the candidates of all its units
_UNITS = "SELECT layer, depth, unit FROM _ranges JOIN layers USING (layer) ORDER BY depth, unit"
_PAIRS = "FROM _candidates WHERE layer = ? AND unit BETWEEN ? AND ?"


def split_means(database: Database) -> None:
    positions = database.query("SELECT position FROM _texts ORDER BY text_id")[0].to_numpy()
    contains, units = _occurrences(database, len(positions)), database.query(_UNITS)
    step = np.clip(ACTIVATIONS_AT_ONCE // len(positions), 1, MOST_UNITS_AT_ONCE).item()
    for rows, matrix in matrices(database, units, positions):
        layer, numbers = units["layer"][rows.start].as_py(), units["unit"][rows].to_numpy()
        for first in range(0, len(matrix), step):
            some = numbers[first : first + step]
            pairs = database.query(_PAIRS, layer, some[0].item(), some[-1].item())
            concepts, concept = np.unique(pairs["concept_id"].to_numpy(), return_inverse=True)
            activations = matrix[first : first + step].T.astype(np.float64, order="C")
            unit = np.searchsorted(some, pairs["unit"].to_numpy())
            means = _means(contains[concepts], activations, concept, unit)
            for name, values in zip(("positive", "negative"), means, strict=True):
                pairs = pairs.append_column(name, pa.array(values, mask=~np.isfinite(values)))
            database.append("_split_means", pairs)


def _occurrences(database: Database, texts: int) -> csr_array:
    """[concepts, texts]"""
    concept_id, text_id = (x.to_numpy() for x in database.query("FROM _all_occurrences").columns)
    shape = database.value("SELECT count(*) FROM concepts"), texts
    return csr_array((np.ones(len(text_id), bool), (concept_id, text_id)), shape)


def _means(
    contains: csr_array,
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

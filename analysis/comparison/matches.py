"""Matching each unit of a run to the unit of another that follows it most closely across texts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from ...common.arrays import Floats, Integers
from ..run import Run

BLOCK = 1024  # units whose correlations with all the others are held at once
NO_MATCH = -1


def shared_texts(run: Run, other: Run, most: int) -> tuple[Integers, Integers]:
    """The ids, in each run, of texts whose activations both have stored. They are in the order of
    a hash of the text, so any part of them is a random sample."""
    (hashes, ids), (other_hashes, other_ids) = _stored_texts(run), _stored_texts(other)
    _, here, there = np.intersect1d(hashes, other_hashes, return_indices=True)
    return ids[here[:most]], other_ids[there[:most]]


def _stored_texts(run: Run) -> tuple[Integers, Integers]:
    layer, units = next(iter(run.layer_units.items()))
    found = run.sql(
        """
        SELECT md5_number_lower(text) AS hash, text_id FROM texts
        SEMI JOIN (FROM activations WHERE layer = ? AND unit = ?) USING (text_id)
        """,
        layer,
        units[0],
    )
    return found["hash"].to_numpy(), found["text_id"].to_numpy()


@dataclass(frozen=True)
class Profiles:
    """A run's live units on two halves of some texts, as [units, texts]. Each row is centred and
    has length 1, or 0 if it is constant, so the product of two rows is Pearson's r."""

    units: pa.Table  # layer, unit
    choosing: Floats
    scoring: Floats

    @classmethod
    def of(cls, run: Run, text_ids: Integers) -> Self:
        units = run.sql("""
            SELECT layer, unit FROM _ranges JOIN layers USING (layer)
            WHERE NOT dead ORDER BY depth, unit
        """)
        values = _activations(run, units, text_ids)
        choosing, scoring = np.array_split(values, 2, axis=1)
        for start in range(0, len(values), BLOCK):
            for half in (choosing, scoring):
                _standardise(half[start : start + BLOCK])
        return cls(units, choosing, scoring)


def match_units(ours: Profiles, theirs: Profiles) -> pa.Table:
    """A row for each of our units. One that is constant on a half has no match, or no r."""
    best, r = np.full(len(ours.units), NO_MATCH), np.full(len(ours.units), np.nan)
    constant = ~theirs.choosing.any(axis=1)
    for start in range(0, 0 if constant.all() else len(best), BLOCK):
        block = slice(start, start + BLOCK)
        correlations = ours.choosing[block] @ theirs.choosing.T
        correlations[:, constant] = -np.inf
        chosen, varies = correlations.argmax(axis=1), ours.choosing[block].any(axis=1)
        own, matched = ours.scoring[block], theirs.scoring[chosen]
        held_out = np.einsum("ut,ut->u", own, matched, dtype=np.float64).clip(-1, 1)
        best[block] = np.where(varies, chosen, NO_MATCH)
        r[block] = np.where(varies & own.any(axis=1), held_out, np.nan)
    others = theirs.units.take(pa.array(best, mask=best == NO_MATCH))
    columns = [*ours.units.columns, *others.columns, pa.array(r.round(6), from_pandas=True)]
    return pa.table(columns, ["layer", "unit", "other_layer", "other_unit", "r"])


def _activations(run: Run, units: pa.Table, text_ids: Integers) -> Floats:
    """[units, texts], with NaN where the model gave no number."""
    values = np.full((len(units), len(text_ids)), np.nan, np.float32)
    columns = np.zeros(text_ids.max() + 1, np.intp)
    columns[text_ids] = np.arange(len(text_ids))
    layers, numbers = np.asarray(units["layer"]), units["unit"].to_numpy()
    for layer in dict.fromkeys(layers):
        own = np.flatnonzero(layers == layer)
        rows = np.zeros(numbers[own].max() + 1, np.intp)
        rows[numbers[own]] = own
        wanted = """
            SELECT unit, text_id, activation FROM activations
            WHERE layer = ? AND unit IN (SELECT unnest(?)) AND text_id IN (SELECT unnest(?))
        """
        for batch in run.stream(wanted, layer, numbers[own].tolist(), text_ids.tolist()):
            unit, text_id, activation = (x.to_numpy(zero_copy_only=False) for x in batch.columns)
            values[rows[unit], columns[text_id]] = activation
    return values


def _standardise(rows: Floats) -> None:
    """In place. A missing value counts as its row's mean."""
    known = np.ma.masked_invalid(rows.astype(np.float64))
    centred = (known - known.mean(axis=1, keepdims=True)).filled(0)
    varies = (np.ma.ptp(known, axis=1, keepdims=True) > 0).filled(False)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    rows[:] = np.divide(centred, lengths, out=np.zeros_like(centred), where=varies)

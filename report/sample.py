"""What a card shows of all a unit's activations: a histogram, its labels and similar units.

One pass over the run fills a matrix of bounded size, from which all three are computed.
"""

from collections import Counter
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..analysis import Run
from ..common import UserError
from ..common.arrays import Floats, Integers
from ..common.progress import note
from .queries import query, source

MOST_VALUES = 64_000_000  # 256 MB
BINS = 32
CONTAINING_TEXTS = 200  # of a unit's commonest concept, where they are sampled apart
SHOWN = 5  # labels, and similar units
MOST_LABELS, FEWEST_LABELLED = 100, 5  # the commonest labels, if they have so many texts
SIMILARITY_TEXTS = 1000


class Sample:
    """Every unit's activation on every text, or on as many random texts as fit."""

    def __init__(self, run: Run) -> None:
        self._units = query(run, "sample/units")
        self._live = ~self._units["dead"].to_numpy()
        most = max(MOST_VALUES // len(self._units), 1)
        self._texts = query(run, "sample/texts", most, run.sample_size is not None)
        self.text_ids, self.size = self._texts["text_id"].to_numpy(), len(self._texts)
        self.values: Floats = np.full((len(self._units), self.size), np.nan, np.float32)
        self._contains = np.zeros(self.values.shape, bool)
        self._fill(self.values, run, "sample/activations")
        self._containing: Integers | None = None
        if run.done("match"):
            self._fill(self._contains, run, "sample/containing")
            if 2 * self.size < run.corpus_size:
                self._containing = self._count_containing(run)

    @classmethod
    def of(cls, run: Run) -> Self | None:
        """Sample a run. None if activations are missing, as when its shard files are gone."""
        try:
            run.sql("FROM activations LIMIT 0")
        except UserError:
            note("The activations are missing, so cards lack histograms and similar units.")
            return None
        return cls(run) if run.done("sweep") else None

    def tables(self, ids: range) -> dict[str, pa.Table]:
        live = np.flatnonzero(self._live[ids.start : ids.stop]) + ids.start
        return {
            "histogram": self._histograms(live),
            "labels": self._labels(live),
            "similar": self._similar(live),
        }

    def _fill(self, matrix: NDArray[Any], run: Run, name: str) -> None:
        column = np.zeros(self.text_ids.max() + 1, np.int64)
        column[self.text_ids] = np.arange(self.size)
        for batch in run.stream(source(name), self.text_ids.tolist()):
            ids, texts, *values = (each.to_numpy(zero_copy_only=False) for each in batch.columns)
            matrix[ids, column[texts]] = values[0] if values else True

    def _count_containing(self, run: Run) -> Integers:
        """Histograms [units, bins] of the texts that contain a unit's concepts.

        These get a separate pass, since a small sample would hold few such texts.
        """
        counts = np.zeros((len(self._units), BINS), np.int64)
        if run.sample_size:
            batches = run.stream(source("sample/on_kept_concepts"))
        else:
            batches = run.stream(source("sample/on_concepts"), CONTAINING_TEXTS)
        for batch in batches:
            ids, values = (column.to_numpy() for column in batch.columns)
            np.add.at(counts, (ids, self._bins(ids, values)), 1)
        return counts

    def _bins(self, ids: Integers, values: Floats) -> Integers:
        """Each value's bin, among equal bins over its unit's range. NaN goes into the first."""
        low, high = (self._units[f"{end}_activation"].to_numpy()[ids] for end in ("min", "max"))
        bins = np.nan_to_num((values - low) / (high - low) * BINS)
        return np.asarray(np.minimum(bins, BINS - 1), np.int64)

    def _histograms(self, ids: Integers) -> pa.Table:
        """Counts of texts with and without a concept."""
        values = self.values[ids]
        series = 2 * np.arange(len(ids))[:, None] + self._contains[ids]
        cells = (BINS * series + self._bins(ids[:, None], values))[~np.isnan(values)]
        counts = np.bincount(cells, minlength=2 * BINS * len(ids)).reshape(-1, 2, BINS)
        containing = counts[:, 1] if self._containing is None else self._containing[ids]
        return pa.table(
            {"id": ids, "without": counts[:, 0].tolist(), "containing": containing.tolist()}
        )

    def _labels(self, ids: Integers) -> pa.Table:
        """The labels on whose texts the unit is furthest above its mean, in standard deviations."""
        names, members = self._members
        means = _standardised(self.values[ids]) @ members
        best = np.argsort(-means, axis=1, kind="stable")[:, :SHOWN]
        return pa.table(
            {
                "id": ids.repeat(best.shape[1]),
                "name": names.take(best.ravel()),
                "value": np.take_along_axis(means, best, axis=1).ravel(),
            }
        )

    def _similar(self, ids: Integers) -> pa.Table:
        """The units, of any layer, whose activations have the highest Pearson's r with its own."""
        correlations = self._profiles[ids] @ self._profiles.T / self._profiles.shape[1]
        rows = np.arange(len(ids))
        correlations[rows, ids] = 0
        others, values = np.zeros((len(ids), SHOWN), np.int64), np.zeros((len(ids), SHOWN))
        for rank in range(SHOWN):  # much quicker than a partial sort
            others[:, rank] = best = correlations.argmax(axis=1)
            values[:, rank] = correlations[rows, best]
            correlations[rows, best] = 0
        similar = self._units.select(["concept", "kind", "doubted"]).take(others.ravel())
        columns = {"id": ids.repeat(SHOWN), "other": others.ravel(), "r": values.ravel()}
        return pa.table(columns | dict(zip(similar.column_names, similar, strict=True))).filter(
            values.ravel() > 0
        )

    @cached_property
    def _members(self) -> tuple[pa.Array, Floats]:
        """The labels, and the weights [texts, labels] that take the mean over each one's texts."""
        labels = np.array(self._texts["label"].to_pylist(), object)
        common = Counter(label for label in labels if label).most_common(MOST_LABELS)
        names = sorted(name for name, count in common if count >= FEWEST_LABELLED)
        names = names if len(names) > 1 else []
        members = labels[:, None] == np.array(names, object)
        return pa.array(names, pa.string()), (members / members.sum(axis=0)).astype(np.float32)

    @cached_property
    def _profiles(self) -> Floats:
        return _standardised(self.values[:, :SIMILARITY_TEXTS]) * self._live[:, None]


def _standardised(values: Floats) -> Floats:
    """Each row with mean 0 and variance 1, or all 0 if it is constant. NaN counts as the mean."""
    known = ~np.isnan(values)
    first = np.take_along_axis(values, known.argmax(axis=1, keepdims=True), axis=1)
    centred = np.where(known, values - first, 0)  # so that a constant row is exactly 0
    centred -= known * centred.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
    spread = centred.std(axis=1, keepdims=True)
    return np.asarray(centred / np.where(spread > 0, spread, 1), np.float32)

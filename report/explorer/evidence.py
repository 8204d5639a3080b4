"""How well a typed concept predicts each unit, on the texts whose activations are in memory."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...analysis import Run
from ...common.arrays import Doubles, Floats
from ...concepts.matcher import Matcher
from ..sample import Sample

TEXTS = """
    SELECT left(text, seen) AS text, _stratum(length) AS stratum
    FROM _texts JOIN (SELECT unnest($1) AS text_id, generate_subscripts($1, 1) AS place)
        USING (text_id)
    ORDER BY place
"""


class Evidence(NamedTuple):
    support: int  # texts that have the concept
    auc: Doubles | None  # [units]. None if no two texts of like length differ in having it.
    chance: float | None  # about the most that so many units would reach if none detected it


class Judge:
    """Its AUC is the run's own. No text is held out, as none had a part in choosing the concept."""

    def __init__(self, run: Run, sample: Sample) -> None:
        texts = run.sql(TEXTS, sample.text_ids.tolist())
        self._texts = [run.fold(text) for text in texts["text"].to_pylist()]
        self._strata, self._values = texts["stratum"].to_numpy(), sample.values
        self.size = sample.size

    def evidence(self, matcher: Matcher) -> Evidence:
        _, having = matcher.occurrences(self._texts)
        sizes = np.bincount(self._strata).astype(np.float64)
        counts = np.bincount(self._strata[having], minlength=len(sizes))
        if not (pairs := counts @ (sizes - counts)):
            return Evidence(len(having), None, None)
        wins = self._ranks[having].sum(axis=0, dtype=np.float64) - counts @ (counts + 1) / 2
        variance = (counts * (sizes - counts)) @ (sizes + 1) / 12 / pairs**2
        chance = 0.5 + np.sqrt(2 * np.log(len(wins)) * variance)
        return Evidence(len(having), wins / pairs, min(float(chance), 1))

    @cached_property
    def _ranks(self) -> Floats:
        """[texts, units]: each text's rank among those of like length. NaN counts as the lowest."""
        from scipy.stats import rankdata  # slow to import

        ranks = np.empty(self._values.shape[::-1], np.float32)
        for stratum in np.unique(self._strata):
            own = self._strata == stratum
            ranks[own] = rankdata(np.nan_to_num(self._values[:, own], nan=-np.inf), axis=1).T
        return ranks

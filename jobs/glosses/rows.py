"""From the totals of both halves to the rows of a run's tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ...common.arrays import Floats, Integers, finite_or_null
from ...common.threads import cores, map_ahead
from ...glosses.examples import (
    BEFORE,
    LEVELS,
    MISSES,
    NEAR_A_LEVEL,
    NO_TEXT,
    WORST,
    Margins,
    merge_examples,
)
from ...glosses.fitting_sums import Scales, top_tokens
from ...glosses.scores import Scores, score_rules, table_r
from ...glosses.selection import Rules
from ...glosses.sparse import selection as sparse_selection
from ...glosses.statistics import Array, blocks_of
from ...glosses.terms import NO_TERM, Terms
from ...glosses.values import Units
from ...glosses.wording import describe, headline


def scores_of(rules: Sequence[Rules], judged: Mapping[str, Array], seed: int) -> Scores:
    """Those of all the blocks, end to end."""

    def score(number: int) -> Scores:
        products, groups, patterns = (
            judged[f"{name}.{number}"] for name in ("products", "groups", "patterns")
        )
        return score_rules(rules[number], products, groups, patterns, seed)

    blocks = map_ahead(score, range(len(rules)), cores())
    return Scores(*map(np.concatenate, zip(*blocks, strict=True)))


def score_columns(scores: Scores) -> dict[str, pa.Array]:
    """Those that a gloss and a label both have."""
    r, scored = scores.r[:, -1], scores._asdict()
    columns = {"r": r, "average_precision": scores.average_precision[:, -1]}
    columns |= {name: scored[name] for name in ("r_low", "r_high", "base_rate")}
    return {name: finite_or_null(values) for name, values in columns.items()}


@dataclass(frozen=True)
class Results:
    """Of one pass. The sequences have an entry for each block of the units."""

    units: Units
    terms: Terms
    scales: Scales
    rules: Sequence[Rules]
    tables: Sequence[Floats]
    margins: Sequence[Margins]
    fitted: Mapping[str, Array]
    judged: Mapping[str, Array]

    def rows(self, top_k: int, seed: int) -> dict[str, pa.Table]:
        scores = scores_of(self.rules, self.judged, seed)
        rules = Rules(*map(np.concatenate, zip(*self.rules, strict=True)))
        return {
            "_glosses": self._glosses(rules, scores),
            "gloss_terms": self._terms(rules, scores),
            "top_tokens": pa.concat_tables(self._top_tokens(top_k)),
        }

    def examples(self) -> pa.Table:
        """Rows of `_gloss_examples`, each with its unit's `column` in place of its patterns."""
        peaks = merge_examples(self.fitted["peaks"], self.judged["peaks"])
        parts = [peaks, *(self.judged[f"lower.{level}"] for level in LEVELS)]
        return pa.concat_tables(
            self._examples_of(number, block, np.hstack([part[block] for part in parts]))
            for number, block in enumerate(blocks_of(len(self.units)))
        )

    @cached_property
    def _layer_names(self) -> pa.Array:
        return pa.array(self.units.names.tolist())

    def _table(self, columns: Integers, **values: Any) -> pa.Table:
        """With the layer and unit of each of the `columns` in front."""
        layer = self._layer_names.take(columns)
        return pa.table({"layer": layer, "unit": self.units.numbers[columns], **values})

    def _glosses(self, rules: Rules, scores: Scores) -> pa.Table:
        judged, blocks = self.judged, range(len(self.rules))
        tables = [table_r(judged[f"table.{n}"], judged[f"groups.{n}"]) for n in blocks]
        above, texts = judged["firing"]
        lowest = np.minimum(self.scales.lowest, judged["lowest"])
        glosses = [headline(*each, self.terms) for each in zip(*rules, strict=True)]
        return self._table(
            np.arange(len(self.units)),
            gloss=pa.array(glosses, pa.string()),
            **score_columns(scores),
            table_r=finite_or_null(np.concatenate(tables)),
            density=above / judged["groups.0"][:, 0, 0].sum(),
            dead=lowest == np.maximum(self.scales.highest, judged["highest"]),
            texts=texts,
            signed=self.units.signed,
            **self.scales._asdict(),
            intercept=np.concatenate([each.intercepts for each in self.margins]),
        )

    def _terms(self, rules: Rules, scores: Scores) -> pa.Table:
        column, rank = used = np.nonzero(rules.members[:, :, 0] != NO_TERM)
        distinct, index = np.unique(rules.members[used], axis=0, return_inverse=True)
        worded = [describe(members[members != NO_TERM], self.terms) for members in distinct]
        return self._table(
            column,
            rank=rank + 1,
            kind=pa.array([kind for kind, _ in worded], pa.string()).take(index.ravel()),
            string=pa.array([string for _, string in worded], pa.string()).take(index.ravel()),
            weight=rules.weights[column, -1, rank],
            r=finite_or_null(scores.r[used]),
            average_precision=finite_or_null(scores.average_precision[used]),
        )

    def _top_tokens(self, top_k: int) -> Iterator[pa.Table]:
        """A token at which an unsigned unit never fires is none of its top tokens."""
        spellings = pa.array(list(self.terms.table), pa.string())
        counts = self.fitted["counts"][list(self.terms.table.values())]
        for block, table in zip(blocks_of(len(self.units)), self.tables, strict=True):
            if self.units.sparse:
                unit, rank, token, means = sparse_selection.top_tokens(table, counts, top_k)
            else:
                best = top_tokens(table, counts, top_k)
                unit, rank = np.indices(best.shape).reshape(2, -1)
                token, means = best.ravel(), table[best.ravel(), unit]
            unit = unit + block.start
            kept = (self.scales.variance[unit] > 0) & (self.units.signed[unit] | (means > 0))
            yield self._table(
                unit[kept],
                rank=rank[kept] + 1,
                token=spellings.take(token[kept]),
                sites=counts[token[kept]].astype(np.int64),
                mean_activation=means[kept],
            )

    def _examples_of(self, number: int, block: slice, examples: Array) -> pa.Table:
        """A text is an example of a unit once at most, and of a level only if it peaks near it."""
        ids, count = examples["text_id"], examples.shape[1] - len(LEVELS)
        wanted, span = ids != NO_TEXT, self.scales.highest[block] - self.scales.lowest[block]
        wanted[:, count:] &= -examples["score"][:, count:] <= NEAR_A_LEVEL * span[:, None]
        for lower in range(count, ids.shape[1]):
            wanted[:, lower] &= ~((ids == ids[:, lower, None]) & wanted)[:, :lower].any(axis=1)
        misses = np.hstack([self.judged[f"{kind}.{number}"] for kind in MISSES])
        column, index = np.nonzero(np.hstack([wanted, misses["text_id"] != NO_TEXT]))
        examples = np.hstack([examples, misses])[column, index]
        slots = [  # the level, miss and rank of each of a unit's examples
            *((1.0, None, rank + 1) for rank in range(count)),
            *((level, None, 1) for level in LEVELS),
            *((None, f"too {kind}", rank + 1) for kind in MISSES for rank in range(WORST)),
        ]
        levels, kinds, ranks = (pa.array(each).take(index) for each in zip(*slots, strict=True))
        inside = ~np.isnan(examples["around"])
        edges = np.concatenate([[0], inside.sum(axis=1).cumsum()])
        return self._table(
            block.start + column,
            column=block.start + column,
            level=levels,
            miss=kinds,
            rank=ranks,
            text_id=examples["text_id"],
            place=examples["place"],
            first=(examples["place"] - BEFORE).clip(0),
            activations=pa.LargeListArray.from_arrays(edges, examples["around"][inside]),
        )

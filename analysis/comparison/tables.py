"""The tables of a comparison, in which each run is set beside the next."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pyarrow as pa

from ...common import UserError
from ..connection import query_tables
from ..run import Run
from ..scripts import script
from .changes import VOCABULARIES, changes, other_causes
from .matches import Profiles, match_units, shared_texts

FEWEST_TEXTS = 40  # with fewer than 20 in a half, the best of many units matches by chance


class Comparison:
    """`tables` has only those that the runs allow, and `notes` says what was left out, and why."""

    def __init__(self, runs: Mapping[str, Run], sample: int, close: float) -> None:
        self.runs, self.close = runs, close
        self.notes: list[str] = []
        parts: dict[str, list[pa.Table]] = {}
        for first, second in pairwise(runs):
            matched = list(self._matches(first, second, sample))
            changed = list(self._changes(first, second))
            if not matched and not changed:
                raise UserError(
                    f"{self.notes[-1]} Nor do both have concepts, or both glosses. "
                    "Finish `unitgloss explain` on both, or `unitgloss gloss`."
                )
            if not matched:
                kinds = " and ".join(name.replace("_", " ") for name, _ in changed)
                self.notes[-1] += f" They are compared by {kinds} alone."
            self.notes += self._caveats(first, second)
            for name, table in matched + changed:
                parts.setdefault(name, []).append(table)
        self.tables = {name: pa.concat_tables(tables) for name, tables in parts.items()}
        if (matches := self.tables.get("unit_matches")) is not None:
            self.tables["layer_matches"] = query_tables(
                script("comparison/layers"), {"close": close}, matches=_numbered(matches)
            )
            self.tables["unit_matches"] = matches.drop_columns("texts")
        if counts := [_counts(x, self.tables[x]) for x in VOCABULARIES if x in self.tables]:
            self.tables["changes"] = pa.concat_tables(counts)

    def _matches(self, first: str, second: str, sample: int) -> Iterator[tuple[str, pa.Table]]:
        pair, runs = f"{first} and {second}", (self.runs[first], self.runs[second])
        for name in (first, second):
            if not self.runs[name].done("top_texts"):
                self.notes.append(
                    f"The units of {pair} are not matched, as {name} has no finished sweep."
                )
                return
        ids = shared_texts(*runs, sample)
        if (count := len(ids[0])) < FEWEST_TEXTS:
            shared = f"only {count} texts, and {FEWEST_TEXTS} are needed" if count else "no text"
            why = f"The units of {pair} are not matched: their stored activations share {shared}."
            if any(run.sample_size for run in runs):
                why += " A larger --keep, or the same --seed, would store more of the same texts."
            self.notes.append(why)
            return
        if len({run.settings.get("pool") or "mean" for run in runs}) > 1:
            self.notes.append(f"One of {pair} has texts' means, and the other their peaks.")
        profiles = dict(zip((first, second), map(Profiles.of, runs, ids), strict=True))
        for name, other in ((first, second), (second, first)):
            found = match_units(profiles[name], profiles[other])
            found = found.add_column(2, "other_run", pa.repeat(other, len(found)))
            found = found.add_column(0, "run", pa.repeat(name, len(found)))
            yield "unit_matches", found.append_column("texts", pa.repeat(count, len(found)))

    def _changes(self, first: str, second: str) -> Iterator[tuple[str, pa.Table]]:
        runs = self.runs[first], self.runs[second]
        for name, vocabulary in VOCABULARIES.items():
            if all(run.done(vocabulary.stage) for run in runs):
                found = changes(vocabulary, *runs)
                found = found.add_column(0, "other_run", pa.repeat(second, len(found)))
                yield name, found.add_column(0, "run", pa.repeat(first, len(found)))

    def _caveats(self, first: str, second: str) -> Iterator[str]:
        for name, vocabulary in VOCABULARIES.items():
            what = name.replace("_", " ")
            have = [each for each in (first, second) if self.runs[each].done(vocabulary.stage)]
            if len(have) == 1:
                yield f"Of {first} and {second}, only {have[0]} has {what} to compare."
            elif have and (causes := other_causes(vocabulary, self.runs[first], self.runs[second])):
                yield (
                    f"{first} and {second} differ in {', '.join(causes)}, so even one model would "
                    f"gain and lose {what}."
                )


def _counts(name: str, changed: pa.Table) -> pa.Table:
    parameters: dict[str, object] = {"what": name.replace("_", " ")}
    return query_tables(script("comparison/counts"), parameters, changes=_numbered(changed))


def _numbered(table: pa.Table) -> pa.Table:
    return table.append_column("number", [np.arange(len(table))])

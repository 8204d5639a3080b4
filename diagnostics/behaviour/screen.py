"""Finding the few units that matter among thousands, by silencing groups and halving the worst."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ...common.arrays import Integers
from ...jobs.tasks import Task
from ...serving.inference import Inference
from ..diagnosis import Diagnosis
from ..stages import Tables
from .units import Units, ablations_table

SHARD = 16  # groups
FIRST_GROUPS = 4  # the first round has up to this many groups for each that it keeps
FEWEST_GROUPS = 4  # of a layer, in the first round: silencing more of it tells nothing of a unit

Groups = Sequence[tuple[str, Integers]]  # each a layer, and some of its units


@dataclass(frozen=True)
class Screen:
    """Keeps the `best` groups of each round. The last round's groups are single units."""

    units: Units
    layers: Sequence[str]
    best: int
    controls: int  # random units of each layer in which it finds any
    seed: int

    def run(self, diagnosis: Diagnosis, task: Task, first_id: int) -> None:
        """Add the units that it finds to `_ablations`, from `first_id` on, with their controls."""
        groups, rounds = self._first_groups(), 0
        while True:
            rounds += 1
            kept = self._keep(diagnosis, task, rounds, groups)
            if all(len(units) == 1 for _, units in kept):
                break
            groups = [(x, half) for x, units in kept for half in np.array_split(units, 2)]
            groups = [(layer, units) for layer, units in groups if len(units)]
        finalists = partial(self._finalists, kept, first_id)
        diagnosis.compute("finalists", finalists, ["_ablations"], "unit IS NOT NULL")

    def _first_groups(self) -> Groups:
        """Each layer in random parts, whose size is at most a power of two."""
        sizes = [self.units.sizes[layer] for layer in self.layers]
        size = min(sum(sizes) / (FIRST_GROUPS * self.best), max(sizes) / FEWEST_GROUPS)
        size = 2 ** int(np.ceil(np.log2(max(size, 1))))
        rng = np.random.default_rng([self.seed, 0])
        return [
            (layer, units)
            for layer, count in zip(self.layers, sizes, strict=True)
            for units in np.array_split(rng.permutation(count), -(-count // size))
        ]

    def _keep(self, diagnosis: Diagnosis, task: Task, number: int, groups: Groups) -> Groups:
        """Run one round, and return the groups that do most harm."""
        own = f"round = {number}"
        rows = partial(self._rows, number, groups)
        diagnosis.compute(f"groups {number}", rows, ["_screened_groups"], own)
        diagnosis.shards(
            f"screen {number}",
            work="diagnostics/screen",
            writes="_screened_margins",
            noun="groups",
            shard_size=SHARD,
            task=partial(_in_round, task=task, number=number),
            rows=own,
            round=number,
        )
        worst = """
            SELECT "group" FROM ablation_screen WHERE diagnosis = ? AND round = ?
            ORDER BY harm DESC, "group" LIMIT ?
        """
        kept = diagnosis.database.query(worst, diagnosis.key, number, self.best)
        return [groups[group - 1] for group in sorted(kept["group"].to_pylist())]

    def _rows(self, number: int, groups: Groups) -> Tables:
        """Group 0 is empty, for the intact model."""
        none = np.zeros(0, np.int64)
        columns = {
            "round": pa.repeat(number, len(groups) + 1),
            "ablation_id": np.arange(len(groups) + 1),
            "layer": [None, *(layer for layer, _ in groups)],
            "units": [none, *(np.sort(units) for _, units in groups)],
            "columns": [none, *(self.units.first[layer] + units for layer, units in groups)],
        }
        return {"_screened_groups": pa.table(columns)}

    def _finalists(self, kept: Groups, first_id: int) -> Tables:
        """The controls are drawn without regard to the screen, so a finalist may be one too."""
        kinds: dict[str, dict[int, str]] = defaultdict(dict)
        for layer, [unit] in kept:
            kinds[layer][int(unit)] = "screened"
        rows = []
        for layer, found in kinds.items():
            rng = np.random.default_rng([self.seed, 1, self.units.first[layer]])
            drawn = rng.permutation(self.units.sizes[layer])[: self.controls]
            found |= dict.fromkeys(drawn.tolist(), "unit")
            rows += [self.units.single(layer, unit, kind) for unit, kind in sorted(found.items())]
        return {"_ablations": ablations_table(rows, first_id)}


def _in_round(inference: Inference, shard: pa.Table, *, task: Task, number: int) -> pa.Table:
    rows = task(inference, shard).drop_columns("correct")
    return rows.append_column("round", pa.repeat(number, len(rows)))

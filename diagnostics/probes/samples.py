"""A target's samples, as arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...common import UserError
from ...common.arrays import Integers
from ..diagnosis import Diagnosis
from .regression import Array

Mask = NDArray[np.bool_]

FEWEST_SAMPLES = 10  # to train on, for a step to have a probe of its own


@dataclass(frozen=True)
class Samples:
    target: str
    rows: pa.Table  # see probe_samples.sql

    @classmethod
    def of(cls, diagnosis: Diagnosis) -> list["Samples"]:
        database = diagnosis.database
        database.run_script("diagnostics/probe_samples", diagnosis.parameters)
        names = "SELECT DISTINCT target FROM _probe_targets WHERE diagnosis = ? ORDER BY target"
        own = "FROM samples WHERE target = ? ORDER BY state"
        targets = database.query(names, diagnosis.key)["target"].to_pylist()
        found = [cls(target, database.query(own, target)) for target in targets]
        for each in found:
            if each.trains.all() or not each.trains.any():
                side = "held-out" if each.trains.any() else "training"
                raise UserError(f'No {side} text has a value of "{each.target}". Give more texts.')
        return found

    @cached_property
    def states(self) -> Integers:
        """Each sample's row among a layer's stored states."""
        return np.asarray(self.rows["state"])

    @cached_property
    def trains(self) -> Mask:
        return np.asarray(self.rows["trains"], bool)

    @cached_property
    def classes(self) -> pa.Array | None:
        return None if self.rows["class"].null_count else pc.unique(self.rows["class"]).sort()

    @cached_property
    def values(self) -> Array:
        """Numbers, or indices of `classes`."""
        if self.classes is None:
            return np.asarray(self.rows["value"])
        return np.asarray(pc.index_in(self.rows["class"], self.classes))

    @cached_property
    def steps(self) -> dict[int, Mask]:
        """A mask of the samples at each step that has enough to train on and some to test on."""
        steps = np.asarray(self.rows["step"], float)
        found, counts = np.unique(steps[self.trains & ~np.isnan(steps)], return_counts=True)
        kept = np.intersect1d(found[counts >= FEWEST_SAMPLES], steps[~self.trains])
        return {int(step): steps == step for step in kept}

    @cached_property
    def subsets(self) -> dict[str | None, Mask]:
        """A mask of the held-out samples in each subset. The key None stands for all of them."""
        subsets = np.asarray(self.rows["subset"], object)
        names = sorted(set(subsets[~self.trains]) - {None})
        return {None: ~self.trains} | {name: ~self.trains & (subsets == name) for name in names}

    def control(self, seed: int) -> Array:
        """Hewitt and Liang's control task: each word type gets a random one of the values."""
        types = pc.unique(self.rows["type"]).sort()
        drawn = np.random.default_rng(seed).choice(self.values[self.trains], len(types))
        return np.asarray(drawn[np.asarray(pc.index_in(self.rows["type"], types))])

"""The units that may be ablated, and random ones to set against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..common.arrays import Floats, Integers
from ..serving.graphs.ablation import ablatable
from ..serving.inference import Ablation, Inference
from ..serving.model import Layer, Model
from .engine.job import Job
from .predictions import Query


@dataclass(frozen=True)
class Units:
    """The live units of the layers that the output depends on, and how they vary in the corpus."""

    layers: Sequence[Layer]
    depth: Integers
    unit: Integers
    mean: Floats
    deviation: Floats
    fill: Floats  # what ablation sets it to: its mean over positions, whatever the pooling

    @classmethod
    def of_run(cls, query: Query, model: Model, layers: Sequence[Layer]) -> Self:
        peaks = layers[0].pool == "max"
        live = query(f"""
            SELECT
                depth, unit, mean_activation::FLOAT, deviation::FLOAT,
                {"mean" if peaks else "mean_activation"}::FLOAT AS fill
            FROM _ranges JOIN _spreads USING (layer, unit) JOIN layers USING (layer)
            {"JOIN _means USING (depth, unit)" if peaks else ""}
            WHERE NOT dead AND deviation > 0 ORDER BY depth, unit
        """)
        names = ablatable(model)
        reaching = np.array([layer.name in names for layer in layers])[live["depth"].to_numpy()]
        return cls(layers, *(column.to_numpy()[reaching] for column in live.columns))

    @classmethod
    def of_job(cls, job: Job) -> Self:
        return cls.of_run(job.database.query, job.model, job.layers)

    def __len__(self) -> int:
        return len(self.unit)

    def group(self, depth: int, units: Sequence[int]) -> Integers:
        """The indices of these units of one layer."""
        return np.flatnonzero((self.depth == depth) & np.isin(self.unit, units))

    def control(self, group: Integers, rng: np.random.Generator) -> Integers:
        """As many other units of the group's layer, or all of them if there are fewer."""
        others = np.setdiff1d(np.flatnonzero(np.isin(self.depth, self.depth[group])), group)
        return rng.permutation(others)[: len(group)]

    def ablation(self, groups: Sequence[Integers]) -> Ablation:
        """Text i has the units at the indices `groups[i]` set to their means."""
        text = np.arange(len(groups)).repeat([len(group) for group in groups])
        lost = np.concatenate(groups)
        return Ablation(self.layers, text, self.depth[lost], self.unit[lost], self.fill[lost])

    def scores(self, inference: Inference, texts: Sequence[str]) -> Floats:
        """[texts, these units]: activations, in standard deviations from the mean."""
        first = np.cumsum([0, *(layer.units for layer in self.layers)])
        activations = inference.activations(texts, self.layers)[:, first[self.depth] + self.unit]
        return (activations - self.mean) / self.deviation


def random_for(*numbers: int) -> np.random.Generator:
    """The same draws for the same trial, in whichever shard it runs."""
    return np.random.default_rng([number % 2**63 for number in numbers])

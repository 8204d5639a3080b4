"""The ids by which the pages know units. They count through all the layers."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Self

from ..analysis import Run

GLOSSED = """
    SELECT layer, list(unit ORDER BY unit) AS units
    FROM _glosses JOIN _gloss_layers USING (layer) GROUP BY layer, depth ORDER BY depth
"""


@dataclass(frozen=True)
class Numbering:
    """Some of a run's units. Those that were swept need not be those that were glossed."""

    units: Mapping[str, Sequence[int]]  # each layer's, in increasing order

    @classmethod
    def swept(cls, run: Run) -> Self:
        return cls(run.layer_units if run.done("top_texts") else {})

    @classmethod
    def glossed(cls, run: Run) -> Self:
        rows = run.sql(GLOSSED).to_pylist() if run.done("glosses") else []
        return cls({row["layer"]: row["units"] for row in rows})

    def __len__(self) -> int:
        return sum(map(len, self.units.values()))

    def __or__(self, other: Self) -> Self:
        """A layer that only `other` has goes before the next one that both have, or else last."""
        layers, place = list(self.units), len(self.units)
        for layer in reversed(list(other.units)):
            if layer in layers:
                place = layers.index(layer)
            else:
                layers.insert(place, layer)
        both = (sorted({*self.units.get(x, ()), *other.units.get(x, ())}) for x in layers)
        return type(self)(dict(zip(layers, both, strict=True)))

    @cached_property
    def ids(self) -> dict[str, range]:
        """Those of each layer."""
        ends = [0, *accumulate(map(len, self.units.values()))]
        return dict(zip(self.units, map(range, ends, ends[1:]), strict=True))

    def find(self, layer: str, unit: int) -> range:
        """The unit's id, if it has one."""
        units = self.units.get(layer, ())
        place = bisect_left(units, unit)
        return self.ids[layer][place : place + 1] if unit in units[place : place + 1] else range(0)

    def to_data(self) -> dict[str, object]:
        """For data.js. A layer's units are listed only if they do not simply count from 0."""
        return {
            "layer": list(self.units),
            "units": [len(ids) for ids in self.ids.values()],
            "first": [ids.start for ids in self.ids.values()],
            "chosen": [x if x[-1] >= len(x) else None for x in self.units.values()],
        }

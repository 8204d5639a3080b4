"""The units that `ablate` can silence, and the ablations that it makes of them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.errors import require_unit
from ...common.options import comma_listed
from ...serving.graphs.ablation import ablatable, first_columns
from ...serving.model import Model
from ...serving.network import Network

Unit = tuple[str, int]
Group = str | Sequence[Unit]  # "lstm1:5,lstm1:20", or [("lstm1", 5), ("lstm1", 20)]
Row = dict[str, Any]  # of `_ablations`

ABLATIONS = pa.schema(
    [
        *((name, pa.string()) for name in ("kind", "ablated", "layer")),
        *(("unit", pa.int32()), ("columns", pa.list_(pa.int32()))),
    ]
)


@dataclass(frozen=True)
class Units:
    sizes: Mapping[str, int]  # by layer, from the lowest
    first: Mapping[str, int]  # where each layer starts in a mask
    defaults: Sequence[str]

    @classmethod
    def of(cls, model: Model) -> Self:
        if model.cell is not None:
            network = Network.of(model)
            first = {layer: columns.start for layer, columns in network.units.items()}
            return cls(network.sizes, first, list(first))
        sizes = {layer.name: layer.units for layer in model.select_layers(ablatable(model))}
        return cls(sizes, first_columns(model), [x for x in model.default_layers if x in sizes])

    def layers(self, names: str | Sequence[str] | None) -> list[str]:
        """The layers that `--layers` stands for."""
        if names == "all":
            return list(self.sizes)
        wanted = self.defaults if names is None else set(map(self._layer, comma_listed(names)))
        return [layer for layer in self.sizes if layer in wanted]

    def group(self, group: Group) -> tuple[Unit, ...]:
        """The units that one `--group` stands for."""
        if isinstance(group, str):
            parts = [re.fullmatch(r"(.+):\s*([0-9]{1,9})\s*", part) for part in group.split(",")]
            group = [(part[1], int(part[2])) for part in parts if part] if all(parts) else []
        if not group:
            layer = self.defaults[-1]
            raise UserError(f"--group takes units with their layers, as in {layer}:5,{layer}:20.")
        units = sorted({(self._layer(layer), int(unit)) for layer, unit in group})
        for layer, unit in units:
            require_unit(layer, unit, self.sizes[layer])
        return tuple(units)

    def row(self, kind: str, name: str, units: Iterable[Unit]) -> Row:
        columns = [self.first[layer] + unit for layer, unit in units]
        return {"kind": kind, "ablated": name, "columns": columns}

    def single(self, layer: str, unit: int, kind: str = "unit") -> Row:
        return self.row(kind, f"{layer}:{unit}", [(layer, unit)]) | {"layer": layer, "unit": unit}

    def with_controls(
        self, units: Sequence[Unit], controls: int, rng: np.random.Generator
    ) -> Iterator[Row]:
        """A group's row, and those of random groups with as many units of each layer."""
        name = ",".join(f"{layer}:{unit}" for layer, unit in units)
        yield self.row("group", name, units)
        for _ in range(controls):
            drawn = [
                (layer, unit)
                for layer, count in Counter(layer for layer, _ in units).items()
                for unit in rng.choice(self.sizes[layer], count, replace=False).tolist()
            ]
            yield self.row("control", name, drawn)

    def _layer(self, name: str) -> str:
        """The layer called `name`. Other commands call lstm1 "lstm1.h", so that is accepted too."""
        for layer in (name.strip(), name.strip().removesuffix(".h")):
            if layer in self.sizes:
                return layer
        raise UserError(f'There is no layer "{name}" to ablate. Give {", ".join(self.sizes)}.')


def ablations_table(rows: Sequence[Row], first_id: int = 0) -> pa.Table:
    ids = first_id + np.arange(len(rows))
    return pa.Table.from_pylist(rows, ABLATIONS).append_column("ablation_id", [ids])

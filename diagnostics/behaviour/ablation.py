"""`unitgloss ablate`: behavioural tests with single units, or groups of them, silenced."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any, Unpack

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.errors import require_unit
from ...common.files import PathLike
from ...common.option_types import File, Names, Range, Spelling
from ...common.options import checked, comma_listed, listed
from ...common.progress import note
from ...serving.model import Model, load_model
from ...serving.network import Network
from ...text.suites import Item, Suites, read_suites
from ..diagnosis import Result, diagnose
from ..flags import SuiteFlags
from .masks import Block, count_correct
from .questions import Questions, item_table, require_language_model
from .surprisal import start_of

SHARD = 16  # ablations
BLOCK = 1024  # items that are read together

Unit = tuple[str, int]
Group = str | Sequence[Unit]  # "lstm1:5,lstm1:20", or [("lstm1", 5), ("lstm1", 20)]

ABLATIONS = pa.schema(
    [
        *((name, pa.string()) for name in ("kind", "ablated", "layer")),
        *(("unit", pa.int32()), ("columns", pa.list_(pa.int32()))),
    ]
)


@checked
def ablate(
    model: PathLike,
    data: Suites,
    db: File,
    *,
    layers: Names | None = None,
    group: Annotated[str | Sequence[Group], Spelling("LAYER:UNIT,...", "repeated")] = (),
    controls: Annotated[int, Range(1, 1_000_000)] = 99,
    **options: Unpack[SuiteFlags],
) -> Result:
    """Score test items with each unit, or each group, silenced. The table is `ablation_effects`.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Files or folders of test items, or "agreement" for seven generated tasks.
        db: A new file, or any run of this model.
        layers: Ablate each unit of these, such as lstm1. By default all, or none with `group`.
        group: Ablate these units together, such as lstm1:5,lstm1:20. Several may be given.
        controls: How many random groups to compare each `group` with.
    """
    limit, nonce, seed = options["limit"], options["nonce"], options["seed"]
    loaded = load_model(model)
    network = Network.of(loaded)
    require_language_model(loaded)
    groups = [_units(network, each) for each in listed(group)]
    singles = [] if groups and layers is None else _layers(network, layers)
    rows = list(_ablations(network, singles, groups, controls, np.random.default_rng(seed)))
    ablations = pa.Table.from_pylist(rows, ABLATIONS)
    items = list(read_suites(data, limit, nonce, seed))
    conditions, blocks = _prepare(loaded, items)
    with diagnose(
        "ablate",
        loaded,
        db,
        data=data,
        items={
            "test_items": item_table(items),
            "_ablated_conditions": conditions,
            "_ablations": ablations.append_column("ablation_id", [np.arange(len(rows))]),
        },
        settings={"limit": limit, "nonce": nonce, "seed": seed, "controls": controls},
        options=options,
    ) as diagnosis:
        diagnosis.shards(
            "ablation",
            work="diagnostics/ablate",
            writes="_ablated_counts",
            noun="ablations",
            shard_size=SHARD,
            task=partial(count_correct, blocks=blocks, conditions=len(conditions)),
        )
    return diagnosis.result


def _prepare(model: Model, items: list[Item]) -> tuple[pa.Table, list[Block]]:
    """The conditions, and the items in blocks whose shared prefixes are read once."""
    keys = dict.fromkeys((item.family, item.suite, item.condition) for item in items)
    ids = {key: index for index, key in enumerate(keys)}
    items = sorted(items, key=lambda item: [*item.variants.values()])
    condition = np.array([ids[item.family, item.suite, item.condition] for item in items])
    table = item_table(items)
    blocks = [
        (Questions(model, table[first : first + BLOCK], start_of(model)), condition[first:][:BLOCK])
        for first in range(0, len(items), BLOCK)
    ]
    skipped = [each.skipped for questions, _ in blocks for each in questions.asked]
    for reason, count in Counter(filter(None, skipped)).items():
        note(f"Not scored, {reason}: {count:,}.")
    if all(skipped):
        raise UserError(f"{model.name} can be scored on none of these items.")
    scored = np.bincount(condition[[not each for each in skipped]], minlength=len(ids))
    names = dict(zip(("family", "suite", "condition"), zip(*ids, strict=True), strict=True))
    counts = {"items": scored, "skipped": np.bincount(condition) - scored}
    return pa.table(names | counts | {"condition_id": list(ids.values())}), blocks


def _ablations(
    network: Network,
    layers: Sequence[str],
    groups: Sequence[Sequence[Unit]],
    controls: int,
    rng: np.random.Generator,
) -> Iterator[dict[str, Any]]:
    """A row for the intact model, each unit, each group, and each group's random controls.

    A control has as many units of each layer as its group.
    """

    def row(kind: str, name: str, units: Sequence[Unit]) -> dict[str, Any]:
        columns = [network.units[layer].start + unit for layer, unit in units]
        return {"kind": kind, "ablated": name, "columns": columns}

    yield row("intact", "", [])
    for layer in layers:
        for unit in range(network.sizes[layer]):
            yield row("unit", f"{layer}:{unit}", [(layer, unit)]) | {"layer": layer, "unit": unit}
    for units in dict.fromkeys(map(tuple, groups)):
        name = ",".join(f"{layer}:{unit}" for layer, unit in units)
        yield row("group", name, units)
        for _ in range(controls):
            drawn = [
                (layer, unit)
                for layer, count in Counter(layer for layer, _ in units).items()
                for unit in rng.choice(network.sizes[layer], count, replace=False).tolist()
            ]
            yield row("control", name, drawn)


def _layers(network: Network, names: str | Sequence[str] | None) -> list[str]:
    if names is None or names == "all":
        return list(network.sizes)
    wanted = {_layer(network, x) for x in comma_listed(names)}
    return [layer for layer in network.sizes if layer in wanted]


def _layer(network: Network, name: str) -> str:
    """The layer called `name`. Other commands call lstm1 "lstm1.h", so that is accepted too."""
    if (layer := name.strip().removesuffix(".h")) not in network.sizes:
        raise UserError(f'There is no layer "{name}" to ablate. Give {", ".join(network.sizes)}.')
    return layer


def _units(network: Network, group: Group) -> list[Unit]:
    if isinstance(group, str):
        parts = [re.fullmatch(r"(.+):\s*([0-9]{1,9})\s*", part) for part in group.split(",")]
        group = [(part[1], int(part[2])) for part in parts if part] if all(parts) else []
    if not group:
        raise UserError("--group takes units with their layers, as in lstm1:5,lstm1:20.")
    units = sorted({(_layer(network, layer), int(unit)) for layer, unit in group})
    for layer, unit in units:
        require_unit(layer, unit, network.sizes[layer])
    return units

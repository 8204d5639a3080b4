"""`unitgloss ablate`: behavioural tests with single units, or groups of them, silenced."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Unpack

import numpy as np
import pyarrow as pa

from ...common import UserError
from ...common.arrays import Integers
from ...common.files import PathLike
from ...common.option_types import Count, File, Names, Range, Spelling
from ...common.options import checked, listed
from ...common.progress import note
from ...serving.model import Model, load_model
from ...text.suites import Item, Suites, read_suites
from ..diagnosis import Result, diagnose
from ..flags import SuiteFlags
from .masks import Block, count_correct
from .questions import Questions, item_table, require_language_model
from .screen import Screen
from .surprisal import start_of
from .units import Group, Units, ablations_table

SHARD = 16  # ablations
BLOCK = 1024  # items that are read together
SCREENED = 20  # units that a screen finds, by default
MOST_UNSCREENED = 1024  # units of a transformer that are all ablated, by default


@checked
def ablate(
    model: PathLike,
    data: Suites,
    db: File,
    *,
    layers: Names | None = None,
    group: Annotated[str | Sequence[Group], Spelling("LAYER:UNIT,...", "repeated")] = (),
    controls: Annotated[int, Range(1, 1_000_000)] = 99,
    screen: Annotated[int, Range(0, 1_000_000)] | None = None,
    screen_items: Count = 64,
    **options: Unpack[SuiteFlags],
) -> Result:
    """Score test items with each unit, or each group, silenced. The table is `ablation_effects`.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Files or folders of test items, or "agreement" for seven generated tasks.
        db: A new file, or any run of this model.
        layers: Ablate each unit of these, such as lstm1 or ffn5. By default, those that the model
            names, or none with `group`.
        group: Ablate these units together, such as lstm1:5,lstm1:20. Several may be given.
        controls: How many random groups to compare each `group` with, and how many random units
            of its layer to compare a screened unit with.
        screen: Find this many units by halving groups, and ablate only those; or with 0, ablate
            every unit. By default, 20 for over 1,024 units of a transformer, and otherwise 0.
        screen_items: How many of the items the screen reads.
    """
    limit, nonce, seed = options["limit"], options["nonce"], options["seed"]
    loaded = load_model(model)
    require_language_model(loaded)
    units, rng = Units.of(loaded), np.random.default_rng(seed)
    groups = dict.fromkeys(map(units.group, listed(group)))
    singles = [] if groups and layers is None else units.layers(layers)
    if screen and not singles:
        raise UserError("--screen looks for single units. With --group, give --layers too.")
    many = sum(units.sizes[layer] for layer in singles) > MOST_UNSCREENED
    if screen is None and many and loaded.is_causal_transformer:
        screen = SCREENED

    rows = [units.row("intact", "", [])]
    if not screen:
        rows += [units.single(x, unit) for x in singles for unit in range(units.sizes[x])]
    rows += [row for each in groups for row in units.with_controls(each, controls, rng)]
    items = list(read_suites(data, limit, nonce, seed, options))
    questions = _Items(loaded, items)
    settings: dict[str, object] = {"limit": limit, "nonce": nonce, "seed": seed}
    settings["controls"] = controls
    if screen:
        settings |= {"layers": ",".join(singles), "screen": screen, "screen_items": screen_items}
    with diagnose(
        "ablate",
        loaded,
        db,
        data=data,
        items={
            "test_items": item_table(items),
            "_ablated_conditions": questions.conditions(),
            "_ablations": ablations_table(rows),
        },
        settings=settings,
        options=options,
    ) as diagnosis:
        count = partial(count_correct, conditions=len(questions.keys))
        if screen:
            task = partial(count, blocks=questions.sample(screen_items, seed))
            Screen(units, singles, screen, controls, seed).run(diagnosis, task, len(rows))
        diagnosis.shards(
            "ablation",
            work="diagnostics/ablate",
            writes="_ablated_counts",
            noun="ablations",
            shard_size=SHARD,
            task=partial(count, blocks=questions.blocks),
        )
    return diagnosis.result


class _Items:
    """The items in the order of their texts, and in blocks whose shared prefixes are read once."""

    def __init__(self, model: Model, items: list[Item]) -> None:
        self.keys = list(dict.fromkeys((item.family, item.suite, item.condition) for item in items))
        ids = {key: index for index, key in enumerate(self.keys)}
        items = sorted(items, key=lambda item: [*item.variants.values()])
        self._condition = np.array([ids[item.family, item.suite, item.condition] for item in items])
        self._model, self._table = model, item_table(items)
        self.blocks = self._blocks(np.arange(len(items)))
        skipped = [each.skipped for questions, _ in self.blocks for each in questions.asked]
        for reason, count in Counter(filter(None, skipped)).items():
            note(f"Not scored, {reason}: {count:,}.")
        if all(skipped):
            raise UserError(f"{model.name} can be scored on none of these items.")
        self._scored = np.flatnonzero([not each for each in skipped])

    def conditions(self) -> pa.Table:
        scored = np.bincount(self._condition[self._scored], minlength=len(self.keys))
        names = zip(("family", "suite", "condition"), zip(*self.keys, strict=True), strict=True)
        counts = {"items": scored, "skipped": np.bincount(self._condition) - scored}
        return pa.table(dict(names) | counts | {"condition_id": list(range(len(self.keys)))})

    def sample(self, count: int, seed: int) -> list[Block]:
        """Random items that can be scored, taken from each condition in turn."""
        rows = np.random.default_rng(seed).permutation(self._scored)
        turns = np.empty(len(rows), np.int64)
        for condition in np.unique(self._condition[rows]):
            own = self._condition[rows] == condition
            turns[own] = np.arange(own.sum())
        return self._blocks(np.sort(rows[np.argsort(turns, kind="stable")[:count]]))

    def _blocks(self, rows: Integers) -> list[Block]:
        start = start_of(self._model)
        return [
            (Questions(self._model, self._table.take(some), start), self._condition[some])
            for some in np.split(rows, range(BLOCK, len(rows), BLOCK))
        ]

"""A model's states along texts, stored for queries and plots."""

from collections.abc import Sequence
from typing import Any

from ...common import UserError
from ...common.errors import require_at_least
from ...common.files import PathLike
from ...common.options import listed
from ...jobs.runs.texts import layers_table
from ...serving.backend import BackendOptions
from ...serving.model import load_model
from ...text.annotated import Annotations, Wanted
from ...text.files.columns import Column
from ..diagnosis import Result, diagnose
from .data_options import Reading, check_steps, source_of
from .items import sequences_table, within
from .recorder import choose_layers, choose_pool, record


def states(
    model: PathLike,
    data: Annotations | None,
    db: PathLike,
    *,
    text: str | Sequence[str] = (),
    layers: str | Sequence[str] | None = None,
    units: Sequence[int] | None = None,
    pool: str | None = None,
    steps: Sequence[int] | None = None,
    agreement: bool = False,
    text_column: Column | None = None,
    group_column: Column | None = None,
    align_column: Column | None = None,
    format: str | None = None,
    limit: int | None = None,
    name: str | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    **backend: Any,
) -> Result:
    """Store every unit's state at each word of `data`, or of `text`. The report plots `units`.

    `unitgloss states --help` describes the options.
    """
    require_at_least(1, limit=limit)
    if (data is None) == (not text):
        raise UserError("Give DATA, or else --text.")
    loaded, options = load_model(model), BackendOptions.from_flags(**backend)
    chosen, pool = choose_layers(layers, loaded), choose_pool(pool, loaded)
    widest = max(layer.units for layer in chosen)
    if beyond := [unit for unit in units or () if not 0 <= unit < widest]:
        raise UserError(f"These layers have no unit {beyond[0]}. Theirs are 0 to {widest - 1}.")
    reading = Reading(Wanted(text_column, (), group_column, align_column), agreement, format, limit)
    items = reading.read({"text": listed(text)} if text else data)
    windows = [within(item, check_steps(steps)) for item in items]
    with diagnose(
        "states",
        loaded,
        db,
        data="text" if text else source_of(data),
        items={
            "_sequences": sequences_table(items, windows),
            "_state_layers": layers_table(chosen),
        },
        settings={"pool": pool, "steps": steps and list(steps), "limit": limit},
        name=name,
        overwrite=overwrite,
        ray=ray,
        backend=options,
        layers=chosen,
    ) as diagnosis:
        record(diagnosis, chosen, pool)
        plotted = sorted(set(units)) if units else None
        diagnosis.sql("plots", "diagnostics/plotted_units", ["_plotted_units"], units=plotted)
    return diagnosis.result

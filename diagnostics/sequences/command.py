"""A model's states along texts, stored for queries and plots."""

from collections.abc import Sequence
from typing import Annotated, Unpack

from ...common import UserError
from ...common.files import PathLike
from ...common.option_types import File, Spelling, Texts
from ...common.options import checked, listed
from ...jobs.runs.texts import layers_table
from ...serving.model import load_model
from ...text.annotations import Annotations
from ..diagnosis import Result, diagnose
from ..flags import SequenceFlags
from .data_options import Reading, check_steps, source_of
from .items import sequences_table, within
from .recorder import choose_layers, choose_pool, record


@checked
def states(
    model: PathLike,
    data: Annotations | None,
    db: File,
    *,
    text: Texts = (),
    units: Annotated[Sequence[int] | None, Spelling("N,...", "commas")] = None,
    **options: Unpack[SequenceFlags],
) -> Result:
    """Store every unit's state at each word of some texts.

    Args:
        model: A model directory, or a name in model_repository/.
        data: Files of texts.
        db: A new file, or any run of this model.
        text: A sentence, in place of `data`. Several may be given.
        units: The units that the report plots. By default, those that vary most.
    """
    steps, limit = options["steps"], options["limit"]
    if (data is None) == (not text):
        raise UserError("Give DATA, or else --text.")
    loaded = load_model(model)
    chosen, pool = choose_layers(options["layers"], loaded), choose_pool(options["pool"], loaded)
    widest = max(layer.units for layer in chosen)
    if beyond := [unit for unit in units or () if not 0 <= unit < widest]:
        raise UserError(f"These layers have no unit {beyond[0]}. Theirs are 0 to {widest - 1}.")
    reading = Reading.from_flags(options, targets=())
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
        options=options,
        layers=chosen,
    ) as diagnosis:
        record(diagnosis, chosen, pool)
        plotted = sorted(set(units)) if units else None
        diagnosis.sql("plots", "diagnostics/plotted_units", ["_plotted_units"], units=plotted)
    return diagnosis.result

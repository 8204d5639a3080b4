"""`unitgloss show`: a run's summary, a layer's units or a unit's card."""

from ...analysis import open_run
from ...common.files import PathLike
from ..terminal import diagnoses
from ..terminal.card import card
from ..terminal.predictions import predictions
from ..terminal.summary import layer_table, summary, warnings
from ..terminal.tables import console


def show(file: PathLike, layer: str | None = None, unit: int | None = None) -> None:
    with open_run(file) as run:
        if layer is None:
            parts = [*summary(run), *predictions(run), *warnings(run)] if run.has_corpus else []
            parts += diagnoses.listing(run)
        elif diagnoses.is_diagnosis(layer) and unit is None:
            parts = [*diagnoses.details(run, layer)]
        else:
            parts = [*(layer_table(run, layer) if unit is None else card(run, layer, unit))]
            parts += warnings(run)
        console().print(*parts, sep="\n")

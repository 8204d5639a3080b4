"""A run's summary, a layer's units, a unit's card or a diagnosis, as `unitgloss show` prints it."""

from ...analysis import open_run
from ...common.files import PathLike
from . import diagnoses
from .predictions import predictions
from .summary import card, layer_table, summary, warnings
from .tables import console


def print_run(file: PathLike, layer: str | None = None, unit: int | None = None) -> None:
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

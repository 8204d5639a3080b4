"""`unitgloss export`."""

from typing import Any

from ...common import UserError
from ...common.option_types import Folder
from ...common.options import values_of
from ...export import export_model, exporter
from ...export.exporter import SourceFlags
from ...serving.graphs.origins import producers_of
from ...serving.model import Model, load_model
from ..flags import command
from ..terminal.tables import console, plain, table


@command(export_model)
def export(*, out: Folder | None = None, list_layers: bool = False, **options: Any) -> None:
    """Print the model's layers.

    Args:
        out: The model directory to write.
        list_layers: Only print the choices for `layers`.
    """
    if list_layers:
        _print_layers(exporter.list_layers(options["source"], **values_of(SourceFlags, options)))
    elif out is None:
        raise UserError("Say where to write the model, with --out DIR.")
    else:
        directory = export_model(out=out, **options)
        _print_layers(load_model(directory))
        console().print(plain(f"Wrote {directory}. It matches its source."))


def _print_layers(model: Model) -> None:
    producers = {} if model.recipe else producers_of(model.stored_graph().graph)
    rows = [
        {
            "layer": layer.name,
            "units": layer.units,
            "stride": layer.stride,
            "ends at": layer.source if model.recipe else producers[layer.source].op_type,
            "analysed by default": layer.name in model.default_layers,
        }
        for layer in model.layers
    ]
    console().print(table(rows))

"""`unitgloss export`."""

from typing import Any

from ...common import UserError
from ...export import export_model, exporter
from ...serving.graphs.origins import producers_of
from ...serving.model import Model, load_model
from ..terminal.tables import console, plain, table

ONLY_FOR_WRITING = ("out", "layers", "class_names", "start", "overwrite")


def export(list_layers: bool = False, **options: Any) -> None:
    if list_layers:
        reading = {name: value for name, value in options.items() if name not in ONLY_FOR_WRITING}
        _print_layers(exporter.list_layers(**reading))
    elif "out" not in options:
        raise UserError("Say where to write the model, with --out DIR.")
    else:
        directory = export_model(**options)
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

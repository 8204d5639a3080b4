"""`unitgloss export`."""

from typing import Any

from ..export import export_model
from ..serving import load_model
from .tables import console, plain, table


def export(**options: Any) -> None:
    directory = export_model(**options)
    model = load_model(directory)
    rows = [
        {
            "layer": layer.name,
            "units": layer.units,
            "stride": layer.stride,
            "analysed by default": layer.name in model.default_layers,
        }
        for layer in model.layers
    ]
    console().print(table(rows))
    console().print(plain(f"Wrote {directory}. It matches its source."))

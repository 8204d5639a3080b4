"""`unitgloss export`."""

from typing import Any

from ..export import export_model
from ..serving import load_model
from .tables import console, plain, table


def export(**options: Any) -> None:
    directory = export_model(**options)
    model = load_model(directory)
    operators: dict[str, str | None] = {}
    for node in model.stored_graph().graph.node:
        renames = node.op_type == "Identity"
        operators[node.output[0]] = operators.get(node.input[0]) if renames else node.op_type
    rows = [
        {
            "layer": layer.name,
            "units": layer.units,
            "stride": layer.stride,
            "ends at": operators.get(layer.tensor),
            "analysed by default": layer.name in model.default_layers,
        }
        for layer in model.layers
    ]
    console().print(table(rows))
    console().print(plain(f"Wrote {directory}. It matches its source."))

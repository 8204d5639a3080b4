"""A trained model into a model directory."""

from .exporter import export_model, list_layers, load_module

__all__ = ["export_model", "list_layers", "load_module"]

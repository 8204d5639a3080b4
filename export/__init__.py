"""A trained model into a model directory."""

from .exporter import export_model, load_module

__all__ = ["export_model", "load_module"]

"""The model directory, graphs derived from it, and the backends that run them."""

from .model import Model, load_model
from .per_position import trace
from .triton.serve import serve

__all__ = ["Model", "load_model", "serve", "trace"]

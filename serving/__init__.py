"""The model directory, graphs derived from it, and the backends that run them."""

from .per_position import trace
from .triton.serve import serve

__all__ = ["serve", "trace"]

"""`compare`: its CSV files, its charts and its page."""

from .command import compare

__all__ = ["compare"]

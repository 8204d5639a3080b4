"""The report from a local server, with the pages that need the model."""

from .command import explore

__all__ = ["explore"]

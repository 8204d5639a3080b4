"""The report from a local server, with the pages that need the model."""

from .exploring import explore

__all__ = ["explore"]

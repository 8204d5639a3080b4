"""The stages of a run, and running their shards."""

from .job import explain, sweep

__all__ = ["explain", "sweep"]

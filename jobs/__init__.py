"""The stages of a run, and running their shards."""

from .job import explain, sweep
from .studies.study import study
from .validation.validating import validate

__all__ = ["explain", "study", "sweep", "validate"]

"""The stages of a run, and running their shards."""

from .audit.auditing import shortcuts
from .audit.why import why
from .job import explain, sweep
from .studies.study import study
from .validation.validating import validate

__all__ = ["explain", "shortcuts", "study", "sweep", "validate", "why"]

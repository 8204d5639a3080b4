"""The stages of a run, and running their shards."""

from .alignment.command import explain, sweep
from .audit.command import shortcuts
from .audit.why import why
from .studies.command import study
from .token_activations import activations
from .validation.command import validate

__all__ = ["activations", "explain", "shortcuts", "study", "sweep", "validate", "why"]

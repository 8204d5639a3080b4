"""The stages of a run, and running their shards."""

from .alignment.command import explain, sweep
from .audit.command import shortcuts
from .audit.why import why
from .glosses.command import gloss
from .studies.command import study
from .token_activations import activations
from .validation.command import validate

__all__ = ["activations", "explain", "gloss", "shortcuts", "study", "sweep", "validate", "why"]

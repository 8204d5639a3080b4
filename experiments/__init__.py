"""Recipes that train, run and compare."""

from .arithmetic import study_arithmetic
from .encoder_depth import compare_depths
from .paper import reproduce

__all__ = ["compare_depths", "reproduce", "study_arithmetic"]

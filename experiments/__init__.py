"""Recipes that train, run and compare. Each imports PyTorch only when it is called."""

from .arithmetic import study_arithmetic
from .encoder_depth import compare_depths
from .paper import reproduce

__all__ = ["compare_depths", "reproduce", "study_arithmetic"]

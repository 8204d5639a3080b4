"""What a sequence model computes, step by step: probes, ablation, decomposition, interventions."""

from .decomposing import decompose
from .diagnosis import Result

__all__ = ["Result", "decompose"]

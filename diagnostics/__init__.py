"""What a sequence model computes, step by step: probes, ablation, decomposition, interventions."""

from .diagnosis import Result

__all__ = ["Result"]

"""What a sequence model computes, step by step: probes, ablation, decomposition, interventions."""

from .decomposing import decompose
from .diagnosis import Result
from .intervening import intervene
from .probing import probe
from .storing import states

__all__ = ["Result", "decompose", "intervene", "probe", "states"]

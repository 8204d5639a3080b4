"""What a sequence model computes, step by step: probes, ablation, decomposition, interventions."""

from .ablating import ablate
from .decomposing import decompose
from .diagnosis import Result
from .intervening import intervene
from .probing import probe
from .scoring import score
from .storing import states

__all__ = ["Result", "ablate", "decompose", "intervene", "probe", "score", "states"]

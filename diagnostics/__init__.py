"""What a sequence model computes, step by step: probes, ablation, decomposition, interventions."""

from .behaviour.ablating import ablate
from .behaviour.scoring import score
from .decomposition.decomposing import decompose
from .diagnosis import Result
from .interventions.intervening import intervene
from .probes.probing import probe
from .sequences.storing import states

__all__ = ["Result", "ablate", "decompose", "intervene", "probe", "score", "states"]

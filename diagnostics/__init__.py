"""What a sequence model computes, step by step: probes, ablation, decomposition, interventions."""

from .behaviour.ablation import ablate
from .behaviour.scores import score
from .decomposition.command import decompose
from .diagnosis import Result
from .interventions.command import intervene
from .probes.command import probe
from .sequences.command import states

__all__ = ["Result", "ablate", "decompose", "intervene", "probe", "score", "states"]

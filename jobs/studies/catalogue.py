"""Every study. Its name is that of its view, in analysis/sql/studies/."""

from typing import NamedTuple

from ..engine.stage import Stage
from ..predictions import PREDICTIONS
from .stages import INCLUSION, LOSS_EFFECT, MATCH_ALL, OCCLUSION, SELECTIVITY_BY_M, SINGLE, VECTORS


class Study(NamedTuple):
    summary: str
    needs: tuple[Stage, ...] = ()  # in the order in which they run
    may_use: tuple[Stage, ...] = ()  # where the model and the run allow


CATALOGUE = {
    "concepts_per_layer": Study("each layer's 30 concepts with most units"),
    "granularity": Study("morphemes, words and phrases of each length, per layer"),
    "unique_concepts": Study("distinct concepts per layer"),
    "concepts_across_layers": Study("units per layer for the 30 commonest concepts"),
    "selectivity_by_m": Study(
        "selectivity with 1, 3, 5 and 10 concepts a unit", (MATCH_ALL, SINGLE, SELECTIVITY_BY_M)
    ),
    "interpretable_share": Study("units that a concept drives harder than any text does"),
    "frequency": Study("units and containing texts, for each concept of the last layer"),
    "frequency_correlation": Study("Pearson's r between those two"),
    "loss_effect": Study(
        "units and DEL, the rise in loss when it is occluded, for each concept of the last layer",
        (PREDICTIONS, LOSS_EFFECT),
    ),
    "loss_correlation": Study("Pearson's r between those two", (PREDICTIONS, LOSS_EFFECT)),
    "clusters": Study("the dendrogram of the last layer's 30 commonest concepts", (VECTORS,)),
    "co_occurrence": Study("how many units each two of those concepts share"),
    "concept_distance": Study("how far apart a unit's concepts are, per layer", (VECTORS,)),
    "vector_coverage": Study("concepts that have no word vector, per layer", (VECTORS,)),
    "pmi_alignments": Study("each unit's concepts by mutual information", (MATCH_ALL,)),
    "occlusion_alignments": Study(
        "each unit's concepts by what occluding them costs it", (MATCH_ALL, OCCLUSION)
    ),
    "inclusion_alignments": Study(
        "each unit's concepts by inclusion selectivity", (MATCH_ALL, INCLUSION)
    ),
    "single_alignments": Study("each unit's concepts by its activation on one copy", (SINGLE,)),
    "length_bias": Study(
        "how far DoA and those four scores favour long concepts",
        (MATCH_ALL, SINGLE),
        may_use=(INCLUSION, OCCLUSION),
    ),
}

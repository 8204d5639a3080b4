"""Every section, under its heading, in the report's order."""

from .section import Section
from .sections import (
    arithmetic,
    audit,
    behaviour,
    checks,
    decomposition,
    glosses,
    interventions,
    last_layer,
    layers,
    probes,
    selectivity,
    states,
)

GROUPS: dict[str, list[Section]] = {
    "How far the glosses hold": glosses.SECTIONS,
    "How far the concepts hold": checks.SECTIONS,
    "What the layers detect": layers.SECTIONS,
    "Selectivity": selectivity.SELECTIVITY,
    "Which concepts get more units": last_layer.MORE_UNITS,
    "How concepts relate": last_layer.RELATIONS,
    "Scores other than DoA": selectivity.OTHER_SCORES,
    "What the classifier leans on": audit.SECTIONS,
    "Behavioural tests": behaviour.SCORES,
    "Ablation": behaviour.ABLATIONS,
    "States": states.SECTIONS,
    "Probes": probes.SECTIONS,
    "Contextual decomposition": decomposition.SECTIONS,
    "Interventions": interventions.SECTIONS,
    "The arithmetic study": arithmetic.SECTIONS,
}

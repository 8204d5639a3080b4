"""Every section, under its heading, in the report's order."""

from . import audit, decomposition, probes, studies
from .section import Section

GROUPS: dict[str, list[Section]] = {
    "What the layers detect": studies.LAYERS,
    "What the classifier leans on": audit.SECTIONS,
    "States": probes.STATES,
    "Probes": probes.PROBES,
    "Contextual decomposition": decomposition.SECTIONS,
    "Interventions": probes.INTERVENTIONS,
}

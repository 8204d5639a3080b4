"""Every section, under its heading, in the report's order."""

from . import audit, decomposition, studies
from .section import Section

GROUPS: dict[str, list[Section]] = {
    "What the layers detect": studies.LAYERS,
    "Contextual decomposition": decomposition.SECTIONS,
    "What the classifier leans on": audit.SECTIONS,
}

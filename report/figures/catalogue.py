"""Every section, under its heading, in the report's order."""

from . import studies
from .section import Section

GROUPS: dict[str, list[Section]] = {
    "What the layers detect": studies.LAYERS,
}

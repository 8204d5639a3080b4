"""The charts of the studies, which docs/studies.md describes."""

from functools import partial

from .forms import lines
from .section import Section

LAYERS = [
    Section(
        name="unique_concepts",
        title="Distinct concepts",
        reading="How many different concepts the units of each layer are aligned to.",
        draw=partial(lines, x="layer", y="concepts"),
    ),
]

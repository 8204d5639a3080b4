"""What the layers detect. These studies need no stage."""

from functools import partial

import pyarrow as pa
from matplotlib.figure import Figure

from ..columns import Levels, melt, with_percentages
from ..fonts import CONCEPT
from ..forms import bars, heat_map, lines
from ..layout import from_zero
from ..section import Section
from ..style import BLUE, GREEN, ORANGE, ramp

KIND_COLOURS = {"morpheme": ORANGE, "word": BLUE, "phrase": GREEN}
SIZES = {
    "morphemes": "morpheme",
    "words": "word",
    **{f"phrases_of_{size}": f"{size} words" for size in range(2, 6)},
    "longer_phrases": "more",
}


def _commonest(rows: pa.Table) -> Figure:
    colours = [KIND_COLOURS[kind] for kind in Levels(rows, "kind").names]
    return bars(rows, "rank", "units", ticks="concept", by="kind", stacked=True, colours=colours)


def _granularity(rows: pa.Table) -> Figure:
    rows = melt(rows, "size", "alignments (%)", {f"{x} (%)": name for x, name in SIZES.items()})
    return bars(rows, "layer", "alignments (%)", by="size", stacked=True, colours=ramp(len(SIZES)))


def _unique(rows: pa.Table) -> Figure:
    names = {"alignments": "alignments", "concepts": "distinct concepts"}
    return from_zero(lines(melt(rows, "what", "count", names), "layer", "count", by="what"))


SECTIONS = [
    Section(
        name="concepts_per_layer",
        title="Commonest concepts",
        reading="Each layer's 30 concepts with most units. A long bar is a concept on which the "
        "layer spends many units.",
        draw=_commonest,
        each="layer",
    ),
    Section(
        name="granularity",
        title="Size of concepts",
        reading="Each layer's alignments, from morphemes to long phrases. If depth brings larger "
        "concepts, the colours of phrases take more of the lower bars.",
        query=with_percentages("FROM granularity", SIZES),
        draw=_granularity,
    ),
    Section(
        name="unique_concepts",
        title="Distinct concepts",
        reading="Where the lines are close, nearly every alignment is to a concept of its own. "
        "A wide gap means that the layer's units repeat each other.",
        draw=_unique,
    ),
    Section(
        name="concepts_across_layers",
        title="Concepts across layers",
        reading="The model's 30 commonest concepts. Read along a row: the brighter a cell, the "
        "more of that layer's units have the concept. Wider layers have more units to give.",
        query=f"SELECT rank, {CONCEPT} AS concept, layer, units FROM concepts_across_layers",
        draw=partial(heat_map, x="layer", y="rank", value="units", y_ticks="concept"),
    ),
    Section(
        name="interpretable_share",
        title="Interpretable units",
        reading="The share of live units that a replicated concept drives harder than any text of "
        "the corpus. An untrained network may pass this test too, so read it with the verdicts.",
        query='SELECT layer, 100 * share AS "live units (%)" FROM interpretable_share',
        draw=partial(bars, category="layer", value="live units (%)"),
    ),
]

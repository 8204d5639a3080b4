"""How well concepts drive their units, and how the scores that choose them compare."""

from functools import partial

import pyarrow as pa
from matplotlib.figure import Figure

from ....jobs.studies.catalogue import CATALOGUE
from ..columns import melt, with_percentages
from ..forms import bars, lines
from ..section import Section
from ..style import BLUE, GREEN, GREY, ORANGE, ramp

SETS = {
    name: name.replace("_", " ") for name in ("replicate", "one_instance", "inclusion", "random")
}
CHOICES = ("also_aligned", "other_morphemes", "other_words", "other_phrases")
SCORES = {
    "pmi": "mutual information",
    "occlusion": "occlusion",
    "inclusion": "inclusion selectivity",
    "single": "one copy",
}


def _by_m(rows: pa.Table) -> Figure:
    rows = melt(rows, "texts", "mean selectivity", SETS).rename_columns({"m": "M ="})
    return lines(
        rows, "layer", "mean selectivity", by="M =", panels="texts", same_scale=False,
        colours=ramp(len(rows["M ="].unique())),
    )  # fmt: skip


def _choices(rows: pa.Table) -> Figure:
    names = {f"{name} (%)": name.replace("_", " ") for name in CHOICES}
    rows = melt(rows, "concept", "choices (%)", names)
    colours = [GREY, ORANGE, BLUE, GREEN]
    return bars(rows, "layer", "choices (%)", by="concept", stacked=True, colours=colours)


def _length_bias(rows: pa.Table) -> Figure:
    names = {
        "characters": "characters of the best",
        "phrase_share": "share that are phrases",
        "r": "r of score and length",
    }
    return bars(melt(rows, "measure", "", names), "score", "", panels="measure", same_scale=False)


def _alignments_by(score: str) -> Section:
    counts = f"""
        WITH aligned AS (SELECT layer, unit, concept_id, true AS same FROM alignments)
        SELECT
            layer, count(same) AS also_aligned,
            count(*) FILTER (same IS NULL AND kind = 'morpheme') AS other_morphemes,
            count(*) FILTER (same IS NULL AND kind = 'word') AS other_words,
            count(*) FILTER (same IS NULL AND kind = 'phrase') AS other_phrases
        FROM {score}_alignments LEFT JOIN aligned USING (layer, unit, concept_id)
        JOIN layers USING (layer) GROUP BY layer, depth ORDER BY depth
    """
    return Section(
        name=f"{score}_alignments",
        title=f"Concepts by {SCORES[score]}",
        reading="Grey is the part of this score's choices that are the unit's aligned concepts "
        "too. The colours are the kinds of concept that it takes instead.",
        query=with_percentages(counts, CHOICES),
        stages=CATALOGUE[f"{score}_alignments"].needs,
        draw=_choices,
    )


SELECTIVITY = [
    Section(
        name="selectivity",
        title="Selectivity",
        reading="How much harder a unit fires on each set of texts than on texts without its "
        "concepts, in units of its range over the corpus. A point is the mean over a layer's "
        "units, and its band is one standard deviation. Random texts show what chance gives.",
        query=f"""
            SELECT
                layer, replace(texts, '_', ' ') AS texts, avg(value) AS selectivity,
                avg(value) - stddev_pop(value) AS low, avg(value) + stddev_pop(value) AS high
            FROM (UNPIVOT selectivity ON {", ".join(SETS)} INTO NAME texts VALUE value) AS long
            JOIN layers USING (layer)
            GROUP BY layer, depth, long.texts ORDER BY depth, list_position({[*SETS]}, long.texts)
        """,
        draw=partial(
            lines, x="layer", y="selectivity", by="texts", interval=("low", "high"),
            colours=[BLUE, ORANGE, GREEN, GREY],
        ),
    ),
    Section(
        name="selectivity_by_m",
        title="Selectivity by the number of concepts",
        reading="The same with each unit's M best concepts. Lines that lie together mean that "
        "later concepts are as good as the first. Each panel has its own scale.",
        draw=_by_m,
    ),
]  # fmt: skip

OTHER_SCORES = [
    *map(_alignments_by, SCORES),
    Section(
        name="length_bias",
        title="Bias towards long concepts",
        reading="For each score: the mean length of the concepts that it chooses, how many are "
        "phrases, and Pearson's r between a candidate's score and its length. A score whose r is "
        "far above 0 favours long candidates.",
        stages=CATALOGUE["length_bias"].needs,
        draw=_length_bias,
    ),
]

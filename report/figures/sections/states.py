"""States along a sentence."""

from functools import partial

from ..forms import lines
from ..section import Section

_ALONG = """
    WITH plotted AS (
        SELECT diagnosis, item_id, step, word, layer, depth, unit, activation, subset
        FROM states JOIN _plotted_units USING (diagnosis, unit)
        JOIN sequences USING (diagnosis, item_id) JOIN _state_layers USING (diagnosis, layer)
    )
"""
SECTIONS = [
    Section(
        name="states",
        title="States along a sentence",
        reading="Each line is a unit's value after each word. Gates run from 0, shut, to 1, open. "
        "`unitgloss states --units` chooses the units.",
        query=f"""{_ALONG}
            SELECT
                diagnosis || ', text ' || item_id AS text, layer, unit, step, word, activation
            FROM plotted WHERE subset IS NULL AND item_id < 4
            QUALIFY dense_rank() OVER (PARTITION BY diagnosis, item_id ORDER BY step) <= 60
            ORDER BY diagnosis, item_id, depth, unit, step
        """,
        draw=partial(
            lines,
            x="step",
            y="activation",
            by="unit",
            panels="layer",
            ticks="word",
            same_scale=False,
        ),
        each="text",
    ),
    Section(
        name="mean_states",
        title="Mean states by condition",
        reading="A unit's mean at each step, over the texts of each group. The words are those of "
        "the first text that has the step. Lines that stay apart show what the unit holds.",
        source="states",
        query=f"""{_ALONG}, steps AS (
                SELECT diagnosis, step, arg_min(word, item_id) AS word FROM plotted GROUP BY ALL
            )
            SELECT
                diagnosis || ', unit ' || unit AS unit, layer, subset AS "group", step, steps.word,
                avg(activation) AS "mean activation"
            FROM plotted JOIN steps USING (diagnosis, step) WHERE subset IS NOT NULL
            GROUP BY diagnosis, plotted.unit, depth, layer, subset, step, steps.word
            QUALIFY dense_rank() OVER (PARTITION BY diagnosis ORDER BY plotted.unit) <= 6
                AND dense_rank() OVER (PARTITION BY diagnosis ORDER BY subset) <= 8
                AND dense_rank() OVER (PARTITION BY diagnosis ORDER BY step) <= 60
            ORDER BY diagnosis, plotted.unit, depth, step, subset
        """,
        draw=partial(
            lines,
            x="step",
            y="mean activation",
            by="group",
            panels="layer",
            ticks="word",
            same_scale=False,
        ),
        each="unit",
    ),
]

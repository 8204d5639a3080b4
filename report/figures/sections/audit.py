"""The sections on a classifier's shortcuts."""

from functools import partial

from ..forms import bars
from ..section import Section

SECTIONS = [
    Section(
        name="shortcuts",
        title="The strongest cues",
        reading="How much more often the string flips a prediction than a control of its length "
        "does, with a 95% interval. Strong cues need not be spurious: that is for you to judge.",
        query="""
            SELECT
                rank, string, edit,
                100 * flips AS "predictions flipped beyond the control (%)",
                100 * low AS low, 100 * high AS high
            FROM (
                SELECT
                    rank, string, 'inserted' AS edit,
                    flips_on_insertion - insertion_control AS flips,
                    insertion_low AS low, insertion_high AS high
                FROM shortcuts
                UNION ALL
                SELECT
                    rank, string, 'removed', flips_on_removal - removal_control,
                    removal_low, removal_high
                FROM shortcuts
            )
            WHERE rank <= 20 ORDER BY rank, edit
        """,
        draw=partial(
            bars,
            category="rank",
            ticks="string",
            value="predictions flipped beyond the control (%)",
            by="edit",
            interval=("low", "high"),
        ),
    ),
]

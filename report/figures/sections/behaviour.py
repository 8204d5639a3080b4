"""Behavioural tests, and what ablation does to them."""

from functools import partial

from ..forms import bars, lines, scatter
from ..section import Section

INTERVAL = ("low", "high")
TEST = "concat_ws(' ', suite, nullif(nullif(condition, 'all'), 'prediction 1'))"
SCORED = "items, accuracy, low, high, out_of_vocabulary, other_skipped, with_unknown_words"

SCORES = [
    Section(
        name="accuracy_by_condition",
        title="Accuracy on each test",
        reading="The share of items on which the model prefers the grammatical sentence, or meets "
        "the suite's prediction, with 95% intervals. In agreement, SP is a singular subject with a "
        "plural noun after it. Chance is 0.5 for pairs. Items out of vocabulary are left out.",
        query=f"""
            SELECT diagnosis || ', ' || family AS family,
                if(family = 'BLiMP', suite, {TEST}) AS test, accuracy, low, high, items,
                out_of_vocabulary
            FROM accuracy_by_condition WHERE items > 0
            QUALIFY row_number() OVER (PARTITION BY diagnosis, family ORDER BY suite) <= 80
            ORDER BY 1, suite, condition
        """,
        draw=partial(bars, category="test", value="accuracy", interval=INTERVAL),
        each="family",
        table=f"SELECT diagnosis, family, {SCORED} FROM accuracy_by_family",
    ),
    Section(
        name="accuracy_by_attractors",
        title="Agreement across attractors",
        reading="An attractor is a noun of the other number between the subject and its verb. A "
        "model that follows the nearest noun falls below chance as soon as there is one.",
        query="""
            SELECT diagnosis || ', ' || family AS family, suite, attractors::VARCHAR AS attractors,
                accuracy, low, high, items
            FROM (
                FROM accuracy_by_attractors WHERE items > 0
                QUALIFY count(*) OVER (PARTITION BY diagnosis, family, suite) > 1
            ) AS several
            QUALIFY dense_rank() OVER (PARTITION BY diagnosis, several.family ORDER BY suite) <= 8
            ORDER BY 1, several.attractors, suite
        """,
        draw=partial(
            lines,
            x="attractors",
            y="accuracy",
            by="suite",
            interval=INTERVAL,
            reference=(0.5, "chance"),
        ),
        each="family",
    ),
]

ABLATIONS = [
    Section(
        name="ablated_units",
        title="What the loss of each unit does",
        reading="Each point is the network with one unit silenced, on the four tests that a single "
        "unit harms most. Most units change little, and so are the controls for the few that fall. "
        "The three that fall furthest are named.",
        source="ablation_effects",
        query=f"""
            SELECT diagnosis, {TEST} AS test, layer, unit, -harm AS "change in accuracy",
                if(harm > 0 AND row_number() OVER worst <= 3, unit::VARCHAR, NULL) AS name
            FROM ablation_effects SEMI JOIN (
                SELECT diagnosis, family, suite, condition FROM ablation_effects
                WHERE unit IS NOT NULL AND items > 0 GROUP BY diagnosis, family, suite, condition
                QUALIFY row_number() OVER (
                    PARTITION BY diagnosis ORDER BY max(harm) DESC, suite, condition
                ) <= 4
            ) USING (diagnosis, family, suite, condition)
            WHERE unit IS NOT NULL
            WINDOW worst AS (
                PARTITION BY diagnosis, family, suite, condition ORDER BY accuracy, layer, unit
            )
            ORDER BY diagnosis, test, layer, accuracy, unit
        """,
        draw=partial(
            scatter, x="unit", y="change in accuracy", by="layer", label="name", panels="test"
        ),
        each="diagnosis",
        table=f"""
            SELECT diagnosis, {TEST} AS test, ablated, items, intact, accuracy, low, high,
                control_accuracy AS "other units"
            FROM ablation_effects WHERE unit IS NOT NULL AND harm > 0
            ORDER BY harm DESC, diagnosis, test, ablated LIMIT 30
        """,
    ),
    Section(
        name="ablated_groups",
        title="Accuracy without a group of units",
        reading="A group matters if the network does worse without it than without as many units "
        "drawn at random from the same layers.",
        source="ablation_effects",
        query=f"""
            SELECT diagnosis || ', ' || ablated AS "group", {TEST} AS test, network,
                found AS accuracy,
                if(place = 2, low, NULL) AS low, if(place = 2, high, NULL) AS high
            FROM (
                FROM ablation_effects WHERE unit IS NULL AND items > 0
                QUALIFY row_number() OVER (
                    PARTITION BY diagnosis, ablated ORDER BY harm DESC, suite, condition
                ) <= 18 AND dense_rank() OVER (PARTITION BY diagnosis ORDER BY ablated) <= 6
            ), (
                VALUES (0, 'intact', intact), (1, 'without random units', control_accuracy),
                    (2, 'without the group', accuracy)
            ) AS networks(place, network, found)
            ORDER BY 1, 2, place
        """,
        draw=partial(bars, category="test", value="accuracy", by="network", interval=INTERVAL),
        each="group",
    ),
]

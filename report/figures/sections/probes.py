"""States along a sentence, probes and interventions."""

from functools import partial

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

from ..columns import numbers
from ..forms import bars, heat_map, lines
from ..section import Section

# One chart is drawn for each of a diagnosis's targets, or for each of their first few parts.
TARGET = "diagnosis || ', ' || target"
WITH_DEPTH = "JOIN _state_layers USING (diagnosis, layer)"
BEST_LAYERS = """
    SEMI JOIN (
        FROM probe_scores WHERE subset IS NULL
        QUALIFY row_number() OVER (PARTITION BY diagnosis, target ORDER BY score DESC, layer) <= {}
    ) USING (diagnosis, target, layer)
"""

_ALONG = f"""
    WITH plotted AS (
        SELECT diagnosis, item_id, step, word, layer, depth, unit, activation, subset
        FROM states JOIN _plotted_units USING (diagnosis, unit)
        JOIN sequences USING (diagnosis, item_id) {WITH_DEPTH}
    )
"""


def _matrix(rows: pa.Table, x: str, y: str) -> Figure:
    """Accuracies lie between chance and 1, so the colours start at the lowest."""
    figure, scores = heat_map(rows, x, y, "score"), numbers(rows, "score")
    figure.axes[0].set(xlabel=x, ylabel=y)
    if 0 < (lowest := np.nanmin(scores, initial=1)) < np.nanmax(scores, initial=0):
        figure.axes[0].collections[0].set_clim(vmin=lowest)
    return figure


STATES = [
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

PROBES = [
    Section(
        name="probe_scores",
        title="What probes read from each layer",
        reading="Held-out scores, with 95% intervals. A layer has learned a target if its "
        "probe beats the majority and the untrained network. The control task has arbitrary labels "
        "for each word: a high score there means that a probe could have memorised the words.",
        query=f"""
            SELECT
                {TARGET} || ': ' || measure AS target, layer, probe, found AS score,
                if(probe = 'trained', low, NULL) AS low, if(probe = 'trained', high, NULL) AS high
            FROM probe_scores {WITH_DEPTH}, (
                VALUES (0, 'trained', score), (1, 'untrained network', untrained),
                    (2, 'control task', control), (3, 'majority', majority)
            ) AS probes(place, probe, found)
            WHERE subset IS NULL AND found IS NOT NULL ORDER BY 1, depth, place
        """,
        draw=partial(bars, category="layer", value="score", by="probe", interval=("low", "high")),
        each="target",
    ),
    Section(
        name="probe_subsets",
        title="Probes on each group of texts",
        reading="The same probes, scored apart on each group. For agreement, the groups are the "
        "sentences whose verb the model gets right and wrong.",
        source="probe_scores",
        query=f"""
            SELECT
                {TARGET} || ': ' || measure AS target, layer,
                subset || ' (' || texts || ')' AS "group", score, low, high
            FROM probe_scores {WITH_DEPTH} WHERE subset IS NOT NULL
            QUALIFY dense_rank() OVER (PARTITION BY diagnosis ORDER BY subset) <= 12
            ORDER BY 1, depth, subset
        """,
        draw=partial(bars, category="layer", value="score", by="group", interval=("low", "high")),
        each="target",
    ),
    Section(
        name="probe_masking",
        title="A few units, or many",
        reading="The best layer's score when only its k most important units are kept, or only "
        "they are removed, beside k random ones. If a refitted probe does well without them, the "
        "other units hold the same information.",
        query=f"""
            SELECT
                {TARGET} || ', ' || layer AS target,
                action || ' k' || if(refitted, ', and refit', '') AS masking,
                k::VARCHAR AS k, units, score
            FROM probe_masking {BEST_LAYERS.format(1)},
                (VALUES ('most important', top), ('random', random)) AS chosen(units, score)
            ORDER BY 1, 2, probe_masking.k, units
        """,
        draw=partial(lines, x="k", y="score", by="units", panels="masking"),
        each="target",
    ),
    Section(
        name="probe_steps",
        title="Probes step by step",
        reading="The score of a probe that is trained and tested at one step, on the four best "
        "layers. For agreement, step 0 is the subject.",
        source="temporal_generalisation",
        query=f"""
            SELECT {TARGET} AS target, layer, coalesce(subset, 'all') AS texts,
                tested_step AS step, score
            FROM temporal_generalisation {BEST_LAYERS.format(4)} {WITH_DEPTH}
            WHERE trained_step = tested_step
            QUALIFY dense_rank() OVER (PARTITION BY diagnosis ORDER BY subset NULLS FIRST) <= 8
            ORDER BY 1, depth, subset NULLS FIRST, step
        """,
        draw=partial(lines, x="step", y="score", by="texts", panels="layer"),
        each="target",
    ),
    Section(
        name="temporal_generalisation",
        title="Generalisation across steps",
        reading="Each row is the probe of one step, tested at every step, on the two best layers. "
        "A block of high scores shows steps that hold the target in the same way.",
        query=f"""
            SELECT
                {TARGET} || ', ' || layer AS target,
                trained_step AS "trained at step", tested_step AS "tested at step", score
            FROM temporal_generalisation {BEST_LAYERS.format(2)} WHERE subset IS NULL ORDER BY ALL
        """,
        draw=partial(_matrix, x="tested at step", y="trained at step"),
        each="target",
    ),
    Section(
        name="spatial_generalisation",
        title="Generalisation across layers and gates",
        reading="Each row is the probe of one layer, trained on all steps, and each column a layer "
        "of the same width that it is tested on. The table has this matrix for each step too.",
        query=f"""
            SELECT {TARGET} AS target, trained_layer AS "trained on", tested_layer AS "tested on",
                score
            FROM spatial_generalisation
            JOIN (SELECT diagnosis, layer AS trained_layer, depth AS down FROM _state_layers)
                USING (diagnosis, trained_layer)
            JOIN (SELECT diagnosis, layer AS tested_layer, depth AS across FROM _state_layers)
                USING (diagnosis, tested_layer)
            WHERE subset IS NULL AND step IS NULL
            QUALIFY bool_or(down <> across) OVER (PARTITION BY diagnosis)
            ORDER BY 1, down, across
        """,
        draw=partial(_matrix, x="tested on", y="trained on"),
        each="target",
    ),
]

INTERVENTIONS = [
    Section(
        name="interventions",
        title="Editing the subject's number",
        reading="Accuracy on the verb after one edit: towards the true number, towards "
        "the wrong one, or as far in a random direction. If the first helps, the second harms and "
        "the third does neither, the network uses what the probes read. The true edit is told the "
        "answer, so it does not make a better model.",
        query="""
            SELECT
                diagnosis, if(edit = 'none', edit, edit || ', eta ' || eta) AS edit,
                accuracy, low, high
            FROM interventions WHERE subset IS NULL ORDER BY diagnosis, rowid
        """,
        draw=partial(bars, category="edit", value="accuracy", interval=("low", "high")),
        each="diagnosis",
        table="""
            SELECT
                diagnosis, edit, eta, items, accuracy, repaired, broken,
                verb_change AS "verb moves (bits)", other_change AS "other words move (bits)"
            FROM interventions WHERE subset IS NULL ORDER BY diagnosis, rowid
        """,
    ),
    Section(
        name="intervention_words",
        title="What an edit does to the other words",
        reading="How far each word's surprisal moves, either way, on average. An edit that touches "
        "only number moves the verb, at 0, and little else. This is at the largest eta.",
        query="""
            SELECT
                diagnosis, edit, position - verb AS "words after the verb",
                avg(abs(change)) AS "change (bits)"
            FROM intervention_words JOIN _verbs USING (diagnosis, item_id)
            SEMI JOIN (SELECT diagnosis, max(eta) AS eta FROM interventions GROUP BY ALL)
                USING (diagnosis, eta)
            WHERE edit <> 'none' AND abs(position - verb) <= 8 AND change IS NOT NULL
            GROUP BY 1, 2, 3 ORDER BY 1, list_position(['true', 'wrong', 'random'], edit), 3
        """,
        draw=partial(lines, x="words after the verb", y="change (bits)", by="edit"),
        each="diagnosis",
    ),
]

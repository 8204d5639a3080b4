"""What probes read, and how far they generalise."""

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


def _matrix(rows: pa.Table, x: str, y: str) -> Figure:
    """A heat map of scores. The colours start at the lowest, since accuracies lie above chance."""
    figure, scores = heat_map(rows, x, y, "score"), numbers(rows, "score")
    figure.axes[0].set(xlabel=x, ylabel=y)
    if 0 < (lowest := np.nanmin(scores, initial=1)) < np.nanmax(scores, initial=0):
        figure.axes[0].collections[0].set_clim(vmin=lowest)
    return figure


SECTIONS = [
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

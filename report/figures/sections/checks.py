"""How far the concepts hold: the verdicts, and the checks of `validate`."""

from functools import partial

import pyarrow as pa
from matplotlib.figure import Figure

from ....analysis.run import VERDICTS
from ..fonts import CONCEPT
from ..forms import bars, heat_map, lines, scatter
from ..layout import RULE
from ..section import Section
from ..style import BLUE, GREEN, GREY, ORANGE, PINK, SKY

RISE = "rise in loss, beyond that of random units"


def _against_second(rows: pa.Table) -> Figure:
    figure = scatter(rows, "AUC on the run's corpus", "AUC on the second corpus")
    figure.axes[0].axline((0.5, 0.5), slope=1, **RULE)
    return figure


def _rises(rows: pa.Table, category: str, ticks: str | None = None) -> Figure:
    return bars(
        rows, category, RISE, by="texts", interval=("low", "high"), ticks=ticks,
        colours=[BLUE, GREY],
    )  # fmt: skip


SECTIONS = [
    Section(
        name="verdicts",
        title="Verdicts",
        reading="Each layer's units, by how well their concepts predict them on texts that did "
        "not choose those concepts. Rely only on those that are supported.",
        source="evidence",
        query=f"""
            SELECT layer, verdict, count(unit) AS units
            FROM layers CROSS JOIN unnest({VERDICTS}) WITH ORDINALITY AS each(verdict, place)
            LEFT JOIN evidence USING (layer, verdict)
            WHERE EXISTS (FROM evidence)
            GROUP BY layer, depth, verdict, place ORDER BY depth, place
        """,
        draw=partial(
            bars, category="layer", value="units", by="verdict", stacked=True,
            colours=[BLUE, SKY, ORANGE, GREY, GREEN, PINK],
        ),
    ),
    Section(
        name="twin",
        title="Beside the untrained twin",
        reading="The twin is the same network with fresh weights. What it scores comes from the "
        "architecture and the method, so only the gap between the bars is owed to training.",
        query="""
            WITH both_runs AS (
                SELECT 'trained' AS model, layer, verdict, interpretable
                FROM evidence JOIN units USING (layer, unit) WHERE EXISTS (FROM twin)
                UNION ALL SELECT 'untrained twin', layer, verdict, interpretable FROM twin
            )
            SELECT
                layer, model, test,
                100 * avg(if(test = 'supported', verdict = 'supported', interpretable)::INTEGER)
                    AS "live units (%)"
            FROM both_runs JOIN layers USING (layer)
            CROSS JOIN unnest(['supported', 'interpretable']) AS _(test)
            WHERE verdict <> 'dead'
            GROUP BY layer, depth, model, test ORDER BY depth, model, test DESC
        """,
        draw=partial(
            bars, category="layer", value="live units (%)", by="model", panels="test",
            colours=[BLUE, GREY],
        ),
    ),
    Section(
        name="second_evidence",
        title="On a second corpus",
        reading="Each point is a unit whose concepts could be tested on both corpora. One near the "
        "dotted line holds as well on the second. An AUC of 0.5 is chance.",
        query="""
            SELECT
                layer, unit, first.auc AS "AUC on the run's corpus",
                second.auc AS "AUC on the second corpus"
            FROM evidence AS first JOIN second_evidence AS second USING (layer, unit)
            JOIN layers USING (layer)
            WHERE first.q_value IS NOT NULL AND second.q_value IS NOT NULL ORDER BY depth, unit
        """,
        draw=_against_second,
    ),
    Section(
        name="insertion",
        title="Inserting a concept",
        reading="How far a unit rises when one of its concepts is put into a text that lacks it, "
        "in the unit's standard deviations over the corpus. The line is a layer's median, and "
        "the band holds the middle half of its alignments.",
        query="""
            SELECT
                layer, median(effect_size) AS "effect size",
                quantile_cont(effect_size, 0.25) AS low, quantile_cont(effect_size, 0.75) AS high
            FROM insertion JOIN layers USING (layer) GROUP BY layer, depth ORDER BY depth
        """,
        draw=partial(
            lines, x="layer", y="effect size", interval=("low", "high"), reference=(0, "no effect")
        ),
    ),
    Section(
        name="ablation",
        title="Ablating a unit",
        reading="How much more the loss rises without a unit than without a random one of its "
        "layer: the mean over units, and two standard errors. If the model uses a unit for its "
        "concepts, the rise is above 0 on the texts that have them, and not on the others.",
        query=f"""
            SELECT
                layer, if(contains, 'texts with its concepts', 'texts without') AS texts,
                avg(excess) AS "{RISE}",
                "{RISE}" - 2 * stddev_samp(excess) / sqrt(count(excess)) AS low,
                "{RISE}" + 2 * stddev_samp(excess) / sqrt(count(excess)) AS high
            FROM (SELECT *, loss_change - random_loss_change AS excess FROM ablation)
            JOIN layers USING (layer) GROUP BY layer, depth, contains ORDER BY depth, contains DESC
        """,
        draw=partial(_rises, category="layer"),
    ),
    Section(
        name="group_ablation",
        title="Ablating all the units of a concept",
        reading="The same for the 15 largest groups of units that share a concept, against as "
        "many random units. The standard errors are over texts: where a line crosses 0, "
        "validate with more of them.",
        query=f"""
            SELECT
                dense_rank() OVER (ORDER BY len(ablated.units) DESC, depth, concept_id) AS rank,
                layer || ': ' || {CONCEPT} AS "group", len(ablated.units) AS units,
                if(contains, 'texts with the concept', 'texts without') AS texts,
                loss_change - random_loss_change AS "{RISE}",
                "{RISE}" - 2 * standard_error AS low, "{RISE}" + 2 * standard_error AS high
            FROM group_ablation AS ablated
            JOIN layers USING (layer) JOIN concepts USING (concept_id)
            QUALIFY rank <= 15 ORDER BY rank, contains DESC
        """,
        draw=partial(_rises, category="rank", ticks="group"),
    ),
    Section(
        name="class_effects",
        title="Classes that units favour",
        reading="A unit is counted under the class whose logit it raises most, on texts with its "
        "concepts. A bright row is a class that many units work for. At most 30 classes are shown.",
        query="""
            WITH favoured AS (
                SELECT layer, unit, arg_max(class, logit) AS class FROM class_effects
                GROUP BY ALL HAVING max(logit) > 0
            ), commonest AS (
                SELECT class, count(*) AS total FROM favoured
                GROUP BY ALL ORDER BY total DESC, class LIMIT 30
            )
            SELECT class, layer, count(unit) AS units
            FROM commonest CROSS JOIN (FROM layers SEMI JOIN class_effects USING (layer))
            LEFT JOIN favoured USING (layer, class)
            GROUP BY class, total, layer, depth ORDER BY total DESC, class, depth
        """,
        draw=partial(heat_map, x="layer", y="class", value="units"),
    ),
]  # fmt: skip

"""The sections on the arithmetic study."""

from functools import partial

import pyarrow as pa
from matplotlib.figure import Figure

from ..forms import bars, lines
from ..section import Section

ERROR = "mean squared error"


def _along_an_expression(rows: pa.Table) -> Figure:
    """Plot values along an expression. Tokens stay upright, as a slanted + is hard to read."""
    figure = lines(rows, "position", "result", by="source", ticks="token")
    for token in figure.axes[0].get_xticklabels():
        token.set(rotation=0, horizontalalignment="center")
    return figure


SECTIONS = [
    Section(
        name="arithmetic_by_length",
        title="Error by length",
        reading="The networks were trained on 1, 2, 4, 5 and 7 numerals. Always answering 0 would "
        "give 36.7 for each numeral. The best network was chosen on validation data.",
        source="arithmetic_cells",
        query=f"""
            SELECT
                upper(cell) AS cell, language[2:]::INTEGER AS numerals,
                unnest(['best network', 'mean of the networks']) AS network,
                unnest([best, mean]) AS "{ERROR}"
            FROM arithmetic_cells WHERE length(language) = 2
        """,
        draw=partial(lines, x="numerals", y=ERROR, by="cell", panels="network"),
    ),
    Section(
        name="arithmetic_by_branching",
        title="Error by branching",
        reading="Each cell's best network, on nine numerals. Branching to the left is "
        "simplest: no minus then reaches past the next numeral.",
        source="arithmetic_cells",
        query=f"""
            SELECT
                upper(cell) AS cell, best AS "{ERROR}",
                CASE language WHEN 'L9L' THEN 'left' WHEN 'L9R' THEN 'right' ELSE 'any' END
                    AS branching
            FROM arithmetic_cells WHERE starts_with(language, 'L9')
        """,
        draw=partial(bars, category="branching", value=ERROR, by="cell"),
    ),
    Section(
        name="arithmetic_strategies",
        title="Which strategy the network follows",
        reading="How well a linear probe reads each strategy's running result, and its mode, from "
        "the state. The higher line is the likelier account.",
        query="""
            SELECT
                strategy, language[2:]::INTEGER AS numerals,
                unnest(['result (Pearson''s r)', 'mode (accuracy)']) AS target,
                unnest([r, mode_accuracy]) AS score
            FROM arithmetic_strategies WHERE length(language) = 2
        """,
        draw=partial(lines, x="numerals", y="score", by="strategy", panels="target"),
    ),
    Section(
        name="arithmetic_readouts",
        title="Each strategy against its probe",
        reading="The running result that a strategy implies after each token, and what its probe "
        "reads from the state, on the first test expressions of five and of nine numerals.",
        source="probe_predictions",
        query="""
            WITH shown AS (
                FROM sequences WHERE diagnosis = 'probe:strategies' AND split = 'test'
                    AND subset IN ('L5', 'L9')
                QUALIFY item_id = min(item_id) OVER (PARTITION BY subset)
            )
            SELECT
                concat(subset, ', ', target) AS expression, position, words[position + 1] AS token,
                unnest(['strategy', 'probe']) AS source, unnest([value, predicted_value]) AS result
            FROM probe_predictions JOIN shown USING (diagnosis, item_id)
            WHERE probe = 'trained' AND target LIKE '% result'
            ORDER BY item_id, target, position, source DESC
        """,
        draw=_along_an_expression,
        each="expression",
    ),
]

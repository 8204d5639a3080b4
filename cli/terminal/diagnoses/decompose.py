"""What `unitgloss decompose` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ..tables import plain, table

AGREEMENT = """
    SELECT
        suite, condition, items, accuracy,
        by_subject AS "by subject", by_biases AS "by biases", by_start AS "by start"
    FROM decomposed_agreement WHERE diagnosis = ?
"""
LARGEST = """
    SELECT
        token AS after, word AS predicts, logit,
        arg_max(focus, abs(contribution)) AS "most due to",
        arg_max(contribution, abs(contribution)) AS contribution
    FROM contributions WHERE diagnosis = ? AND item_id = 0 AND kind = 'token'
    GROUP BY position, token, word, logit ORDER BY position
"""


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    if rows := run.sql(AGREEMENT, diagnosis).to_pylist():
        yield plain("How often the right verb wins, and by one contribution on its own:")
        yield table(rows)
    else:
        yield plain("The first text, with the token that weighs most on each prediction:")
        yield table(run.sql(LARGEST, diagnosis).to_pylist())
    yield plain("The table `contributions` has them all. `unitgloss report` draws them.", "dim")

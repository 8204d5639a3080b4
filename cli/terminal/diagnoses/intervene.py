"""What `unitgloss intervene` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ..tables import INTERVAL, plain, table


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    effects = f"""
        SELECT
            coalesce(subset, 'all') AS subset, edit, eta, items, accuracy,
            {INTERVAL}, repaired, broken,
            margin_change AS margin, verb_change AS verb, other_change AS "other words"
        FROM interventions WHERE diagnosis = ?
        ORDER BY interventions.subset NULLS FIRST, interventions.rowid
    """
    yield table(run.sql(effects, diagnosis).to_pylist())
    yield plain(
        "The last three are in bits: the right form's gain over the wrong one, and how far the "
        "surprisal of the verb, and of each other later word, moves either way.",
        "dim",
    )

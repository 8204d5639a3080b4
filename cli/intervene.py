"""`unitgloss intervene`."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from .. import diagnostics
from ..analysis import Run
from .show import show
from .tables import plain, table


def intervene(**options: Any) -> None:
    result = diagnostics.intervene(**options)
    show(result.db, result.diagnosis)


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    effects = """
        SELECT
            coalesce(subset, 'all') AS subset, edit, eta, items, accuracy,
            printf('%.3f–%.3f', low, high) AS "95% interval", repaired, broken,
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

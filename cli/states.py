"""`unitgloss states`."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from .. import diagnostics
from ..analysis import Run
from .show import show
from .tables import grid, plain

MOST_COLUMNS, MOST_WORDS = 12, 40


def states(data: list[str] | None = None, **options: Any) -> None:
    result = diagnostics.states(data=data or None, **options)
    show(result.db, result.diagnosis)


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    cells = run.sql(
        """
        SELECT
            layer || '[' || unit || ']' AS name,
            list(word ORDER BY position) AS words, list(activation ORDER BY position) AS values
        FROM states JOIN _plotted_units USING (diagnosis, layer, unit)
        JOIN _state_layers USING (diagnosis, layer)
        WHERE diagnosis = $1 AND item_id = 0
        GROUP BY name, depth, unit
        ORDER BY row_number() OVER (PARTITION BY depth ORDER BY unit), depth LIMIT $2
        """,
        diagnosis,
        MOST_COLUMNS,
    ).to_pylist()
    if cells:
        rows = list(zip(cells[0]["words"], *(cell["values"] for cell in cells), strict=True))
        yield grid(["word", *(cell["name"] for cell in cells)], rows[:MOST_WORDS])
    yield plain(
        "These are a few units on the first text. The table `states` has all, and "
        "`unitgloss report` plots them.",
        "dim",
    )

"""What `unitgloss states` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ..tables import grid, plain

MOST_WORDS = 12


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    along = """
        SELECT
            layer, unit,
            list(word ORDER BY position)[:$2] AS words,
            list(activation ORDER BY position)[:$2] AS activations
        FROM states
        JOIN _plotted_units USING (diagnosis, unit) JOIN _state_layers USING (diagnosis, layer)
        WHERE diagnosis = $1 AND item_id = 0 GROUP BY unit, depth, layer ORDER BY unit, depth
    """
    if rows := run.sql(along, diagnosis, MOST_WORDS).to_pylist():
        cells = [[row["unit"], row["layer"], *row["activations"]] for row in rows]
        yield grid(["unit", "layer", *rows[0]["words"]], cells)
    yield plain(
        "This is how the first text begins. The table `states` has every unit and word, and "
        "`unitgloss report` plots these units.",
        "dim",
    )

"""What `unitgloss ablate` found."""

from collections.abc import Iterator

from rich.console import RenderableType

from ....analysis import Run
from ..tables import INTERVAL, plain, table

EFFECTS = f"""SELECT suite, condition, items, intact, ablated, accuracy,
    {INTERVAL}, control_accuracy AS controls"""
OWN = "FROM ablation_effects WHERE diagnosis = ?"
SECTIONS = {
    "The unit of each layer that each condition misses most. Its controls are the others.": f"""
        {EFFECTS} {OWN} AND unit IS NOT NULL AND items > 0
        QUALIFY row_number() OVER (
            PARTITION BY family, suite, condition, layer ORDER BY accuracy, unit
        ) = 1
        ORDER BY family, suite, condition, layer""",
    "Groups. Their controls are random groups of the same size.": f"""
        {EFFECTS}, p_value {OWN} AND unit IS NULL""",
}


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    for title, query in SECTIONS.items():
        if rows := run.sql(query, diagnosis).to_pylist():
            yield plain(f"\n{title}")
            yield table(rows)

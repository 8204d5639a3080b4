"""A classifier's accuracy and confusion matrices on a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from ...analysis import Run
from ...analysis.audit import confusion
from ...common.spreadsheets import rows_of
from .tables import grid, plain


def predictions(run: Run) -> Iterator[RenderableType]:
    """Nothing, unless the predictions have been made and the corpus has labels."""
    if not run.done("predictions") or "classes_from" not in run.settings:
        return
    for row in run.sql("FROM accuracy").to_pylist():
        where = "" if row["split"] is None else f" on {row['split']}"
        yield plain(
            f"\nAccuracy{where}: {row['accuracy']:.1%} ({row['low']:.1%} to {row['high']:.1%}), "
            f"with {row['errors']:,} of {row['texts']:,} texts wrong",
            "bold",
        )
        matrix = confusion(run, row["split"])
        yield grid(matrix.column_names, list(rows_of(matrix.to_reader())))

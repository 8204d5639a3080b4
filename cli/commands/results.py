"""`unitgloss show` and `sql`."""

import signal
from typing import Any

from ...analysis import open_run
from ...common.files import PathLike
from ...common.progress import note
from ...jobs.alignment.status import estimates
from ..flags import command
from ..signals import handled_by
from ..terminal.output import Output
from ..terminal.overview import print_run


@command()
def show(file: PathLike, layer: str | None = None, unit: int | None = None) -> None:
    """Print a run, a layer or a unit.

    Args:
        file: A run database.
        layer: A layer, or a diagnosis such as probe:tags.
        unit: The unit's number, from 0.
    """
    print_run(file, layer, unit)


@command(Output)
def sql(file: PathLike, query: str, **printing: Any) -> None:
    """Print the result of a query.

    Args:
        file: A run database, which is opened read-only.
        query: In DuckDB's SQL.
    """
    output = Output(**printing)
    # DuckDB can stay deaf to Python's handlers for a whole query. Nothing here needs tidying up.
    with open_run(file) as run, handled_by(signal.SIG_DFL):
        if run.half_done:
            note(f"Warning: this run is unfinished, at {run.half_done[0]}. Rows are missing.")
        if notice := estimates(run):
            note(notice)
        output.print(run.stream(query, to_print=True))

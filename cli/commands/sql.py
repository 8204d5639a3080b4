"""`unitgloss sql`."""

import signal

from ...analysis import open_run
from ...common.files import PathLike
from ...common.progress import note
from ..signals import handled_by
from ..terminal.output import Output


def sql(
    file: PathLike, query: str, csv: bool = False, json: bool = False, raw: bool = False
) -> None:
    output = Output(csv, json, raw)
    # DuckDB can stay deaf to Python's handlers for a whole query. Nothing here needs tidying up.
    with open_run(file) as run, handled_by(signal.SIG_DFL):
        if run.half_done:
            note(f"Warning: this run is unfinished, at {run.half_done[0]}. Rows are missing.")
        output.print(run.stream(query))

"""`unitgloss sql`."""

import signal
from contextlib import ExitStack

from ..analysis import open_run
from ..common.files import PathLike
from .output import Output


def sql(
    file: PathLike, query: str, csv: bool = False, json: bool = False, raw: bool = False
) -> None:
    output = Output(csv, json, raw)
    with open_run(file) as run, ExitStack() as stack:
        # DuckDB can stay deaf to Python's handler for a whole query. Nothing here needs tidying up.
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_DFL))
        output.print(run.stream(query))

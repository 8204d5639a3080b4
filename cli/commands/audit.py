"""`unitgloss shortcuts` and `why`."""

import json as json_format
import shlex
from dataclasses import asdict
from typing import Any

from ... import jobs
from ...analysis import open_run
from ...common.files import PathLike
from ...common.progress import note
from ..flags import command
from ..terminal.explanation import explanation
from ..terminal.output import Output
from ..terminal.shortcuts import mined_strings, own_concepts
from ..terminal.tables import console


@command(jobs.shortcuts, Output)
def shortcuts(file: PathLike, **options: Any) -> None:
    output = Output.take_from(options)
    found = jobs.shortcuts(file, **options)
    if output.csv or output.json:
        output.print(found.to_reader())
        return
    with open_run(file) as run:
        parts = own_concepts if "concepts" in options else mined_strings
        console().print(*parts(run, found.to_pylist()), sep="\n")
        worst = run.sql("SELECT text_id FROM predictions WHERE NOT correct ORDER BY -loss LIMIT 1")
    for text_id in worst["text_id"].to_pylist():
        note(f"Next, its worst error: unitgloss why {shlex.quote(str(file))} --text-id {text_id}")


@command(jobs.why)
def why(*, json: bool = False, **options: Any) -> None:
    """Print the explanation.

    Args:
        json: Print all of it, as JSON.
    """
    found = jobs.why(**options)
    if json:
        print(json_format.dumps(asdict(found), indent=1))
    else:
        console().print(*explanation(found), sep="\n")

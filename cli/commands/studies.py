"""`unitgloss study`."""

from typing import Any

import pyarrow as pa

from ... import jobs
from ...common import UserError
from ...common.files import PathLike
from ...jobs.studies.catalogue import CATALOGUE
from ..flags import command
from ..terminal.output import Output


@command(jobs.study, Output)
def study(
    file: PathLike | None = None,
    names: list[str] | None = None,
    out: PathLike | None = None,
    **options: Any,
) -> None:
    """Print the studies' names, or one study, or else write them.

    Args:
        file: A finished run. Without one, the studies are listed.
    """
    output = Output.take_from(options)
    if file is None:
        if out is not None or options:
            raise UserError("Give the run database: unitgloss study FILE ...")
        rows = [{"study": name, "shows": each.summary} for name, each in CATALOGUE.items()]
        output.print(pa.Table.from_pylist(rows).to_reader())
    elif out is not None:
        if output != Output():
            raise UserError(
                "--out writes CSV files and prints nothing. Leave out --csv and --json."
            )
        jobs.study(file, names or None, out=out, **options)
    elif names and len(names) == 1:
        [result] = jobs.study(file, names, **options).values()
        output.print(result.to_reader())
    else:
        raise UserError("Name one study, or give --out DIR. `unitgloss study` lists them.")

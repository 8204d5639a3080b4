"""`unitgloss report`, `explore` and `compare`."""

import contextlib
from pathlib import Path
from typing import Any

from ... import report as reports
from ...common.files import PathLike
from ..flags import command
from ..terminal.tables import console, plain, table


@command(reports.report)
def report(**options: Any) -> None:
    print(reports.report(**options).resolve().as_uri())


@command(reports.explore)
def explore(**options: Any) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # how a server is meant to end
        reports.explore(**options)


@command(reports.compare)
def compare(out: PathLike | None = None, **options: Any) -> None:
    tables = reports.compare(out=out, **options)
    for name in ("layer_matches", "changes"):
        if name in tables:
            console().print(table(tables[name].to_pylist()), plain(""))
    if out is not None:
        print(Path(out, "index.html").resolve().as_uri())

"""`unitgloss report` and `unitgloss explore`."""

import contextlib
from typing import Any

from ... import report as reports
from ..flags import command


@command(reports.report)
def report(**options: Any) -> None:
    print(reports.report(**options).resolve().as_uri())


@command(reports.explore)
def explore(**options: Any) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # how a server is meant to end
        reports.explore(**options)

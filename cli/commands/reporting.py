"""`unitgloss report` and `unitgloss explore`."""

import contextlib
from typing import Any

from ... import report as reports


def report(**options: Any) -> None:
    print(reports.report(**options).resolve().as_uri())


def explore(**options: Any) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # how a server is meant to end
        reports.explore(**options)

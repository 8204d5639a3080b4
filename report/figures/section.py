"""The declaration of one section of the report's figures."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
from matplotlib.figure import Figure

from ...jobs.engine.stage import Stage

Draw = Callable[[pa.Table], Figure]


@dataclass(frozen=True, kw_only=True)
class Section:
    """A section is shown if the run has its `source`, and its `query` or `table` returns a row."""

    name: str  # of its files
    title: str
    reading: str  # how to read it
    source: str = ""  # a table or view; by default, the one called `name`
    stages: tuple[Stage, ...] = ()  # must be done first; saves a slow query that finds nothing
    query: str = ""  # the rows to draw; by default, all of the source
    draw: Draw | None = None
    each: str | None = None  # a column: there is a chart for each of its values
    table: str | None = None  # a query, whose result is shown as it is

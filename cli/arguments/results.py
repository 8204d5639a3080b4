"""The commands that read a run."""

from . import shared
from .command import Add, command


@command(
    "show",
    "commands.show:show",
    "print a run's summary, a layer's units or a unit's card",
    "run.duckdb block3 17",
)
def show(add: Add) -> None:
    add("file", metavar="FILE", help="a run database")
    add(
        "layer", metavar="LAYER", nargs="?", default=None, help="or a diagnosis, such as probe:tags"
    )
    add("unit", metavar="UNIT", nargs="?", default=None, type=int, help="counted from 0")


@command("sql", "commands.sql:sql", "query a run", 'run.duckdb "FROM alignments LIMIT 5"')
def sql(add: Add) -> None:
    add("file", metavar="FILE", help="a run database")
    add("query", metavar="QUERY", help="DuckDB SQL; the run is opened read-only")
    shared.output(add)


@command(
    "report",
    "commands.reporting:report",
    "write a run as a static site: units, concepts and figures",
    "run.duckdb --out report",
)
def report(add: Add) -> None:
    add("file", metavar="FILE", help="a run database")
    add(
        "--out", metavar="DIR", required=True, help="the site's folder; an older report is replaced"
    )
    add(
        "--shading",
        metavar="SECONDS",
        type=float,
        help="time to spend marking where units fire; 0 for none, inf for all (default: 20)",
    )
    shared.moved_model(add)
    shared.backend(add)


@command(
    "explore",
    "commands.reporting:explore",
    "browse a run, and try texts and concepts on its model",
    "run.duckdb",
)
def explore(add: Add) -> None:
    add("file", metavar="FILE", help="a run database")
    add("--port", metavar="N", type=int, help="on 127.0.0.1; 0 takes a free one (default: 8050)")
    shared.preprocess(add, "for typed texts, as in the run's own job")
    shared.moved_model(add)
    shared.backend(add)

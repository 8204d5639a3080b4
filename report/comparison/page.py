"""The page of a comparison."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path

import pyarrow as pa

from ...analysis.comparison.changes import VOCABULARIES
from ...analysis.comparison.tables import Comparison
from ...analysis.connection import query_tables
from ..figures import Chart
from ..figures.forms import bars, lines
from ..figures.layout import from_zero
from ..figures.writer import write_chart
from ..page import Page
from ..renderer import render
from ..site import copy_assets

LISTED = 15  # of the concepts or terms that are gained, and of those that are lost
SHARE = "units with a close match (%)"
ARROW = " → "
STEP = f"run || '{ARROW}' || other_run AS runs"


def write_page(comparison: Comparison, folder: Path) -> None:
    context = {
        "page": Page("comparison", "Comparison", styles=("figures",)),
        "model": "comparison",
        "pages": [],
        "unfinished": [],
        "estimates": None,
        "comparison": comparison,
        "charts": {chart.name: chart for chart in _charts(comparison, folder / "figures")},
        "steps": [_step(comparison, *pair) for pair in pairwise(comparison.runs)],
    }
    (folder / "index.html").write_text(render("comparison", context), "utf-8")
    copy_assets(folder)


def _charts(comparison: Comparison, folder: Path) -> Iterator[Chart]:
    """Two runs get bars. More get lines, in their order."""
    tables, names = comparison.tables, list(comparison.runs)
    if tables.get("layer_matches"):
        forwards = "list_position($names, run) < list_position($names, other_run)"
        query = f"""
            SELECT {STEP}, layer, 100 * share AS "{SHARE}" FROM layers
            WHERE len($names) = 2 OR {forwards}
        """
        rows = query_tables(query, {"names": names}, layers=tables["layer_matches"])
        draw = (
            partial(bars, category="layer", value=SHARE, by="runs")
            if len(names) == 2
            else lambda rows: from_zero(lines(rows, "runs", SHARE, by="layer"))
        )
        if rows:
            rows = rows if len(names) == 2 else _at_every_step(rows, names)
            yield write_chart(draw, rows, "Close matches", folder, "matches")
    if tables.get("changes") and len(names) > 2:
        query = f"""
            SELECT {STEP}, what, unnest(['kept', 'gained', 'lost']) AS change,
                unnest([kept, gained, lost]) AS count
            FROM changes WHERE layer IS NULL
        """
        rows = _at_every_step(query_tables(query, {}, changes=tables["changes"]), names)
        draw = partial(lines, x="runs", y="count", by="change", panels="what", same_scale=False)
        yield write_chart(lambda x: from_zero(draw(x)), rows, "Changes", folder, "changes")


def _at_every_step(rows: pa.Table, names: list[str]) -> pa.Table:
    """`rows` has a step, a series and a value. Where a series lacks a step, its line gets a gap."""
    values = {tuple(key): value for *key, value in map(dict.values, rows.to_pylist())}
    series = dict.fromkeys(key[1:] for key in values)
    keys = [(ARROW.join(step), *each) for step in pairwise(names) for each in series]
    return pa.table([*zip(*keys, strict=True), [*map(values.get, keys)]], schema=rows.schema)


def _step(comparison: Comparison, first: str, second: str) -> dict[str, object]:
    def select(name: str, query: str) -> pa.Table | None:
        if name not in comparison.tables:
            return None
        own = "WITH own AS (FROM rows WHERE list_has_all($pair, [run, other_run]))"
        return query_tables(own + query, {"pair": [first, second]}, rows=comparison.tables[name])

    def commonest(name: str, change: str) -> pa.Table | None:
        return select(
            name,
            f"""
            SELECT string AS {change}, kind, units + other_units AS units FROM own
            WHERE layer IS NULL AND change = '{change}' LIMIT {LISTED}
            """,
        )

    layers = """
        SELECT run AS "units of", layer, texts, units AS live, tested, close, share,
            median_r AS "median r"
        FROM own
    """
    return {
        "runs": (first, second),
        "layers": select("layer_matches", layers),
        "counts": select(
            "changes", "SELECT what, coalesce(layer, 'all') AS layer, kept, gained, lost FROM own"
        ),
        "lists": {
            name.replace("_", " "): found
            for name in VOCABULARIES
            if (found := [x for change in ("gained", "lost") if (x := commonest(name, change))])
        },
    }

"""What `unitgloss score` found."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from ....analysis import Run
from ..tables import INTERVAL, plain, table

MEASURES = f"""items, accuracy, {INTERVAL},
    out_of_vocabulary AS "out of vocabulary" """
OWN = "WHERE diagnosis = ?"
SKIPPED = f"""SELECT skipped, count(*) AS items FROM outcomes {OWN} AND skipped IS NOT NULL
    GROUP BY ALL ORDER BY ALL"""


def summary(run: Run, diagnosis: str) -> Iterator[RenderableType]:
    def rows(query: str) -> list[dict[str, Any]]:
        return list(run.sql(query, diagnosis).to_pylist())

    conditions = rows(f"SELECT suite, condition, {MEASURES} FROM accuracy_by_condition {OWN}")
    yield table(conditions)
    attractors = rows(f"SELECT suite, attractors, {MEASURES} FROM accuracy_by_attractors {OWN}")
    if any(row["attractors"] for row in attractors):
        yield plain("\nBy attractors", "bold")
        yield table(attractors)
    if len(conditions) > 1:
        yield plain("\nIn all", "bold")
        yield table(rows(f"SELECT family, {MEASURES} FROM accuracy_by_family {OWN}"))
    for row in rows(SKIPPED):
        yield plain(f"Not scored, {row['skipped']}: {row['items']:,}.", "yellow")
    [unknown] = rows(f"SELECT count(correct) FILTER (unknown_words) AS items FROM outcomes {OWN}")
    if unknown["items"]:
        yield plain(f"Scored, with an unknown word in the context: {unknown['items']:,}.", "yellow")

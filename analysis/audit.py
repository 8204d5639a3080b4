"""Reading what `shortcuts` found, for the terminal and the report alike."""

from collections import Counter

import pyarrow as pa

from .run import Run
from .scripts import script

MOST_CLASSES = 15  # in a matrix


def confusion(run: Run, split: str | None) -> pa.Table:
    """A row for each actual class and a column for each predicted one. Of many classes, the
    commonest confusions instead."""
    classes = run.sql("SELECT name FROM _classes ORDER BY class")["name"].to_pylist()
    cells = "SELECT actual, predicted, texts FROM confusion WHERE split IS NOT DISTINCT FROM ?"
    if len(classes) > MOST_CLASSES:
        commonest = "AND actual <> predicted ORDER BY texts DESC, actual, predicted LIMIT ?"
        return run.sql(f"{cells} {commonest}", split, MOST_CLASSES)
    rows = run.sql(cells, split).to_pylist()
    counts = Counter({(row["actual"], row["predicted"]): row["texts"] for row in rows})
    columns = [[counts[actual, predicted] for actual in classes] for predicted in classes]
    return pa.table([classes, *columns], names=["actual \\ predicted", *classes])


def best_units(run: Run, count: int) -> pa.Table:
    """The units that each of the user's concepts predicts best, overall and within its class."""
    return run.sql(script("audit/best_units"), count)

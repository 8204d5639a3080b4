"""A classifier's accuracy and confusion matrices on a terminal."""

from collections import Counter
from collections.abc import Iterator

from rich.console import RenderableType

from ..analysis import Run
from .tables import grid, plain

MOST_CLASSES = 15  # in a matrix; of more, the commonest confusions are listed


def predictions(run: Run) -> Iterator[RenderableType]:
    """Nothing, unless the corpus has labels and the predictions have been made."""
    if run.settings.get("stage.predictions.state") != "done":
        return
    if run.settings.get("classes_from") != "labels":
        return
    classes = run.sql("SELECT name FROM _classes ORDER BY class")["name"].to_pylist()
    for row in run.sql("FROM accuracy").to_pylist():
        where = "" if row["split"] is None else f" on {row['split']}"
        yield plain(
            f"\nAccuracy{where}: {row['accuracy']:.1%} ({row['low']:.1%} to {row['high']:.1%}), "
            f"with {row['errors']:,} errors in {row['texts']:,} texts",
            "bold",
        )
        cells = run.sql("FROM confusion WHERE split IS NOT DISTINCT FROM ?", row["split"])
        counts = Counter({(x["actual"], x["predicted"]): x["texts"] for x in cells.to_pylist()})
        if len(classes) <= MOST_CLASSES:
            matrix = [[actual, *(counts[actual, each] for each in classes)] for actual in classes]
            yield grid(["actual \\ predicted", *classes], matrix)
        else:
            wrong = [(*pair, n) for pair, n in counts.most_common() if pair[0] != pair[1]]
            yield grid(["actual", "predicted", "texts"], wrong[:MOST_CLASSES])

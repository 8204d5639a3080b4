"""The chart of `unitgloss depths`, which has no run."""

import pyarrow as pa
from matplotlib.figure import Figure

from .forms import lines
from .layout import from_zero
from .style import BLUE, GREY

METRICS = {"bleu": "BLEU", "chrf": "chrF"}


def by_depth(table: pa.Table) -> Figure:
    points = [
        {"encoder blocks": row["depth"], "score": row[prefix + name], "of": title, "by": sources}
        for row in table.to_pylist()
        for name, title in METRICS.items()
        for prefix, sources in (("", "own sources"), ("shuffled_", "shuffled sources"))
    ]
    figure = lines(
        pa.Table.from_pylist(points), "encoder blocks", "score",
        by="by", panels="of", same_scale=False, colours=[BLUE, GREY],
    )  # fmt: skip
    figure.axes[0].set_xticks(table["depth"].to_pylist())
    return from_zero(figure)

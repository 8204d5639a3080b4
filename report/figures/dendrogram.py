"""The tree of the view `clusters`."""

import pyarrow as pa
from matplotlib.figure import Figure

from . import layout
from .columns import Levels
from .style import BLUE


def dendrogram(rows: pa.Table) -> Figure:
    leaves = rows.filter(rows["place"].is_valid()).sort_by("place")
    figure, [axes] = layout.grid(Levels(rows, None), layout.LINE * max(len(leaves), 3), True, True)
    tips = {node: (0.0, float(place)) for place, node in enumerate(leaves["node"].to_pylist())}
    for merge in rows.filter(rows["place"].is_null()).to_pylist():
        (left, top), (right, bottom) = tips[merge["left_node"]], tips[merge["right_node"]]
        distance = merge["distance"]
        axes.plot([left, distance, distance, right], [top, top, bottom, bottom], color=BLUE)
        tips[merge["node"]] = distance, (top + bottom) / 2
    layout.name_ticks_beside(axes, Levels(leaves, "node", "concept"))
    axes.set(xlabel="distance between centroids", xlim=(0, None))
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure

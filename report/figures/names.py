"""Names beside the points of a scatter plot."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from .columns import Numbers
from .fonts import label

# Where a name may go: its offset in points, and its alignment.
PLACES = [
    ((4, 0), "left", "center"),
    ((-4, 0), "right", "center"),
    ((0, 4), "center", "bottom"),
    ((0, -4), "center", "top"),
]


def name_points(axes: Axes, xs: Numbers, ys: Numbers, names: Sequence[object]) -> None:
    """Label points with their names. A name is left out if it cannot be placed without overlap."""
    points = axes.transData.transform(np.column_stack([xs, ys]))
    taken: list[Bbox] = []
    point = axes.figure.dpi / 72  # in pixels

    def is_free(box: Bbox) -> bool:
        inside = axes.bbox.padded(3 * point).count_contains(box.corners()) == 4
        return inside and not box.count_contains(points) and not box.count_overlaps(taken)

    for x, y, name in zip(xs, ys, names, strict=True):
        if name is None or np.isnan(x + y):
            continue
        text = axes.annotate(label(name), (x, y), (0, 0), textcoords="offset points", size=8)
        text.set_in_layout(False)
        for offset, horizontal, vertical in PLACES:
            text.set(position=offset, horizontalalignment=horizontal, verticalalignment=vertical)
            if is_free(box := text.get_window_extent().padded(point)):
                taken.append(box)
                break
        else:
            text.remove()

"""What the forms share: a grid of panels, a legend, ticks that fit, and a reference line."""

from collections.abc import Sequence
from math import ceil, radians, sin
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .columns import Levels, Numbers
from .style import CHARACTER, INK, WIDTH

Reference = tuple[float, str]  # a value and what it stands for

LINE = 0.17  # the inches that a line of text takes
RULE: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 0.9}


def new_figure(width: float, height: float) -> Figure:
    """Its canvas remembers the size of each text that has been measured."""
    figure = Figure((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def lay_out(figure: Figure) -> None:
    """Settle where the panels are, without drawing them."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if not axis.get_label_text():  # to place even an empty label, all ticks are measured
                axis.set_label_coords(0.5, 0.5)
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def panels_across(panels: Levels) -> int:
    return 2 if len(panels) == 4 else min(len(panels), 3)


def grid(panels: Levels, height: float, share_x: bool, share_y: bool) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of panels. `height` is that of one panel, in inches."""
    across = panels_across(panels)
    down = ceil(len(panels) / across)
    title = 0.25 * (len(panels) > 1)
    figure = new_figure(WIDTH, down * (height + title) + 0.5)
    cells = list(figure.subplots(down, across, sharex=share_x, sharey=share_y, squeeze=False).flat)
    for axes, heading in zip(cells, panels.headings, strict=False):
        axes.set_title(heading)
    for spare in range(len(panels), len(cells)):
        cells[spare].remove()
        cells[spare - across].tick_params(labelbottom=True)
    return figure, cells[: len(panels)]


def name_axes(figure: Figure, x: str = "", y: str = "") -> None:
    if len(figure.axes) == 1:
        figure.axes[0].set(xlabel=x, ylabel=y)
    else:
        figure.supxlabel(x)
        figure.supylabel(y)


def add_legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Put a legend above the chart. Matplotlib's automatic one drops names that start with _."""
    if entries := [entry for entry in entries if entry[1]]:
        handles, names = zip(*entries, strict=True)
        widths = [CHARACTER * len(name) + 0.4 for name in names]
        across = len(names) if sum(widths) < WIDTH else max(1, int(WIDTH / max(widths)))
        figure.legend(handles, names, loc="outside upper center", ncols=across)
        grow(figure, LINE * ceil(len(names) / across) + 0.1)


def name_ticks_below(axes: Axes, levels: Levels, inches: float) -> float:
    """Label the x axis, which is `inches` wide, with level i at x = i.

    Return the extra height needed if the labels had to be rotated.
    """
    room = inches / len(levels)
    step = ceil(0.8 * LINE / room)
    axes.set_xticks(range(len(levels))[::step], levels.names[::step])
    if levels.inches + 0.03 < room * step:
        return 0
    angle = 45 if room > LINE and levels.inches < inches / 2 else 90
    axes.tick_params("x", labelrotation=angle, labelrotation_mode="xtick")
    return levels.inches * sin(radians(angle))


def name_ticks_beside(axes: Axes, levels: Levels) -> None:
    """Label the y axis with level i at y = i, counting from the top.

    Matplotlib measures each tick's name eight times. So only the widest is a tick, which makes
    room for them all, and the others are plain texts.
    """
    axes.set_ylim(len(levels) - 0.5, -0.5)
    axes.tick_params("y", length=0)
    if not axes.yaxis.get_tick_params()["labelleft"]:  # it shares those of the panel beside it
        return
    transform, va, ha = axes.get_yaxis_text1_transform(rcParams["ytick.major.pad"])
    looks: dict[str, Any] = {"transform": transform, "va": va, "ha": ha, "in_layout": False}
    names = [axes.text(0, y, name, **looks) for y, name in enumerate(levels.names)]
    widest = max(range(len(names)), key=lambda y: names[y].get_window_extent().width)
    names[widest].remove()
    axes.set_yticks([widest], [levels.names[widest]])


def whole_ticks(axis: Axis, values: Numbers) -> None:
    """Put ticks only at whole numbers if the values are counts."""
    if not (values % 1 > 0).any() and (values > 1).any():
        axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def from_zero(figure: Figure) -> Figure:
    for axes in figure.axes:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return figure


def grow(figure: Figure, inches: float) -> None:
    figure.set_figheight(figure.get_figheight() + inches)

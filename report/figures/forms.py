"""The forms of chart. Each takes a table with a row for each mark, and names of its columns.

A column's name labels its axis. `by` gives a series for each of a column's values, and `panels` a
panel. Both keep the order of the rows, as categories do. `ticks` is a column that names the
categories, where two may have one name. `interval` names the columns of its two ends.
"""

from collections.abc import Sequence
from itertools import cycle
from textwrap import fill

import numpy as np
import pyarrow as pa
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from . import layout
from .columns import Levels, Numbers, is_numeric, numbers
from .layout import LINE, RULE, Reference
from .names import name_points
from .style import CHARACTER, DIVERGING, INK, MARKERS, SEQUENTIAL, WIDTH, palette

MOST_MARKERS = 30  # on one line
MOST_VECTOR_MARKS = 3000  # more are stored in the SVG as an image


def lines(
    rows: pa.Table,
    x: str,
    y: str,
    *,
    by: str | None = None,
    interval: tuple[str, str] | None = None,
    panels: str | None = None,
    reference: Reference | None = None,
    ticks: str | None = None,
    same_scale: bool = True,
    colours: Sequence[str] | None = None,
) -> Figure:
    """A line chart. `x` may hold numbers or categories."""
    series, parts = Levels(rows, by), Levels(rows, panels)
    places = Levels(rows, x, ticks) if ticks or not is_numeric(rows, x) else None
    xs, ys = places.codes.astype(float) if places else numbers(rows, x), numbers(rows, y)
    figure, cells = layout.grid(parts, 2.4 if len(parts) == 1 else 1.7, True, same_scale)
    looks = list(zip(colours or palette(len(series)), cycle(MARKERS)))
    legend: dict[int, tuple[Artist, str]] = {}
    for part, axes in enumerate(cells):
        for code, (colour, marker) in enumerate(looks[: len(series)]):
            mine = np.flatnonzero((parts.codes == part) & (series.codes == code))
            mine = mine[np.argsort(xs[mine], kind="stable")]
            every = 1 + len(mine) // MOST_MARKERS
            [line] = axes.plot(xs[mine], ys[mine], color=colour, marker=marker, markevery=every)
            legend[code] = line, series.headings[code]
            if interval:
                low, high = (numbers(rows, end)[mine] for end in interval)
                axes.fill_between(xs[mine], low, high, color=colour, alpha=0.2, linewidth=0)
                if len(mine) == 1:  # a band would have no width
                    axes.vlines(xs[mine], low, high, color=colour)
        if reference:
            legend[-1] = axes.axhline(reference[0], **RULE), reference[1]
        axes.grid(axis="y")
        layout.whole_ticks(axes.yaxis, ys)
        if not places:
            layout.whole_ticks(axes.xaxis, xs)
    if places:
        inches = (WIDTH - 0.7) / layout.panels_across(parts)
        layout.grow(figure, max([layout.name_ticks_below(axes, places, inches) for axes in cells]))
    layout.name_axes(figure, "" if ticks else x, y)
    layout.add_legend(figure, list(legend.values()))
    return figure


def bars(
    rows: pa.Table,
    category: str,
    value: str,
    *,
    by: str | None = None,
    interval: tuple[str, str] | None = None,
    panels: str | None = None,
    reference: Reference | None = None,
    ticks: str | None = None,
    stacked: bool = False,
    same_scale: bool = True,
    colours: Sequence[str] | None = None,
) -> Figure:
    """A bar chart, horizontal so that long names fit. Stacked bars cannot be negative."""
    places, series, parts = Levels(rows, category, ticks), Levels(rows, by), Levels(rows, panels)
    values, colours = numbers(rows, value), colours or palette(len(series))
    abreast = 1 if stacked else len(series)
    pitch = max(0.11 * abreast + 0.07, min(0.3, 2 / len(places)))
    figure, cells = layout.grid(parts, pitch * len(places), same_scale, True)
    thickness = 0.76 / abreast
    ys = places.codes + (0 if stacked else thickness * (series.codes - (abreast - 1) / 2))
    legend: list[tuple[Artist, str]] = [
        (Patch(facecolor=colour), name)
        for colour, name in zip(colours, series.headings, strict=False)
    ]
    for part, axes in enumerate(cells):
        here, ends = (parts.codes == part) & ~np.isnan(values), np.zeros(len(places))
        for code in range(len(series)):
            mine = here & (series.codes == code)
            starts = ends[places.codes[mine]]
            drawn = axes.barh(ys[mine], values[mine], thickness, starts, color=colours[code])
            if stacked:
                ends[places.codes[mine]] += values[mine]
                for bar in drawn:  # or the axis would stop at the start of an empty one
                    bar.sticky_edges.x[:] = [0]
        if interval:
            low, high = (numbers(rows, end)[here] for end in interval)
            axes.hlines(ys[here], low, high, color=INK, linewidth=0.9)
        if (values[here] < 0).any():
            axes.axvline(0, color=INK, linewidth=0.6)
        rule = axes.axvline(reference[0], **RULE) if reference else None
        axes.grid(axis="x")
        layout.whole_ticks(axes.xaxis, values[here])
        layout.name_ticks_beside(axes, places)
    if rule and reference:
        legend.append((rule, reference[1]))
    layout.name_axes(figure, value, category if is_numeric(rows, category) and not ticks else "")
    layout.add_legend(figure, legend)
    return figure


def scatter(
    rows: pa.Table,
    x: str,
    y: str,
    *,
    by: str | None = None,
    label: str | None = None,
    panels: str | None = None,
    reference: Reference | None = None,
    log: bool = False,
    colours: Sequence[str] | None = None,
) -> Figure:
    """A scatter plot. Points with a `label` are named, in order, where there is room.

    `log` applies to the x axis.
    """
    series, parts = Levels(rows, by), Levels(rows, panels)
    xs, ys = numbers(rows, x), numbers(rows, y)
    figure, cells = layout.grid(parts, 3.2 if len(parts) == 1 else 1.9, True, True)
    looks = list(zip(colours or palette(len(series)), cycle(MARKERS)))
    size, alpha = (4.5, 0.9) if len(rows) < 200 else (3.5, 0.75)
    legend: dict[int, tuple[Artist, str]] = {}
    for part, axes in enumerate(cells):
        here = parts.codes == part
        for code, (colour, marker) in enumerate(looks[: len(series)]):
            mine = here & (series.codes == code)
            axes.plot(
                xs[mine], ys[mine], marker, color=colour, markersize=size, markeredgewidth=0,
                alpha=alpha, rasterized=len(rows) > MOST_VECTOR_MARKS,
            )  # fmt: skip
            key = Line2D([], [], color=colour, marker=marker, linestyle="")
            legend[code] = key, series.headings[code]
        if reference:
            legend[-1] = axes.axhline(reference[0], **RULE), reference[1]
        if log:
            _logarithmic(axes, xs)
        else:
            layout.whole_ticks(axes.xaxis, xs)
        layout.whole_ticks(axes.yaxis, ys)
        axes.grid()
    layout.name_axes(figure, x, y)
    layout.add_legend(figure, list(legend.values()))
    if label:
        layout.lay_out(figure)
        for part, axes in enumerate(cells):
            here = parts.codes == part
            name_points(axes, xs[here], ys[here], rows[label].filter(here).to_pylist())
    return figure


def heat_map(
    rows: pa.Table,
    x: str,
    y: str,
    value: str,
    *,
    ticks: str | None = None,
    y_ticks: str | None = None,
) -> Figure:
    """A heat map. If any value is negative, the colours diverge from white at 0.

    For a map over tokens, give the position as `x` and the token as `ticks`.
    """
    across, down = Levels(rows, x, ticks), Levels(rows, y, y_ticks)
    values = numbers(rows, value)
    cells = np.full((len(down), len(across)), np.nan)
    cells[down.codes, across.codes] = values
    margin = down.inches + 1.1
    width = np.clip(min(WIDTH - margin, 0.8 * len(across)), 0.16 * len(across), 3 * WIDTH)
    height = len(down) * np.clip(2 / len(down), LINE, 0.35)
    figure = layout.new_figure(width + margin, max(height, 0.6) + 0.5)
    axes = figure.subplots()
    top, signed = np.nanmax(np.abs(values), initial=0) or 1, (values < 0).any()
    mesh = axes.pcolormesh(
        np.arange(len(across) + 1) - 0.5, np.arange(len(down) + 1) - 0.5, cells,
        cmap=colormaps[DIVERGING if signed else SEQUENTIAL].resampled(49),
        vmin=-top if signed else 0, vmax=top,
        edgecolors="face", linewidth=0.3, rasterized=cells.size > MOST_VECTOR_MARKS,
    )  # fmt: skip
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    axes.set_xlabel(x if is_numeric(rows, x) and not ticks else "")
    axes.set_ylabel(y if is_numeric(rows, y) and not y_ticks else "")
    layout.name_ticks_beside(axes, down)
    layout.grow(figure, layout.name_ticks_below(axes, across, width))
    key = figure.colorbar(mesh, aspect=max(height, 0.6) / 0.12, pad=0.02)
    key.set_label(fill(value, max(10, int(height / CHARACTER))))
    key.ax.spines[:].set_visible(False)
    key.ax.collections[-1].set_edgecolor("face")
    layout.whole_ticks(key.ax.yaxis, values)
    return figure


def _logarithmic(axes: Axes, values: Numbers) -> None:
    """Make the x axis logarithmic. For counts, which may be 0, it is linear up to 1."""
    if (values > 0).all():
        axes.set_xscale("log")
    else:
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))  # the default writes mathtext
    axes.xaxis.set_minor_formatter(NullFormatter())

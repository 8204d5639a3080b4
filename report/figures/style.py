"""The look of every chart."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

WIDTH = 6.5  # inches: the text of a one-column paper
DPI = 300
CHARACTER = 0.075  # the approximate width of a character, in inches

# The colour of text, axes and rules. In the report it is replaced by the page's text colour.
INK = "#222222"
# Okabe and Ito's colour-blind palette, without yellow and black, which vanish on a light or dark
# page.
BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY = COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c8c8c",
)  # fmt: skip
MARKERS = "osD^vPX<>*"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

_SETTINGS: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": INK,
    "axes.facecolor": "none",
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "axes.titley": 1,  # or else every drawing measures all the ticks to place it
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.dpi": DPI,
    "figure.labelsize": "medium",
    "font.size": 9,
    "grid.alpha": 0.14,
    "grid.color": INK,
    "grid.linewidth": 0.6,
    "legend.columnspacing": 1.4,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "unitgloss",  # the same numbers give the same file
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": INK,
    "xtick.major.width": 0.6,
    "ytick.color": INK,
    "ytick.major.width": 0.6,
}


def styled(fonts: list[str]) -> AbstractContextManager[None]:
    """Apply our matplotlib settings in place of the user's, and restore theirs afterwards."""
    return matplotlib.style.context(["default", _SETTINGS | {"font.family": fonts}])


def palette(count: int) -> list[str]:
    return list(COLOURS[:count]) if count <= len(COLOURS) else ramp(count)


def ramp(count: int) -> list[str]:
    """Colours for ordered series, without the colour map's ends, which look like a background."""
    return [to_hex(colour) for colour in colormaps[SEQUENTIAL](np.linspace(0.22, 0.87, count))]

"""How far a graph, as some backend runs it, is from the stored one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..model import Model
from ..session import Arrays, Session
from . import CYCLE, UNITS, Graph

TOLERANCE = 1e-4  # of an output's largest value
HALF_TOLERANCE = 2e-2


def scale_of(values: NDArray[Any]) -> float:
    """What an error in these values is measured against."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=1e-2))


def error_of(
    run: Callable[[Arrays], Arrays], model: Model, graph: Graph, shortest: int | None = None
) -> float:
    """How far `run` is from the stored graph on random tokens, as a share of an output's largest
    value. The lengths leave several remainders of a tile."""
    stored = Session(graph.plain(model).SerializeToString(), optimise=False)
    periodic = graph.takes_cycle(model)
    rng = np.random.default_rng(0)
    worst = 0.0
    for batch, extra in ((2, 0), (1, 13), (3, 22), (2, 39)):
        length = min((shortest or model.min_length_for(graph.outputs)) + extra, model.max_length)
        tokens = rng.integers(model.tokenizer.size, size=(batch, length))
        savings: Arrays = {}  # the inputs that only the derived graph takes
        if periodic:  # long enough for cycles to be skipped
            cycle = savings[CYCLE] = tokens[:, : 1 + extra // 2]
            tokens = cycle[:, np.arange(min(length + 4 * extra, model.max_length)) % cycle.shape[1]]
        if graph.narrow:
            [last] = model.select_layers(graph.outputs[-1:])
            savings[UNITS] = rng.integers(last.units, size=(batch, 5))
        inputs = graph.trial(model, tokens, rng)
        wide, found = stored(inputs), run(inputs | savings)
        for name, expected in graph.select(wide, savings).items():
            if found[name].shape != expected.shape:
                return np.inf
            finite = np.isfinite(expected)
            errors = np.nan_to_num(np.abs(found[name][finite] - expected[finite]), nan=np.inf)
            worst = max(worst, float(errors.max(initial=0)) / scale_of(wide[name]))
    return worst

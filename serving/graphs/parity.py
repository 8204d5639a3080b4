"""How far a graph, as some backend runs it, is from the stored one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...text.tokenizers import Tokens
from ..model import INPUT, Model
from ..packing import WIDTH, packed_batches
from ..session import Arrays, Session
from . import CYCLE, UNITS, Graph
from .packed import Packed

TOLERANCE = 1e-4  # of an output's largest value
HALF_TOLERANCE = 2e-2
# (texts, their tokens beyond the fewest). The lengths end at different places in a Winograd tile.
TRIALS = ((2, 0), (1, 13), (3, 22), (2, 39))


def scale_of(values: NDArray[Any]) -> float:
    """What an error in these values is measured against."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=1e-2))


def agree(found: NDArray[Any], expected: NDArray[Any], tolerance: float = TOLERANCE) -> bool:
    """Whether they differ by at most this share of the largest value. NaN agrees with NaN."""
    expected = expected.astype(np.float64)
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=0, atol=tolerance * scale_of(expected), equal_nan=True
    )


def error_of(
    run: Callable[[Arrays], Arrays], model: Model, graph: Graph, shortest: int | None = None
) -> float:
    """How far `run` is from the stored graph on random tokens, as a share of an output's largest
    value."""
    stored = Session(graph.plain(model).SerializeToString(), optimise=False)
    shortest = shortest or model.min_length_for(graph.outputs)
    if isinstance(graph, Packed):
        return _packed_error(run, stored, model, graph, shortest)
    periodic = graph.takes_cycle(model)
    rng = np.random.default_rng(0)
    worst = 0.0
    for batch, extra in TRIALS:
        length = min(shortest + extra, model.max_length)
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
            worst = max(worst, _difference(found[name], expected) / scale_of(wide[name]))
    return worst


def _packed_error(
    run: Callable[[Arrays], Arrays], stored: Session, model: Model, graph: Packed, shortest: int
) -> float:
    """Texts of several lengths in one row, against each of them alone."""
    spacing, rng = graph.spacing(model), np.random.default_rng(0)
    assert spacing is not None
    shortest = max(shortest, spacing.min_length)
    lengths = np.array([shortest + extra for batch, extra in TRIALS for _ in range(batch)])
    texts = [rng.integers(model.tokenizer.size, size=length) for length in lengths]
    tokens = Tokens(np.concatenate(texts), lengths, lengths)
    worst = 0.0
    for slots, inputs in packed_batches(tokens, spacing, WIDTH, fixed=False):
        alone = [stored({INPUT: texts[text][None]}) for text in slots[slots >= 0]]
        for name, found in run(inputs).items():
            expected = np.stack([each[name] for each in alone], axis=1)
            worst = max(worst, _difference(found[:, : len(alone)], expected) / scale_of(expected))
    return worst


def _difference(found: NDArray[Any], expected: NDArray[Any]) -> float:
    """The largest one, where the expected value is finite."""
    if found.shape != expected.shape:
        return np.inf
    finite = np.isfinite(expected)
    errors = np.nan_to_num(np.abs(found[finite] - expected[finite]), nan=np.inf)
    return float(errors.max(initial=0))

"""A derived graph made fast for a device, and checked against the stored graph."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from ...common import UserError
from ...common.progress import note
from ..model import INPUT, LOSS, TARGET, Model
from ..session import Arrays, Session
from . import CYCLE, FILL, KEEP, UNITS, Graph
from .periodic import is_local
from .winograd import winograd

TOLERANCE = 1e-4  # of an output's largest value
HALF_TOLERANCE = 2e-2


def tune(model: Model, graph: Graph, device: str) -> tuple[onnx.ModelProto, Session]:
    """The graph for `device`, and the session on the CPU that passed the check.

    On a GPU the convolutions stay as they are, for cuDNN to choose their algorithm.
    """
    for fast in (True, False) if device == "cpu" else (False,):
        tuned = winograd(graph.derive(model)) if fast else graph.derive(model)
        session = Session(tuned.SerializeToString())
        if (error := error_of(session, model, graph)) <= TOLERANCE:
            return tuned, session
        if fast:
            note(f"Winograd convolutions would be off by {error:.1e} here. Using plain ones.")
    raise UserError(f"A graph derived from {model.name} is off by {error:.1e}. Report this.")


def to_half(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Weights and arithmetic in float16. Means are still taken, and returned, in float32."""
    from onnxruntime.transformers import float16

    kept = [*float16.DEFAULT_OP_BLOCK_LIST, "ReduceMean"]
    half: onnx.ModelProto = float16.convert_float_to_float16(
        graph, keep_io_types=True, op_block_list=kept
    )
    return half


def scale_of(values: NDArray[Any]) -> float:
    """What an error in these values is measured against."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=1e-2))


def error_of(
    run: Callable[[Arrays], Arrays], model: Model, graph: Graph, shortest: int | None = None
) -> float:
    """How far `run` is from the stored graph on random tokens, as a share of an output's largest
    value. The lengths leave several remainders of a tile."""
    plain = graph.plain(model)
    stored = Session(plain.SerializeToString(), optimise=False)
    periodic = graph.narrow and is_local(plain)
    sizes = {layer.name: layer.units for layer in model.layers}
    rng = np.random.default_rng(0)
    worst = 0.0
    for batch, extra in ((2, 0), (1, 13), (3, 22), (2, 39)):
        length = min((shortest or model.min_length_for(graph.outputs)) + extra, model.max_length)
        inputs: dict[str, Any] = {INPUT: rng.integers(model.tokenizer.size, size=(batch, length))}
        if periodic:  # long enough for cycles to be skipped
            cycle = inputs[INPUT][:, : 1 + extra // 2]
            tokens = cycle[:, np.arange(min(length + 4 * extra, model.max_length)) % cycle.shape[1]]
            inputs = {INPUT: tokens}
        if model.target_tokenizer is not None and LOSS in graph.outputs:
            inputs[TARGET] = rng.integers(model.target_tokenizer.size, size=(batch, 1 + extra))
        if graph.ablating:
            ablated = rng.random((batch, sum(sizes.values()))) < 0.1
            inputs |= {KEEP: np.float32(~ablated), FILL: np.float32(ablated / 2)}
        wide = stored(inputs := graph.trial(model, inputs, rng))
        if graph.narrow:
            inputs[UNITS] = rng.integers(sizes[graph.outputs[-1]], size=(batch, 5))
        found = run(inputs | {CYCLE: cycle} if periodic else inputs)
        for name, expected in graph.select(wide, inputs).items():
            if found[name].shape != expected.shape:
                return np.inf
            finite = np.isfinite(expected)
            errors = np.nan_to_num(np.abs(found[name][finite] - expected[finite]), nan=np.inf)
            worst = max(worst, float(errors.max(initial=0)) / scale_of(wide[name]))
    return worst

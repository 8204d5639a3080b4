"""Holding an exported model to its source."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import UserError
from ..serving.graphs.editing import keep_outputs
from ..serving.model import INPUT, LOSS, TARGET, Model
from ..serving.session import Session
from .shapes import Probe
from .source import Source

TOLERANCE = 1e-4  # of an output's largest value


def check_parity(model: Model, source: Source) -> None:
    """Fail unless each text of a batch gets what the source gives it alone, at every length tried.

    Exporters can freeze a length or a batch size without saying so.
    """
    _compare(model, source, tuple(layer.name for layer in model.layers), model.min_length)
    if source.loss is not None:
        _compare_loss(model, source)
    elif model.task_outputs:
        head = Probe(model.stored_graph(), model.task_outputs, model.tokenizer.size - 1)
        _compare(model, source, model.task_outputs, head.min_length(model.max_length))


def _compare(model: Model, source: Source, names: tuple[str, ...], shortest: int) -> None:
    session = Session(keep_outputs(model.stored_graph(), names).SerializeToString())
    channel_axes = {layer.name: layer.channel_axis for layer in model.layers}
    rng = np.random.default_rng(0)
    for batch, extra in ((1, 0), (4, 1), (5, 14), (2, 63), (3, 200), (1, model.max_length)):
        length = min(shortest + extra, model.max_length)
        tokens = rng.integers(model.tokenizer.size, size=(batch, length))
        exported = session({INPUT: tokens})
        alone = [source.reference(text[None], names) for text in tokens]
        for name in names:
            expected = np.concatenate([outputs[name] for outputs in alone]).astype(np.float64)
            if name in channel_axes:
                expected = np.moveaxis(expected, channel_axes[name], 1)
                expected = expected.reshape(*expected.shape[:2], -1).mean(axis=2)
            if not _agree(exported[name], expected):
                raise UserError(
                    f"The export does not match its source: {name} differs for {batch} texts of "
                    f"{length} tokens. Does the model mix the texts of a batch, use dropout or "
                    "batch statistics, or fix a length? Nothing was written."
                )


def _compare_loss(model: Model, source: Source) -> None:
    assert source.loss and model.target_tokenizer
    session = Session(keep_outputs(model.stored_graph(), [LOSS]).SerializeToString())
    rng = np.random.default_rng(0)
    for batch, length, target_length in ((1, 1, 1), (4, 2, 77), (3, 150, 9), (2, 64, 75)):
        tokens = rng.integers(model.tokenizer.size, size=(batch, length))
        target = rng.integers(model.target_tokenizer.size, size=(batch, target_length))
        if not _agree(
            session({INPUT: tokens, TARGET: target})[LOSS], source.loss(tokens, target)[LOSS]
        ):
            raise UserError(
                f"The export does not match its source: the loss differs for {batch} texts of "
                f"{length} tokens and targets of {target_length}. Nothing was written."
            )


def _agree(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1e-2)
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=0, atol=TOLERANCE * scale, equal_nan=True
    )

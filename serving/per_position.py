"""Where in a text a unit fires."""

from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa

from ..common import UserError
from ..common.files import PathLike
from ..common.progress import note
from ..text.corpus import Preprocess, Row, first_rows
from ..text.tokenizers import Integers
from .backend import BackendOptions
from .inference import Inference
from .model import Layer, load_model


def trace(
    model: PathLike,
    text: str,
    *,
    layer: str,
    unit: int,
    preprocess: Preprocess | None = None,
    **backend: Any,
) -> pa.Table:
    """A row for each of the layer's positions: `start`, `end`, `text` and `activation`.

    The offsets are into the text as a corpus would hold it: preprocessed, in NFC, with single
    spaces. `backend` takes the `device` and `triton` options of `explain`.
    """
    [row] = first_rows([Row(text, None, None, "TEXT", 1)], None, preprocess)
    loaded, text = load_model(model), row.text
    [chosen] = loaded.select_layers([layer])
    if not 0 <= unit < chosen.units:
        raise UserError(f"{layer} has no unit {unit}. Its units are 0 to {chosen.units - 1}.")
    tokens = loaded.tokenizer.spans(text, loaded.max_length)
    if not len(tokens):
        raise UserError("That text gives the model no token.")
    if loaded.tokenizer.encode([text], loaded.max_length).seen[0] < len(text):
        note(f"The text is cut at the model's limit of {loaded.max_length:,} tokens.")
    with closing(
        Inference(loaded, BackendOptions.from_flags(**backend).open(loaded, 1))
    ) as running:
        running.backend.check((chosen,))
        activations = running.positions(text, chosen)[:, unit]
    starts, ends = character_spans(chosen, tokens, len(activations)).T
    return pa.table(
        {
            "position": np.arange(len(activations)),
            "start": starts,
            "end": ends,
            "text": [text[start:end] for start, end in zip(starts, ends, strict=True)],
            "activation": activations,
        }
    )


def character_spans(layer: Layer, tokens: Integers, positions: int) -> Integers:
    """[positions, 2]: the characters of the `stride` tokens around each position's centre.

    A position that is centred on padding gets the nearest token.
    """
    first = layer.offset + np.arange(positions) * layer.stride - (layer.stride - 1) // 2
    first, last = np.clip([first, first + layer.stride - 1], 0, len(tokens) - 1)
    return np.stack([tokens[first, 0], tokens[last, 1]], axis=1)

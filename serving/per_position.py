"""Where in a text a unit fires."""

from typing import Unpack

import numpy as np
import pyarrow as pa

from ..common.arrays import Integers
from ..common.errors import require_unit
from ..common.files import PathLike
from ..common.option_types import DictionaryPath
from ..common.options import checked
from ..common.progress import note
from ..common.user_code import Preprocess
from ..text.corpus import clean_text
from ..text.tokenizers.unknown import unknown_warning
from .backend import BackendOptions
from .dictionaries.layer import FeatureLayer, feature_layer
from .flags import BackendFlags
from .inference import open_inference
from .model import Layer, load_model


@checked
def trace(
    model: PathLike,
    text: str,
    *,
    layer: str,
    unit: int,
    dictionary: DictionaryPath | None = None,
    preprocess: Preprocess | None = None,
    **backend: Unpack[BackendFlags],
) -> pa.Table:
    """Return a row for each of the layer's positions: `start`, `end`, `text` and `activation`.

    The offsets are into the text as a corpus would hold it: preprocessed, in NFC, with single
    spaces.

    Args:
        model: A model directory, or a name in model_repository/.
        text: The text to run the model on.
        layer: The unit's layer.
        unit: The unit's number, from 0.
        dictionary: The unit is a feature of this, and `layer` its name or the layer that it reads.
        preprocess: Your own cleaning, from text to text.
    """
    loaded, text = load_model(model), clean_text(text, preprocess)
    if dictionary is None:
        [chosen] = loaded.select_layers([layer])
    else:
        chosen = feature_layer(loaded, dictionary, layer, "--layer")
    require_unit(chosen.name, unit, chosen.units)
    if loaded.seen(text) != text:
        note(f"The text is cut at the model's limit of {loaded.max_length:,} tokens.")
    if warning := unknown_warning(loaded.unknown_share(text)):
        note(f"Warning: {warning}")
    options = BackendOptions.from_flags(**backend)
    with open_inference(loaded, chosen.computed_from, options) as inference:
        if isinstance(chosen, FeatureLayer):
            activations = chosen.along(inference, text, unit)
        else:
            activations = inference.positions(text, chosen)[:, unit]
    tokens = loaded.tokenizer.spans(text, loaded.max_length)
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

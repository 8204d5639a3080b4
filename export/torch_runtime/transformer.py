"""A Hugging Face model as a draft. Saved weights stay where they are, and are pinned."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ...common import UserError
from ...serving.model import LOGITS, NEXT_WORD
from ...serving.pytorch.loader import load_transformer
from ...serving.pytorch.pretrained import (
    CAUSAL_MODELS,
    count_weights,
    load_config,
    load_tokenizer,
    revision_of,
    save_pretrained,
)
from ...serving.pytorch.recipe import TRANSFORMERS, Reading, Tap
from ...serving.pytorch.weights import Weights
from ...text.tokenizers import Tokenizer
from ...text.tokenizers.loader import read_tokenizer
from ..sources.loader import NO_TOKENIZER
from ..sources.pytorch.blocks import default_layers, find_layers
from ..sources.pytorch.hooks import evaluating
from ..sources.pytorch.module import chosen_modules
from ..sources.pytorch.start_token import start_tokens
from ..sources.pytorch.transformer import class_names, module_patterns, origin_of, transformer_feed
from .draft import Draft


def transformer_draft(
    source: Any,
    tokenizer: Tokenizer | None,
    max_length: int | None,
    patterns: Sequence[str],
    scratch: Path,
) -> Draft:
    """`source` is a name on the hub, a folder, or a loaded model, which is saved in `scratch`."""
    is_loaded = not isinstance(source, str)
    name = source.name_or_path if is_loaded else source
    if is_loaded:
        save_pretrained(source, scratch)
    place = str(scratch) if is_loaded else name
    revision = None if Path(place).is_dir() else revision_of(place)
    config = load_config(place, revision=revision)
    if tokenizer is None:
        if not name:
            raise UserError(NO_TOKENIZER)
        tokenizer = read_tokenizer(load_tokenizer(name, revision=revision))
    model: Any = load_transformer(
        config, count_weights(config), torch.float32, widen=True, revision=revision
    )
    if is_loaded:
        _require_alike(source, model)

    taps = find_layers(model)
    defaults = default_layers(list(taps))
    paths = module_patterns(patterns, taps)
    taps |= {path: Tap(path) for path in chosen_modules(model, paths) if ".parametriz" not in path}
    origin, classes = origin_of(source if is_loaded else model), class_names(model)
    if causal := type(model).__name__ in CAUSAL_MODELS:
        origin["start"] = start_tokens(config, tokenizer)
    return Draft(
        model,
        TRANSFORMERS,
        Weights(place, revision) if revision else Weights.in_folder(Path(place), own=is_loaded),
        transformer_feed(model, tokenizer, max_length),
        {layer: Reading(tap) for layer, tap in taps.items()},
        defaults,
        origin,
        NEXT_WORD if causal else LOGITS if classes else None,
        classes,
    )


def _require_alike(given: Any, loaded: Any) -> None:
    """What is saved of a model leaves out its hooks, and any code that was changed."""
    ids = torch.tensor([[3, 4, 5, 6]])
    with torch.no_grad(), evaluating(given):
        expected = given.base_model(ids.to(given.device))[0].float().cpu()
        found = loaded.base_model(ids)[0]
    tolerance = max(16 * torch.finfo(given.dtype).eps, 1e-3) * expected.abs().max()
    if found.shape != expected.shape or (found - expected).abs().max() > tolerance:
        raise UserError(
            f"This {type(given).__name__} computes something else once it is saved and loaded. "
            "Wrap it in a module of your own, and give that as package.module:factory."
        )

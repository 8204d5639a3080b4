"""Tracing a Hugging Face transformer."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....common.progress import note
from ....serving.pytorch.pretrained import (
    CLASSIFIER,
    count_weights,
    load_config,
    load_pretrained,
    with_padding_id,
)
from ....serving.pytorch.recipe import Tap
from ....text.tokenizers import Tokenizer
from ...passes.inputs import Feed, Input
from ..source import DEFAULT_MAX_LENGTH, OnnxLimitError, Source, matching, require_storable
from .blocks import KINDS, ROUTED, default_layers, find_layers
from .hooked_module import hooked_source
from .hooks import Hooks
from .module import chosen_modules
from .read_out import FINAL, predicts_words, with_next_word
from .wiring import wiring_of

MOST_POSITIONS = 1024


def load_transformer(name: str) -> Any:
    """Load a model for tracing. One that ONNX cannot hold fails before its weights are read."""
    config = load_config(name)
    require_storable(4 * count_weights(config))
    note(f"Loading {name}.")
    return load_pretrained(config)


def transformer_source(
    model: Any, tokenizer: Tokenizer, max_length: int | None, patterns: Sequence[str]
) -> Source:
    """Its layers are those of `find_layers`, and the modules that `patterns` name."""
    if any(ROUTED.search(path) for path, _ in model.named_modules()):
        raise OnnxLimitError("An ONNX graph cannot route each token to its own experts.")
    taps = find_layers(model)
    defaults = default_layers(list(taps))
    paths = module_patterns(patterns, taps)
    classifies = type(model).__name__.endswith(CLASSIFIER)
    if causal := predicts_words(model):
        taps[FINAL] = Tap(next(p for p, each in model.named_modules() if each is model.base_model))
    hooks = Hooks(
        with_padding_id(model) if classifies else model.base_model,
        {name: model.get_submodule(tap.path) for name, tap in taps.items()}
        | chosen_modules(model, paths),
        taps,
    )
    source = hooked_source(hooks, transformer_feed(model, tokenizer, max_length), taps)
    if not classifies:  # a pooler's output is not a prediction
        del source.graph.graph.output[:]
    source = replace(
        source, default_layers=defaults, classes=class_names(model), origin=origin_of(model)
    )
    return with_next_word(source, model) if causal else source


def module_patterns(patterns: Sequence[str], layers: Collection[str]) -> list[str]:
    """Those that name modules. "ffn*" means our layers, even though XLM has modules called ffns."""
    return [each for each in patterns if not (each.startswith(KINDS) and matching(layers, [each]))]


def transformer_feed(model: Any, tokenizer: Tokenizer, max_length: int | None) -> Feed:
    return Feed((Input("input_ids"),), tokenizer, max_length or _positions(model))


def class_names(model: Any) -> tuple[str, ...]:
    """Empty unless the model is a classifier."""
    labels = model.config.id2label if type(model).__name__.endswith(CLASSIFIER) else {}
    return tuple(labels[index] for index in sorted(labels))


def origin_of(model: Any) -> dict[str, Any]:
    name = _public(model.name_or_path)
    origin = {"architecture": "transformers", "class": type(model).__name__, "name": name}
    return origin | ({"wiring": wiring} if (wiring := wiring_of(model)) else {})


def _positions(model: Any) -> int:
    """The most tokens that a model takes, up to MOST_POSITIONS, as more would be slow to check.

    RoBERTa's first position follows its padding id, so it takes fewer than its table has rows.
    """
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    skipped = getattr(table, "padding_idx", None)
    stated = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 0
    positions = stated if stated > 0 else DEFAULT_MAX_LENGTH  # XLNet says -1
    return min(positions - (0 if skipped is None else skipped + 1), MOST_POSITIONS)


def _public(name: str) -> str:
    """A model's name on the hub, or its folder's without the path."""
    return Path(name).resolve().name if name and Path(name).exists() else name

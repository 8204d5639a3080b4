"""A Hugging Face transformer as a source."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from ....common import UserError
from ....common.errors import first_line
from ....text.tokenizers import Tokenizer
from ...passes.inputs import Feed, Input
from ..source import DEFAULT_MAX_LENGTH, Source
from .hooked_module import hooked_source
from .hooks import Hooks
from .module import chosen_modules
from .read_out import CAUSAL_MODELS, FINAL, predicts_words, with_next_word

CLASSIFIER = "ForSequenceClassification"
MOST_POSITIONS = 1024


def transformer_source(
    model: Any, tokenizer: Tokenizer, max_length: int | None, patterns: Sequence[str]
) -> Source:
    """`ffn0` is what block 0's last projection reads, and `residual0` what the block gives."""
    blocks = _blocks(model)
    neurons = {f"ffn{index}": _projections(block)[-1] for index, block in enumerate(blocks)}
    named = neurons | {f"residual{index}": block for index, block in enumerate(blocks)}
    classifies = type(model).__name__.endswith(CLASSIFIER)
    if causal := predicts_words(model):
        named |= {FINAL: model.base_model}
    hooks = Hooks(
        model if classifies else model.base_model, named | chosen_modules(model, patterns), neurons
    )
    feed = Feed((Input("input_ids"),), tokenizer, max_length or _positions(model))
    source = hooked_source(hooks, feed, named)
    if not classifies:  # a pooler's output is no task's
        del source.graph.graph.output[:]
    labels = model.config.id2label
    source = replace(
        source,
        default_layers=tuple(neurons),
        classes=tuple(labels[index] for index in sorted(labels)) if classifies else (),
        origin={
            "architecture": "transformers",
            "class": type(model).__name__,
            "name": _public(model.name_or_path),
        },
    )
    return with_next_word(source, model) if causal else source


def load_pretrained(name: str) -> nn.Module:
    """From safetensors, and with none of the repository's own code."""
    config = _load(AutoConfig, name)
    classifies = any(each.endswith(CLASSIFIER) for each in config.architectures or ())
    other = (
        AutoModel if CAUSAL_MODELS.isdisjoint(config.architectures or ()) else AutoModelForCausalLM
    )
    model, report = _load(
        AutoModelForSequenceClassification if classifies else other,
        name,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
    )
    if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
        raise UserError(f"{name} has no weights for {missing[0]}, so they would be random.")
    return model


def load_tokenizer(name: str) -> Any:
    return _load(AutoTokenizer, name)


def _load(auto: Any, name: str, **options: Any) -> Any:
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it lists the weights of each head that we leave
    try:
        return auto.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:  # the hub, the parsers and safetensors each have their own
        raise UserError(
            f"Cannot load {name}: {first_line(error)}\nGive the name or folder of a model with "
            "safetensors weights, a tokenizer, and no code of its own."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _blocks(model: Any) -> nn.ModuleList:
    depth = getattr(model.config, "num_hidden_layers", None)
    stacks = [
        each for each in model.modules() if isinstance(each, nn.ModuleList) and len(each) == depth
    ]
    if model.config.is_encoder_decoder or not stacks:
        raise UserError(
            f"{type(model).__name__} is not one stack of blocks, as BERT and GPT-2 are. "
            "Wrap the part to analyse in a module of your own, and export that with --layers."
        )
    return stacks[0]


def _projections(block: nn.Module) -> list[nn.Module]:
    return [each for each in block.modules() if isinstance(each, nn.Linear | transformers.Conv1D)]


def _positions(model: Any) -> int:
    """RoBERTa's positions start after its padding id. A long context would be slow to check."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    skipped = getattr(table, "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", DEFAULT_MAX_LENGTH)
    return min(positions - (0 if skipped is None else skipped + 1), MOST_POSITIONS)


def _public(name: str) -> str:
    """A model's name on the hub, or its folder's without the path."""
    return Path(name).resolve().name if name and Path(name).exists() else name

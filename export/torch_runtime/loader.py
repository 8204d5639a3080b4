"""From whatever names a model to a draft. Weights that must be kept are saved in `scratch`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import nn

from ...common import UserError
from ...common.errors import require_extra
from ...common.files import PathLike
from ...models.checkpoint import Checkpoint
from ...models.recurrent.network import RecurrentNetwork
from ...serving.model import LOGITS, LOSS
from ...serving.pytorch.factories import full_name
from ...serving.pytorch.recipe import FACTORY, UNITGLOSS, Reading, Tap
from ...serving.pytorch.weights import STATE, Weights
from ...text.tokenizers import Tokenizer
from ..passes.tensor_samples import BATCH
from ..sources.loader import HUB, NO_TOKENIZER, built, is_factory, load_checkpoint
from ..sources.pytorch.checkpoint import checkpoint_feed
from ..sources.pytorch.hooks import Hooks
from ..sources.pytorch.module import FOUND, chosen_modules, module_feed, plain
from ..sources.source import DEFAULT_MAX_LENGTH, REPEAT
from .convolutions import follow_convolutions
from .draft import Draft


def load_draft(
    given: "PathLike | nn.Module",
    weights: PathLike | None,
    tokenizer: Tokenizer | None,
    max_length: int | None,
    patterns: Sequence[str],
    scratch: Path,
) -> Draft:
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if name is not None and is_factory(name):
        given = plain(built(name, weights))
    elif weights is not None:
        raise UserError("--weights goes with a SOURCE such as package.module:factory.")

    library = sys.modules.get("transformers")
    is_transformer = library is not None and isinstance(given, library.PreTrainedModel)
    if is_transformer or (name is not None and name.startswith(HUB)):
        require_extra("transformers", "Exporting a Hugging Face model")
        from .transformer import transformer_draft

        source = given if is_transformer else str(name).removeprefix(HUB)
        return transformer_draft(source, tokenizer, max_length, patterns, scratch)
    if name is None:
        raise UserError(
            "The PyTorch runtime builds the module again each time that it runs. Give the name of "
            "what builds it, as package.module:factory or file.py:factory, with --weights."
        )
    if isinstance(given, nn.Module):
        if tokenizer is None:
            raise UserError(NO_TOKENIZER)
        return _factory_draft(given, name, tokenizer, max_length, patterns, scratch)
    if not Path(name).is_dir():
        raise UserError(
            f"--runtime torch takes hf:NAME, package.module:factory or a checkpoint, not {name}."
        )
    return _checkpoint_draft(load_checkpoint(Path(name), tokenizer), max_length, patterns, scratch)


def _checkpoint_draft(
    checkpoint: Checkpoint, max_length: int | None, patterns: Sequence[str], scratch: Path
) -> Draft:
    module = checkpoint.module
    if isinstance(module, RecurrentNetwork):
        raise UserError("A recurrent network's gates need ONNX. Leave out --runtime torch.")
    paths = {part: path for path, part in module.named_modules()}
    named = module.convolutions() | module.blocks() | chosen_modules(module, patterns)
    return Draft(
        module,
        UNITGLOSS,
        _saved(module, scratch),
        checkpoint_feed(checkpoint, max_length),
        {name: Reading(Tap(paths[part])) for name, part in named.items()},
        tuple(module.blocks()),
        checkpoint.origin,
        LOSS if checkpoint.target_tokenizer else LOGITS,
        tuple(checkpoint.classes),
        {"network": {key: checkpoint.origin[key] for key in ("architecture", "arguments")}},
    )


def _factory_draft(
    module: nn.Module,
    name: str,
    tokenizer: Tokenizer,
    max_length: int | None,
    patterns: Sequence[str],
    scratch: Path,
) -> Draft:
    """Its layers are its convolutions and recurrences, and the modules that `patterns` name."""
    found = {path: part for path, part in module.named_modules() if isinstance(part, FOUND)}
    hooks = Hooks(module.eval(), found | chosen_modules(module, patterns))
    feed = module_feed(hooks, tokenizer, max_length or DEFAULT_MAX_LENGTH)
    inputs = feed(feed.sample(BATCH, feed.max_length))
    longest = hooks.evaluate(inputs)
    if not longest.got_past(found):
        raise UserError(f"On {feed.width:,} tokens, the model fails {longest.failure}")
    shorter = hooks.evaluate(feed(feed.sample(BATCH, feed.other_length)))
    taps = {layer: _tap(layer) for layer in longest.layers}
    defaults = tuple(layer for layer, tap in taps.items() if tap.path in found)
    followed = follow_convolutions(
        module, {layer: taps[layer] for layer in defaults}, lambda: hooks.evaluate(inputs)
    )
    return Draft(
        module,
        FACTORY,
        _saved(module, scratch),
        replace(feed, padded=not shorter.has_the_layers_of(longest)),
        {layer: Reading(tap) for layer, tap in taps.items()} | followed,
        defaults,
        {"architecture": "torch", "class": type(module).__name__},
        LOGITS if longest.outputs or longest.failure else None,
        details={"factory": full_name(name)},
    )


def _tap(layer: str) -> Tap:
    path, _, call = layer.partition(REPEAT)
    return Tap(path, call=int(call or 0))


def _saved(module: nn.Module, folder: Path) -> Weights:
    """safetensors takes no two tensors in one storage, so tied weights are stored twice."""
    state: dict[str, Any] = {}
    storages = set()
    for name, tensor in module.state_dict().items():
        shared = (storage := tensor.untyped_storage().data_ptr()) in storages
        state[name] = (tensor.clone() if shared else tensor).contiguous()
        storages.add(storage)
    save_file(state, folder / STATE)
    return Weights.in_folder(folder, own=True)

"""Loading the SOURCE of an export. PyTorch and transformers are imported only if needed."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...common import UserError
from ...common.errors import require_extra
from ...common.files import PathLike
from ...common.progress import note
from ...text.tokenizers import ByteTokenizer, CharacterTokenizer, Tokenizer
from ...text.tokenizers.loader import read_tokenizer
from .onnx_file import onnx_source
from .recurrent import RecurrentSource
from .source import Source

if TYPE_CHECKING:
    from torch.nn import Module

    from ...models.checkpoint import Checkpoint

HUB = "hf:"
NO_TOKENIZER = "Say how the model reads text, with --alphabet, --bytes or --tokenizer."


def choose_tokenizer(
    tokenizer: Any,
    alphabet: str | None,
    first_byte: int | None,
    lowercase: bool,
    encoding: str | None,
) -> Tokenizer | None:
    if sum(option is not None for option in (tokenizer, alphabet, first_byte)) > 1:
        raise UserError("Give only one of --alphabet, --bytes and --tokenizer.")
    if alphabet is not None:
        return CharacterTokenizer(alphabet, lowercase)
    if first_byte is not None:
        if first_byte is True:
            raise UserError(f"--bytes takes the id of byte 0, such as 0 or 3, not {first_byte}.")
        return ByteTokenizer(first_byte, lowercase)
    if tokenizer is not None:
        return read_tokenizer(tokenizer, lowercase, encoding)
    if lowercase:
        raise UserError("--lowercase goes with --alphabet, --bytes or a word list.")
    return None


def load_source(
    given: "PathLike | Module",
    weights: PathLike | None,
    tokenizer: Tokenizer | None,
    max_length: int | None,
    patterns: Sequence[str],
) -> Source | RecurrentSource:
    name = os.fspath(given) if isinstance(given, str | os.PathLike) else None
    if name is not None and is_factory(name):
        return _module(built(name, weights), tokenizer, max_length, patterns)
    if weights is not None:
        raise UserError("--weights goes with a SOURCE such as package.module:factory.")
    if name is None:
        return _module(given, tokenizer, max_length, patterns)
    if name.startswith(HUB):
        require_extra("transformers", "Exporting a Hugging Face model")
        from .pytorch.transformer import load_transformer

        return _module(load_transformer(name.removeprefix(HUB)), tokenizer, max_length, patterns)
    path = Path(name)
    if path.is_dir():
        return _checkpoint(path, tokenizer, max_length, patterns)
    if not path.exists():
        raise UserError(f"There is no checkpoint or ONNX file {path}. For the hub, give hf:{name}.")
    if path.suffix in (".pt", ".pth", ".ckpt", ".bin", ".safetensors"):
        raise UserError(f"Weights need their model. Give package.module:factory --weights {path}.")
    if tokenizer is None:
        raise UserError(NO_TOKENIZER)
    return onnx_source(path, tokenizer, max_length, patterns)


def is_factory(name: str) -> bool:
    return ":" in name and not name.startswith(HUB) and not Path(name).exists()


def built(name: str, weights: PathLike | None) -> "Module":
    require_extra("torch", "Exporting a PyTorch module")
    from ...serving.pytorch.factories import build, load_weights

    module = build(name)
    if weights is None:
        note(f"With no --weights, the model has the weights that {name} gave it.")
    else:
        load_weights(module, Path(weights))
    return module


def _module(
    module: Any, tokenizer: Tokenizer | None, max_length: int | None, patterns: Sequence[str]
) -> Source | RecurrentSource:
    require_extra("torch", "Exporting a PyTorch module")
    from .pytorch.module import module_source, plain
    from .pytorch.recurrent_weights import language_model_source

    module = plain(module)
    transformers = sys.modules.get("transformers")
    if transformers and isinstance(module, transformers.PreTrainedModel):
        from ...serving.pytorch.pretrained import load_tokenizer
        from .pytorch.transformer import transformer_source

        if tokenizer is None and module.name_or_path:
            tokenizer = read_tokenizer(load_tokenizer(module.name_or_path))
        if tokenizer is not None:
            return transformer_source(module, tokenizer, max_length, patterns)
    if tokenizer is None:
        raise UserError(NO_TOKENIZER)
    recurrent = language_model_source(module, tokenizer, max_length)
    return recurrent or module_source(module, tokenizer, max_length, patterns)


def _checkpoint(
    path: Path, tokenizer: Tokenizer | None, max_length: int | None, patterns: Sequence[str]
) -> Source | RecurrentSource:
    checkpoint = load_checkpoint(path, tokenizer)
    from .pytorch.checkpoint import checkpoint_source

    return checkpoint_source(checkpoint, max_length, patterns)


def load_checkpoint(path: Path, tokenizer: Tokenizer | None) -> "Checkpoint":
    if (path / "config.json").exists():
        raise UserError(f"{path} looks like a Hugging Face model. Give it as hf:{path}.")
    if tokenizer is not None:
        raise UserError("A checkpoint has its own tokenizer. Give no other.")
    require_extra("torch", "Exporting a checkpoint")
    from ...models.checkpoint import Checkpoint

    return Checkpoint.load(path)

"""Exporting a model, and loading one of our own back into PyTorch."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..common import UserError
from ..common.errors import first_line, require_at_least, require_extra
from ..common.files import PathLike, atomic
from ..serving.model import MANIFEST, load_model
from ..serving.session import RUNTIME_ERRORS
from ..serving.triton.config import CONFIG, triton_config
from ..text import CharacterTokenizer, Tokenizer
from ..text.tokenizers.reading import read_tokenizer
from .averaging import average_layers
from .from_onnx import onnx_source
from .parity import check_parity
from .source import Source

if TYPE_CHECKING:
    import torch


def export_model(
    source: PathLike,
    out: PathLike,
    *,
    alphabet: str | None = None,
    lowercase: bool = False,
    tokenizer: PathLike | None = None,
    max_length: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a checkpoint or an ONNX text CNN as the model directory `out`, and return its path.

    An ONNX file needs `alphabet` or `tokenizer`. The result is checked against the source, and
    nothing is written if they differ. `unitgloss export --help` describes the options.
    """
    directory = Path(out)
    require_at_least(2, max_length=max_length)
    _require_free(directory, overwrite)
    reader = _choose_tokenizer(alphabet, lowercase, tokenizer)
    try:
        loaded = _load_source(Path(source), reader, max_length)
        model = average_layers(loaded, directory.resolve().name)
        check_parity(model, loaded)
    except RUNTIME_ERRORS as error:
        raise UserError(
            f"{source} does not run: {first_line(error)}\nIts convolutions must take any batch "
            "size, any length up to --max-length, and every id of the tokenizer."
        ) from error
    with atomic(directory) as draft:
        model.save(draft)
        (draft / CONFIG).write_text(triton_config(model.stored_graph(), model.hash), "utf-8")
        for kept in directory.glob("*"):  # such as a model card
            if not (draft / kept.name).exists():
                kept.rename(draft / kept.name)
    return directory


def load_module(model: PathLike) -> "torch.nn.Module":
    """The PyTorch module of a model that `unitgloss train` made, rebuilt from its stored graph."""
    require_extra("torch", "Loading a model into PyTorch")
    from ..models.checkpoint import ARCHITECTURES, module_from_graph

    loaded = load_model(model)
    if loaded.origin["architecture"] not in ARCHITECTURES:
        raise UserError(f"{loaded.name} came from an ONNX file, so it has no PyTorch module.")
    return module_from_graph(loaded.stored_graph(), loaded.origin)


def _require_free(directory: Path, overwrite: bool) -> None:
    if (directory / MANIFEST).exists():
        if not overwrite:
            raise UserError(f"{directory} already holds a model. Give --overwrite to replace it.")
    elif directory.is_file() or any(directory.glob("*")):
        raise UserError(f"{directory} exists and is not a model directory. Choose another --out.")


def _choose_tokenizer(
    alphabet: str | None, lowercase: bool, tokenizer: PathLike | None
) -> Tokenizer | None:
    if alphabet is not None and tokenizer is not None:
        raise UserError("Give --alphabet or --tokenizer, not both.")
    if alphabet is not None:
        return CharacterTokenizer(alphabet, lowercase)
    if lowercase:
        raise UserError("--lowercase goes with --alphabet.")
    return None if tokenizer is None else read_tokenizer(tokenizer)


def _load_source(path: Path, tokenizer: Tokenizer | None, max_length: int | None) -> Source:
    if not path.exists():
        raise UserError(f"There is no checkpoint or ONNX file {path}.")
    if not path.is_dir():
        if tokenizer is None:
            raise UserError(f"Say how {path} reads text, with --alphabet or --tokenizer.")
        return onnx_source(path, tokenizer, max_length)
    if tokenizer is not None:
        raise UserError("A checkpoint has its own tokenizer. Leave out --alphabet and --tokenizer.")
    require_extra("torch", "Exporting a checkpoint")
    from ..models.checkpoint import Checkpoint
    from .from_checkpoint import checkpoint_source

    checkpoint = Checkpoint.load(path)
    return checkpoint_source(replace(checkpoint, max_length=max_length or checkpoint.max_length))

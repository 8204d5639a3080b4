"""Exporting a model, and loading one of our own back into PyTorch."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common import UserError
from ..common.errors import require_at_least
from ..common.files import PathLike, atomic
from ..common.options import comma_listed
from ..serving.model import MANIFEST, Model, load_model
from ..serving.triton.config import CONFIG, triton_config
from ..text.files.lines import read_names
from .passes.heads import name_classes
from .runtimes import Request, Runtime, open_model
from .sources.loader import choose_tokenizer
from .sources.source import matching

if TYPE_CHECKING:
    import torch


def export_model(
    source: "PathLike | torch.nn.Module",
    out: PathLike,
    *,
    weights: PathLike | None = None,
    tokenizer: Any = None,
    alphabet: str | None = None,
    bytes: int | None = None,
    lowercase: bool = False,
    max_length: int | None = None,
    layers: str | Sequence[str] = (),
    class_names: PathLike | Sequence[str] | None = None,
    start: str | None = None,
    runtime: Runtime | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a model as the model directory `out`, and return its path.

    `source` is a PyTorch module, "package.module:factory", "hf:NAME", an ONNX file or a checkpoint.
    `tokenizer` is a Hugging Face tokenizer, a list or dict of words, or the file of either. The
    result is checked against the source, and nothing is written if they differ.
    `unitgloss export --help` describes the options.
    """
    directory = Path(out)
    require_at_least(2, max_length=max_length)
    _require_free(directory, overwrite)
    reader = choose_tokenizer(tokenizer, alphabet, bytes, lowercase)
    patterns = comma_listed(layers)
    if isinstance(class_names, str | os.PathLike):
        class_names = read_names(class_names)
    request = Request(source, weights, reader, max_length, patterns, start)
    with open_model(request, runtime, directory) as model:
        model = _analyse_by_default(model, patterns)
        _write(model if class_names is None else name_classes(model, class_names), directory)
    return directory


def list_layers(
    source: "PathLike | torch.nn.Module",
    *,
    weights: PathLike | None = None,
    tokenizer: Any = None,
    alphabet: str | None = None,
    bytes: int | None = None,
    lowercase: bool = False,
    max_length: int | None = None,
    runtime: Runtime | None = None,
) -> Model:
    """The model with every layer that `export_model` could take. It is not checked or written."""
    reader = choose_tokenizer(tokenizer, alphabet, bytes, lowercase)
    with open_model(Request(source, weights, reader, max_length, ["*"]), runtime, None) as model:
        return model


def load_module(model: PathLike) -> "torch.nn.Module":
    """The PyTorch module of a model that `unitgloss train` made, rebuilt from its directory."""
    from ..models.checkpoint import ARCHITECTURES, module_from_graph

    loaded = load_model(model)
    if loaded.origin["architecture"] not in ARCHITECTURES:
        raise UserError(f"{loaded.name} was not trained by unitgloss, so it cannot be rebuilt.")
    if loaded.recipe is not None:
        from ..serving.pytorch import loader

        return loader.load_module(loaded).requires_grad_()
    return module_from_graph(loaded.stored_graph(), loaded.origin)


def _write(model: Model, directory: Path) -> None:
    with atomic(directory) as draft:
        model.save(draft)
        if model.recipe is None:
            (draft / CONFIG).write_text(triton_config(model.stored_graph(), model.hash), "utf-8")
        for kept in directory.glob("*"):  # such as a model card
            if not (draft / kept.name).exists() and kept.name != CONFIG:
                (shutil.copytree if kept.is_dir() else shutil.copy2)(kept, draft / kept.name)


def _require_free(directory: Path, overwrite: bool) -> None:
    if (directory / MANIFEST).exists():
        if not overwrite:
            raise UserError(f"{directory} already holds a model. Give --overwrite to replace it.")
    elif directory.is_file() or any(directory.glob("*")):
        raise UserError(f"{directory} exists and is not a model directory. Choose another --out.")


def _analyse_by_default(model: Model, patterns: Sequence[str]) -> Model:
    names = [layer.name for layer in model.layers]
    for pattern in patterns:
        if not matching(names, [pattern]):
            raise UserError(f'No layer fits "{pattern}". --list-layers shows the choices.')
    return replace(model, default_layers=tuple(matching(names, patterns))) if patterns else model

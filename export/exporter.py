"""Exporting a model, and loading one of our own back into PyTorch."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common import UserError
from ..common.errors import first_line, require_at_least
from ..common.files import PathLike, atomic
from ..common.options import comma_listed
from ..serving.model import MANIFEST, Model, load_model
from ..serving.session import RUNTIME_ERRORS
from ..serving.triton.config import CONFIG, triton_config
from ..text.files.lines import read_names
from .parity import check_parity
from .passes.heads import name_classes
from .passes.means import average_layers
from .sources.loader import choose_tokenizer, load_source
from .sources.recurrent import RecurrentSource, recurrent_model
from .sources.source import Source, matching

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
    with _running():
        loaded = load_source(source, weights, reader, max_length, patterns)
        model = _analyse_by_default(_model(loaded, directory.resolve().name, start), patterns)
        if class_names is not None:
            model = name_classes(model, class_names)
        if isinstance(loaded, Source):
            check_parity(model, loaded)
    with atomic(directory) as draft:
        model.save(draft)
        (draft / CONFIG).write_text(triton_config(model.stored_graph(), model.hash), "utf-8")
        for kept in directory.glob("*"):  # such as a model card
            if not (draft / kept.name).exists():
                (shutil.copytree if kept.is_dir() else shutil.copy2)(kept, draft / kept.name)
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
) -> Model:
    """The model with every layer that `export_model` could take. It is not checked or written."""
    reader = choose_tokenizer(tokenizer, alphabet, bytes, lowercase)
    with _running():
        return _model(load_source(source, weights, reader, max_length, ["*"]), "layers")


def load_module(model: PathLike) -> "torch.nn.Module":
    """The PyTorch module of a model that `unitgloss train` made, rebuilt from its stored graph."""
    from ..models.checkpoint import ARCHITECTURES, module_from_graph

    loaded = load_model(model)
    if loaded.origin["architecture"] not in ARCHITECTURES:
        raise UserError(f"{loaded.name} was not trained by unitgloss, so it cannot be rebuilt.")
    return module_from_graph(loaded.stored_graph(), loaded.origin)


def _model(source: Source | RecurrentSource, name: str, start: str | None = None) -> Model:
    if isinstance(source, RecurrentSource):
        return recurrent_model(source, name, start)
    if start is not None:
        raise UserError("--start goes with a recurrent language model.")
    return average_layers(source, name)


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


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except RUNTIME_ERRORS as error:
        raise UserError(
            f"The model's graph does not run: {first_line(error):.400}\nIts layers must take any "
            "batch size, any length up to --max-length, and every id of the tokenizer."
        ) from error
